#include "unwind/symbols/dwarf_package.h"

#include <dwarf.h>
#include <gelf.h>

#include <array>

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kPackagedNames =
    "\0.debug_info.dwo\0.debug_abbrev.dwo\0.debug_str_offsets.dwo\0.debug_str.dwo\0.shstrtab\0"sv;

// A file in memory with the sections that are named above. It copies no bytes, as every unit has
// all of the package's strings.
Elf* FileOfSections(const ElfFile& package, const std::array<Bytes, 5>& sections) {
  GElf_Ehdr header;
  Elf* elf = elf_clone(package.handle(), ELF_C_EMPTY);
  if (gelf_getehdr(package.handle(), &header) == nullptr ||
      gelf_newehdr(elf, header.e_ident[EI_CLASS]) == nullptr)
    return elf;
  header.e_shstrndx = sections.size();
  gelf_update_ehdr(elf, &header);
  size_t name = 1;
  for (const Bytes& bytes : sections) {
    Elf_Scn* section = elf_newscn(elf);
    Elf_Data* data = elf_newdata(section);
    if (data == nullptr) break;
    data->d_buf = const_cast<uint8_t*>(bytes.data());
    data->d_size = bytes.size();
    GElf_Shdr description = {
        .sh_name = static_cast<GElf_Word>(name),
        .sh_type = static_cast<GElf_Word>(&bytes == &sections.back() ? SHT_STRTAB : SHT_PROGBITS),
        .sh_size = bytes.size()};
    gelf_update_shdr(section, &description);
    name = kPackagedNames.find('\0', name) + 1;
  }
  return elf;
}

// For an address in a split unit, this is its index.
std::optional<uint64_t> NumberOf(Dwarf_Die& die, int name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

}  // namespace

std::unique_ptr<PackagedUnit> PackagedUnit::Open(const ElfFile& package, const ElfFile& program,
                                                 Dwarf_Die skeleton) {
  const auto from = [](const ElfFile& file, const char* section, uint64_t offset) {
    return ByteReader(ByteReader(file.FindSection(section).bytes).At(offset).Rest(),
                      file.byte_order());
  };
  const auto part_of = [&](const char* section, UnitParts::Part part) {
    return from(package, section, part.offset).Take(part.size);
  };
  uint64_t id = 0;
  dwarf_cu_info(skeleton.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  const std::optional<UnitParts> parts =
      FindInPackageIndex(from(package, ".debug_cu_index", 0), id);
  if (!parts) return nullptr;

  auto unit = std::make_unique<PackagedUnit>();
  unit->info_ = part_of(".debug_info.dwo", parts->info);
  unit->elf_.reset(FileOfSections(
      package, {unit->info_, part_of(".debug_abbrev.dwo", parts->abbreviations),
                part_of(".debug_str_offsets.dwo", parts->string_offsets),
                package.FindSection(".debug_str.dwo").bytes, AsBytes(kPackagedNames)}));
  unit->dwarf_.reset(dwarf_begin_elf(unit->elf_.get(), DWARF_C_READ, nullptr));
  Dwarf_CU* found = nullptr;
  Dwarf_Half version = 0;
  uint64_t found_id = 0;
  uint8_t word_size = 0;
  // The index has 32-bit offsets, which lead to another unit in a section of over 4 GiB.
  if (dwarf_get_units(unit->dwarf_.get(), nullptr, &found, nullptr, nullptr, &unit->root_,
                      nullptr) != 0 ||
      dwarf_cu_info(found, &version, nullptr, nullptr, nullptr, &found_id, &word_size,
                    &unit->offset_size_) != 0 ||
      found_id != id)
    return nullptr;

  const int addresses_base = version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base;
  unit->addresses_ = {
      .version = version,
      .word_size = word_size,
      .addresses = from(program, ".debug_addr", NumberOf(skeleton, addresses_base).value_or(0)),
      .lists = version < 5 ? from(program, ".debug_ranges",
                                  NumberOf(skeleton, DW_AT_GNU_ranges_base).value_or(0))
                           : ByteReader(part_of(".debug_rnglists.dwo", parts->range_lists),
                                        package.byte_order())};
  dwarf_lowpc(&skeleton, &unit->addresses_.base);
  return unit;
}

CodeRanges PackagedUnit::RangesOf(Dwarf_Die& die) const {
  if (Dwarf_Attribute list; dwarf_attr(&die, DW_AT_ranges, &list) != nullptr) {
    ByteReader value = ByteReader(info_, addresses_.lists.order()).At(list.valp - info_.data());
    return list.form == DW_FORM_rnglistx ? addresses_.ListNumber(value.Uleb())
                                         : addresses_.ListAt(value.Word(offset_size_));
  }
  const std::optional<uint64_t> low = NumberOf(die, DW_AT_low_pc);
  const std::optional<uint64_t> size = NumberOf(die, DW_AT_high_pc);
  if (!low || !size) return {};
  return {{addresses_.At(*low), addresses_.At(*low) + *size}};
}

}  // namespace truestack
