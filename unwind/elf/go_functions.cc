#include "unwind/elf/go_functions.h"

#include <elf.h>

#include <algorithm>
#include <map>

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

constexpr uint32_t kGo118Magic = 0xfffffff0;
constexpr uint32_t kGo120Magic = 0xfffffff1;

// Offsets in a function's record.
constexpr uint64_t kNameField = 4;
constexpr uint64_t kRecoveryField = 12;
constexpr uint64_t kFrameSizesField = 16;
constexpr uint64_t kFilesField = 20;
constexpr uint64_t kLinesField = 24;
constexpr uint64_t kTableCountField = 28;
constexpr uint64_t kUnitField = 32;
// Four bytes: its kind, its flags, padding, and a count of its data. Go 1.20 put a line before
// them.
constexpr uint64_t KindField(bool is_before_1_20) { return is_before_1_20 ? 36 : 40; }

// Places among a function's tables, among its data, and among the words of the module's data.
constexpr uint32_t kInlineIndexes = 2;
constexpr uint32_t kInlineTree = 3;
constexpr size_t kTextWord = 22;
constexpr size_t kModuleWords = 56;

}  // namespace

// Each run is a change of value, in zigzag form, and a length.
bool GoValues::Next() {
  const bool is_first = in_.position() == 0;
  const auto change = static_cast<uint32_t>(in_.Uleb());
  if (change == 0 && !is_first) return false;
  value_ += -(change & 1) ^ change >> 1;
  end_ += static_cast<uint32_t>(in_.Uleb()) * static_cast<uint64_t>(quantum_);
  return in_.ok();
}

std::optional<int32_t> GoValues::SkipTo(uint64_t address) {
  while (Next()) {
    if (address < end_) return value();
  }
  return std::nullopt;
}

std::unique_ptr<GoFunctions> GoFunctions::Of(const ElfFile& file) {
  if (!file.HasSection(".gopclntab") && !file.HasSection(".go.buildinfo")) return nullptr;
  // In a position-independent file, a C linker merges it with other data.
  for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"}) {
    const Section section = file.FindSection(name);
    for (ByteReader in(section.bytes, file.byte_order()); in.remaining() >= 8; in.Skip(4)) {
      if ((ByteReader(in).U32() | 1) != kGo120Magic) continue;
      const Section table = {section.address + in.position(), section.bytes.subspan(in.position())};
      std::unique_ptr<GoFunctions> functions(new GoFunctions(file, table));
      if (functions->ReadHeader()) return functions;
    }
  }
  return nullptr;
}

bool GoFunctions::ReadHeader() {
  const int word = file_.word_size();
  ByteReader in = Reader(0);
  is_before_1_20_ = in.U32() == kGo118Magic;
  const uint16_t padding = in.U16();
  quantum_ = in.U8();
  if (padding != 0 || !std::has_single_bit<unsigned>(quantum_) || in.U8() != word) return false;
  count_ = in.Word(word);
  in.Skip(word);
  text_ = in.Word(word);
  for (uint64_t* part : {&names_, &units_, &files_, &values_, &records_}) *part = in.Word(word);
  const uint64_t parts[] = {in.position(), names_, units_, files_, values_, records_};
  if (!in.ok() || !std::ranges::is_sorted(parts) || count_ >= Reader(records_).remaining() / 8)
    return false;
  // It is left to the loader in a position-independent file, and left out since Go 1.26.
  if (text_ == 0) {
    const std::vector<uint64_t> module = ReadModuleData();
    if (!module.empty()) text_ = module[kTextWord];
  }
  return text_ != 0;
}

// The runtime's description of the module starts with the addresses of the table and of its names.
std::vector<uint64_t> GoFunctions::ReadModuleData() const {
  const int word = file_.word_size();
  std::map<uint64_t, uint64_t> relocated;
  std::vector<uint64_t> starts;
  for (const ImportSlot& slot : file_.ImportSlots()) {
    if (!slot.name.empty() || !slot.addend) continue;
    relocated[slot.address] = *slot.addend;
    if (*slot.addend == table_.address) starts.push_back(slot.address);
  }
  for (const ElfFile::Segment& segment : file_.segments()) {
    ByteReader in(segment.loaded.bytes, file_.byte_order());
    while (segment.writable && in.remaining() >= kModuleWords * word) {
      if (in.Word(word) == table_.address)
        starts.push_back(segment.loaded.address + in.position() - word);
    }
  }
  for (const uint64_t start : starts) {
    std::vector<uint64_t> words;
    for (uint64_t at = start; words.size() < kModuleWords; at += word) {
      const auto slot = relocated.find(at);
      words.push_back(slot != relocated.end()
                          ? slot->second
                          : ByteReader(file_.BytesAt(at), file_.byte_order()).Word(word));
    }
    if (words[1] == table_.address + names_) return words;
  }
  return {};
}

