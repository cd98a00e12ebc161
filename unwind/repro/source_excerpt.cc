#include "unwind/repro/source_excerpt.h"

#include <dwarf.h>
#include <elf.h>

namespace truestack {
namespace {

constexpr uint16_t kDwarfVersion = 4;

enum Abbreviation : uint8_t { kUnit = 1, kFunction, kInlinedCall };

// Every entry opens with a name and a range of addresses.
ByteWriter Abbreviations() {
  ByteWriter out;
  const auto add = [&](Abbreviation code, int tag, std::initializer_list<uint8_t> more) {
    out.U8(code).U8(tag).U8(DW_CHILDREN_yes).U8(DW_AT_name).U8(DW_FORM_string);
    out.U8(DW_AT_low_pc).U8(DW_FORM_addr).U8(DW_AT_high_pc).U8(DW_FORM_data1);
    out.Append(more).U16(0);
  };
  add(kUnit, DW_TAG_compile_unit, {DW_AT_stmt_list, DW_FORM_sec_offset});
  add(kFunction, DW_TAG_subprogram, {});
  add(kInlinedCall, DW_TAG_inlined_subroutine,
      {DW_AT_call_file, DW_FORM_udata, DW_AT_call_line, DW_FORM_udata});
  return out.U8(0);
}

// One unit for each instruction.
class Units {
 public:
  explicit Units(const SparseElf& elf)
      : word_size_(elf.original().word_size()), info_(elf.Writer()), lines_(elf.Writer()) {}

  void Add(uint64_t address, const Symbolized& name) {
    const std::vector<InlinedCall>& calls = name.place.inlined;
    files_.clear();
    ByteWriter unit(info_.order());
    const auto open = [&](Abbreviation code, std::string_view text) -> ByteWriter& {
      return unit.U8(code).CString(text).Word(word_size_, address).U8(1);
    };
    unit.U16(kDwarfVersion).U32(0).U8(word_size_);
    open(kUnit, name.place.source.file).U32(lines_.size());
    open(kFunction, name.symbol);
    // Each function's line is where it calls the next.
    SourceLine source = name.place.source;
    for (auto call = calls.rbegin(); call != calls.rend(); source = call++->source)
      open(kInlinedCall, call->function).Uleb(NumberOf(source.file)).Uleb(source.line);
    unit.Zeros(2 + calls.size());
    info_.U32(unit.size()).Append(unit.bytes());
    AddLineTable(address, source);
  }

  const ByteWriter& info() const { return info_; }
  const ByteWriter& lines() const { return lines_; }

 private:
  // An unknown file gets a number that no table has.
  uint64_t NumberOf(std::string_view file) {
    if (file.empty()) return UINT16_MAX;
    files_.push_back(file);
    return files_.size();
  }

  void AddLineTable(uint64_t address, const SourceLine& source) {
    ByteWriter program(lines_.order());
    if (!source.file.empty()) {
      program.U8(0).Uleb(1 + word_size_).U8(DW_LNE_set_address).Word(word_size_, address);
      program.U8(DW_LNS_set_file).Uleb(NumberOf(source.file));
      program.U8(DW_LNS_advance_line).Sleb(int64_t{source.line} - 1).U8(DW_LNS_copy);
      program.U8(DW_LNS_advance_pc).Uleb(1).U8(0).Uleb(1).U8(DW_LNE_end_sequence);
    }
    // Steps of one byte, no use for special opcodes, and the operand counts of the standard ones.
    constexpr uint8_t kParameters[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    ByteWriter header;
    header.Append(kParameters).U8(0);
    for (const std::string_view file : files_) header.CString(file).Zeros(3);
    header.U8(0);
    lines_.U32(6 + header.size() + program.size()).U16(kDwarfVersion).U32(header.size());
    lines_.Append(header.bytes()).Append(program.bytes());
  }

  const int word_size_;
  ByteWriter info_;
  ByteWriter lines_;
  std::vector<std::string_view> files_;  // Of the current unit.
};

}  // namespace

void AddSourcePlaces(const std::map<uint64_t, Symbolized>& names, SparseElf& out) {
  Units units(out);
  for (const auto& [address, name] : names) {
    if (!name.place.source.file.empty() || !name.place.inlined.empty()) units.Add(address, name);
  }
  if (units.info().size() == 0) return;
  out.Append({".debug_abbrev", SHT_PROGBITS}, Abbreviations().bytes());
  out.Append({".debug_info", SHT_PROGBITS}, units.info().bytes());
  out.Append({".debug_line", SHT_PROGBITS}, units.lines().bytes());
}

}  // namespace truestack