std::optional<GoFunction> GoFunctions::At(size_t index) const {
  ByteReader entry = Reader(records_ + index * 8);
  const uint64_t start = text_ + entry.U32();
  const uint64_t offset = records_ + entry.U32();
  const uint64_t end = text_ + entry.U32();
  ByteReader kind = Reader(offset + KindField(is_before_1_20_));
  kind.Skip(1);
  const uint8_t flags = kind.U8();
  if (index >= count_ || !kind.ok() || start >= end) return std::nullopt;
  const uint32_t frame_sizes = Reader(offset + kFrameSizesField).U32();
  return GoFunction{
      .start = start,
      .end = end,
      .name = Reader(0).Slice(units_).At(names_ + Reader(offset + kNameField).U32()).CString(),
      .flags = flags,
      .frame_sizes = frame_sizes == 0 ? Bytes() : Reader(values_ + frame_sizes).Rest(),
      .offset = offset};
}

std::optional<GoFunction> GoFunctions::Find(uint64_t address) const {
  if (address < text_) return std::nullopt;
  size_t first = 0;
  for (size_t end = count_; end - first > 1;) {
    const size_t middle = first + (end - first) / 2;
    (Reader(records_ + middle * 8).U32() <= address - text_ ? first : end) = middle;
  }
  const std::optional<GoFunction> function = At(first);
  return function && function->start <= address && address < function->end ? function
                                                                           : std::nullopt;
}

std::optional<GoFunction> GoFunctions::Named(std::string_view name) const {
  for (size_t index = 0; index < count_; ++index) {
    if (const std::optional<GoFunction> function = At(index); function && function->name == name)
      return function;
  }
  return std::nullopt;
}

std::vector<ElfSymbol> GoFunctions::Symbols() const {
  std::vector<ElfSymbol> symbols;
  for (size_t index = 0; index < count_; ++index) {
    const std::optional<GoFunction> function = At(index);
    if (!function || function->name.empty()) continue;
    symbols.push_back({function->name, function->start, function->end - function->start,
                       function->end, STB_WEAK, /*is_function=*/true});
  }
  return symbols;
}

// It resumes at a call of deferreturn, which the epilogue follows.
bool GoFunctions::MayFollowCarelessRecovery(const GoFunction& function, uint64_t address,
                                            bool has_record) const {
  constexpr uint64_t kCallAndReload = 12;
  const uint32_t recovery = Reader(function.offset + kRecoveryField).U32();
  if (!is_before_1_20_) return false;
  if (function.name == "runtime.deferreturn") return !has_record;
  return recovery != 0 && address - function.start - recovery < kCallAndReload;
}

bool GoFunctions::LeavesStaleRecord(uint64_t entry) const {
  const std::optional<GoFunction> function = is_before_1_20_ ? Find(entry) : std::nullopt;
  return function && function->name == "runtime.gopanic";
}

std::optional<int32_t> GoFunctions::ValueAt(uint32_t values, const GoFunction& function,
                                            uint64_t pc) const {
  if (values == 0) return std::nullopt;
  const std::optional<int32_t> value =
      GoValues(Reader(values_ + values).Rest(), function.start, quantum_).SkipTo(pc);
  return value < 0 ? std::nullopt : value;
}

GoSource GoFunctions::LineAt(const GoFunction& function, uint64_t pc) const {
  const auto field = [&](uint64_t at) { return Reader(function.offset + at).U32(); };
  const std::optional<int32_t> file = ValueAt(field(kFilesField), function, pc);
  const std::optional<int32_t> line = ValueAt(field(kLinesField), function, pc);
  if (!file || !line) return {function.name};
  const uint32_t name = Reader(units_ + (uint64_t{field(kUnitField)} + *file) * 4).U32();
  return {function.name, Reader(0).Slice(values_).At(files_ + name).CString(), *line};
}

struct GoFunctions::Inlined {
  uint64_t name;  // An offset in the table.
  uint64_t pc;    // Of an instruction whose line is that of the call.
};

std::optional<GoFunctions::Inlined> GoFunctions::InlinedAt(const GoFunction& function, uint64_t pc,
                                                           uint64_t base) const {
  const uint64_t table_count = Reader(function.offset + kTableCountField).U32();
  const uint64_t tables = function.offset + KindField(is_before_1_20_) + 4;
  if (table_count <= kInlineIndexes || Reader(tables - 1).U8() <= kInlineTree) return std::nullopt;
  const std::optional<int32_t> index =
      ValueAt(Reader(tables + uint64_t{4} * kInlineIndexes).U32(), function, pc);
  if (!index) return std::nullopt;
  const uint64_t tree = base + Reader(tables + 4 * (table_count + kInlineTree)).U32();
  ByteReader call =
      ByteReader(file_.BytesAt(tree), file_.byte_order())
          .At(is_before_1_20_ ? uint64_t{20} * *index + 12 : uint64_t{16} * *index + 4);
  return Inlined{names_ + call.U32(), function.start + call.U32()};
}

// Versions differ in which word of the module's data gives that address. It is the one with which
// inlined calls have names, and were made from instructions of their functions.
uint64_t GoFunctions::FindFunctionData() const {
  constexpr int kCallsToCheck = 32;
  std::vector<uint64_t> bases = ReadModuleData();
  for (size_t index = 0, checked = 0; index < count_ && checked < kCallsToCheck; ++index) {
    const std::optional<GoFunction> function = At(index);
    const uint64_t pc = function ? function->start + (function->end - function->start) / 2 : 0;
    if (!function || !InlinedAt(*function, pc, 0)) continue;
    ++checked;
    std::erase_if(bases, [&](uint64_t base) {
      const Inlined call = InlinedAt(*function, pc, base).value_or(Inlined{});
      return call.name <= names_ || call.name >= units_ || Reader(call.name - 1).U8() != 0 ||
             call.pc >= function->end;
    });
  }
  return bases.empty() ? 0 : bases.front();
}

std::vector<GoSource> GoFunctions::SourcesAt(uint64_t address) const {
  // A damaged tree may loop.
  constexpr size_t kMaxDepth = 256;
  const std::optional<GoFunction> function = Find(address);
  if (!function) return {};
  std::call_once(has_sought_function_data_, [this] { function_data_ = FindFunctionData(); });
  std::vector<GoSource> sources = {LineAt(*function, address)};
  while (function_data_ != 0 && sources.size() < kMaxDepth) {
    const std::optional<Inlined> call = InlinedAt(*function, address, function_data_);
    if (!call) break;
    sources.back().function = Reader(0).Slice(units_).At(call->name).CString();
    address = call->pc;
    sources.push_back(LineAt(*function, address));
  }
  return sources;
}

std::string EncodeGoFunctions(const Architecture& arch, int quantum,
                              const std::vector<GoFunction>& functions) {
  // A function ends where the next starts, so nameless ones fill the space between.
  std::vector<GoFunction> all;
  for (const GoFunction& function : functions) {
    if (!all.empty() && all.back().end < function.start)
      all.push_back({all.back().end, function.start});
    all.push_back(function);
  }
  const uint64_t text = all.front().start;
  const uint64_t record_size = KindField(/*is_before_1_20=*/false) + 4;
  ByteWriter names;
  ByteWriter values = ByteWriter().U8(0);
  ByteWriter index(arch.byte_order);
  ByteWriter records(arch.byte_order);
  for (const GoFunction& function : all) {
    index.U32(function.start - text).U32(8 * (all.size() + 1) + records.size());
    const size_t start = records.size();
    records.U32(function.start - text).U32(names.size()).Zeros(8);
    records.U32(function.frame_sizes.empty() ? 0 : values.size());
    records.Zeros(start + record_size - 3 - records.size()).U8(function.flags).Zeros(2);
    names.CString(function.name);
    GoValues sizes(function.frame_sizes, function.start, quantum);
    while (sizes.Next() && sizes.end() < function.end) continue;
    values.Append(
        function.frame_sizes.first(std::min(sizes.bytes_read(), function.frame_sizes.size())));
    values.U8(0);
  }
  index.U32(all.back().end - text).U32(0);

  const int word = arch.word_size;
  const uint64_t names_at = 8 + 8 * word;
  const uint64_t values_at = names_at + names.size();
  ByteWriter out(arch.byte_order);
  out.U32(kGo120Magic).U16(0).U8(quantum).U8(word);
  for (const uint64_t field : {uint64_t{all.size()}, uint64_t{0}, text, names_at, values_at,
                               values_at, values_at, values_at + values.size()}) {
    out.Word(word, field);
  }
  for (const ByteWriter* part : {&names, &values, &index, &records}) out.Append(part->bytes());
  return std::string(AsText(out.bytes()));
}

}  // namespace truestack
