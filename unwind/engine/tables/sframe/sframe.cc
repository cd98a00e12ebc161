#include "unwind/engine/tables/sframe/sframe.h"

#include <elf.h>

#include <algorithm>

#include "unwind/engine/rule_expressions.h"

namespace truestack {
namespace {

constexpr char kSframeSection[] = ".sframe";
constexpr uint32_t kSframeSegment = 0x6474e554;  // PT_GNU_SFRAME
constexpr size_t kSframeHeaderSize = 28;

struct SframeFunction {
  uint64_t start;
  uint64_t end;
  uint32_t row_count;
  int start_size;   // Of each row's first field.
  uint32_t period;  // For stubs, whose rows repeat after so many bytes. Otherwise 0.
  bool is_flexible;
  bool is_signal_frame;
  Signing key;
  ByteReader rows;
};

struct SframeRow {
  uint32_t start;
  bool counts_from_sp;
  bool is_signed;
  int word_size;
  ByteReader words;
};

uint32_t ReadUnsigned(ByteReader& in, int size) {
  return size == 1 ? in.U8() : size == 2 ? in.U16() : in.U32();
}

int32_t ReadSigned(ByteReader& in, int size) {
  const int unused = 32 - 8 * size;
  return static_cast<int32_t>(ReadUnsigned(in, size) << unused) >> unused;
}

std::optional<SframeRow> NextRow(SframeFunction& function) {
  ByteReader& in = function.rows;
  const uint32_t start = ReadUnsigned(in, function.start_size);
  const uint8_t info = in.U8();
  const int word_size = 1 << (info >> 5 & 3);
  const ByteReader words = in.Slice(static_cast<uint64_t>(word_size) * (info >> 1 & 15));
  if (!in.ok() || word_size > 4) return std::nullopt;
  return SframeRow{start, (info & 1) != 0, (info & 0x80) != 0, word_size, words};
}

// Turns a row into a rule whose CFA is the table's own.
class SframeRowReader {
 public:
  SframeRowReader(const Architecture& arch, int version, int32_t fixed_return_address,
                  SframeRow row)
      : arch_(arch), version_(version), fixed_return_address_(fixed_return_address), row_(row) {}

  Rule Read(bool is_flexible) && {
    if (row_.words.done()) return Rule::Stopping(Stop::kOutermost);
    const auto link = static_cast<uint8_t>(arch_.return_register());
    rule_.return_address = arch_.has_lr() ? Location{Location::kInRegister, link, link}
                                          : Location{Location::kAtCfa, link, fixed_return_address_};
    is_flexible ? ReadFlexible() : ReadOffsets();
    expressions_.GiveTo(rule_);
    return row_.words.ok() ? std::move(rule_) : Rule::Stopping(Stop::kBadTable);
  }

 private:
  int32_t Offset() { return ReadSigned(row_.words, row_.word_size); }

  // s390x's is scaled, and counts from above the register save area.
  int32_t CfaOffset() {
    const auto offset = static_cast<uint32_t>(Offset());
    return static_cast<int32_t>(
        arch_.register_save_area == 0 ? offset : offset * 8 + arch_.register_save_area);
  }

  uint8_t Register(uint64_t column) {
    const uint64_t reg = arch_.RegisterOfColumn(column);
    if (reg >= kMaxRegisters) row_.words.Fail();
    return reg % kMaxRegisters;
  }

  void Set(Location location) {
    if (location.reg == arch_.fp) {
      rule_.saved.push_back(location);
    } else {
      rule_.return_address = location;
    }
  }

  void ReadOffsets() {
    rule_.cfa_register = row_.counts_from_sp ? arch_.sp : arch_.fp;
    rule_.cfa_offset = CfaOffset();
    for (const int reg : {arch_.lr, arch_.fp}) {
      if (reg == kNoRegister || row_.words.done()) continue;
      const int32_t offset = Offset();
      // On s390x, version 2 names a register by an odd offset. No slot is at the CFA itself.
      if (version_ == 2 && arch_.register_save_area != 0 && (offset & 1) != 0) {
        Set({Location::kInRegister, static_cast<uint8_t>(reg), Register(offset >> 1)});
      } else if (offset != 0 || reg == arch_.fp) {
        Set({Location::kAtCfa, static_cast<uint8_t>(reg), offset});
      }
    }
  }

  // Each rule is a control word and an offset, or else one word of 0.
  void ReadFlexible() {
    constexpr uint32_t kFromRegister = 1;
    constexpr uint32_t kLoads = 2;
    const uint32_t cfa = ReadUnsigned(row_.words, row_.word_size);
    if (!(cfa & kFromRegister)) return row_.words.Fail();
    rule_.cfa_register = Register(cfa >> 3);
    rule_.cfa_offset = CfaOffset();
    rule_.cfa_is_expression = cfa & kLoads;
    if (rule_.cfa_is_expression)
      rule_.cfa_offset = expressions_.Add(
          RegisterPlus(static_cast<int>(cfa >> 3), rule_.cfa_offset).U8(DW_OP_deref));
    for (const int saved : {arch_.return_register(), arch_.fp}) {
      const uint32_t control = row_.words.done() ? 0 : ReadUnsigned(row_.words, row_.word_size);
      if (control == 0) continue;
      const auto reg = static_cast<uint8_t>(saved);
      const int32_t offset = Offset();
      if (!(control & kFromRegister)) {
        Set({(control & kLoads) ? Location::kAtCfa : Location::kCfaPlus, reg, offset});
      } else if (!(control & kLoads) && offset == 0) {
        Set({Location::kInRegister, reg, Register(control >> 3)});
      } else {
        Set({(control & kLoads) ? Location::kAtExpression : Location::kExpression, reg,
             expressions_.Add(RegisterPlus(static_cast<int>(control >> 3 & 0xffff), offset))});
      }
    }
  }

  const Architecture& arch_;
  const int version_;
  const int32_t fixed_return_address_;
  SframeRow row_;
  RuleExpressions expressions_;
  Rule rule_;
};

class SframeTable final : public UnwindTable {
 public:
  SframeTable(const Architecture& arch, Section section) : arch_(arch), section_(section) {
    constexpr uint16_t kMagic = 0xdee2;
    constexpr uint8_t kCountsFromField = 4;
    const int abi = arch.elf_machine == EM_AARCH64  ? 2
                    : arch.elf_machine == EM_X86_64 ? 3
                    : arch.elf_machine == EM_S390   ? 4
                                                    : -1;
    version_ = At(2).U8();
    if (At(0).U16() != kMagic || version_ < 1 || version_ > 3 || At(4).U8() != abi) return;
    counts_from_field_ = At(3).U8() & kCountsFromField;
    entry_size_ = version_ == 1 ? 17 : version_ == 2 ? 20 : 16;
    const uint64_t body = kSframeHeaderSize + At(7).U8();
    rows_ = body + At(24).U32();
    const uint64_t index = body + At(20).U32();
    // The linker sorts them, but in version 1 not those of its own stubs.
    entries_.resize(At(index).TakeArray(At(8).U32(), entry_size_).size() / entry_size_);
    for (size_t i = 0; i < entries_.size(); ++i) entries_[i] = index + i * entry_size_;
    const auto start_of = [&](uint64_t offset) { return StartOf(offset); };
    if (!std::ranges::is_sorted(entries_, {}, start_of))
      std::ranges::stable_sort(entries_, {}, start_of);
  }

  Method method() const override { return Method::kSframe; }
  bool holds_only_at_calls() const override { return false; }

  std::optional<TableEntry> Find(uint64_t address) override {
    const size_t after =
        CountUpTo(entries_.size(), address, [&](size_t i) { return StartOf(entries_[i]); });
    if (after == 0) return std::nullopt;
    const TableEntry entry = EntryAt(entries_[after - 1]);
    return address < entry.end ? std::optional(entry) : std::nullopt;
  }

  Rule Compile(const TableEntry& entry, uint64_t address) override {
    SframeFunction function = FunctionAt(entry.offset);
    uint64_t into = address - function.start;
    if (function.period != 0) into %= function.period;
    std::optional<SframeRow> found;
    for (uint32_t left = function.row_count; left > 0; --left) {
      const std::optional<SframeRow> row = NextRow(function);
      if (!row) return Rule::Stopping(Stop::kBadTable);
      if (row->start > into) break;
      found = row;
    }
    Rule rule = found ? RuleOf(function, *found) : RuleWithoutRow(function);
    return rule.stop ? rule : ForWalk(std::move(rule));
  }

  std::vector<TableEntry> Entries() override {
    std::vector<TableEntry> entries;
    entries.reserve(entries_.size());
    for (const uint64_t offset : entries_) entries.push_back(EntryAt(offset));
    return entries;
  }

  std::vector<TableRow> RowsOf(const TableEntry& entry) override {
    constexpr size_t kMostRows = 1 << 18;
    const SframeFunction whole = FunctionAt(entry.offset);
    std::vector<TableRow> rows = {{entry.start, entry.end, RuleWithoutRow(whole)}};
    const auto add = [&](TableRow row) {
      if (row.start < rows.back().start || row.start >= entry.end) return;
      rows.back().end = row.start;
      if (rows.back().start == row.start) rows.pop_back();
      rows.push_back(std::move(row));
    };
    size_t steps = 0;
    for (uint64_t block = entry.start; block < entry.end && whole.row_count > 0;
         block += whole.period) {
      SframeFunction function = whole;
      for (uint32_t left = function.row_count; left > 0; --left) {
        const std::optional<SframeRow> row = NextRow(function);
        if (!row || ++steps > kMostRows)
          return {{entry.start, entry.end, Rule::Stopping(Stop::kBadTable)}};
        Rule rule = RuleOf(function, *row);
        ForgetOtherRegisters(rule);
        add({block + row->start, entry.end, std::move(rule),
             row->is_signed ? function.key : Signing::kNone});
      }
      if (whole.period == 0) break;
    }
    return rows;
  }

  // In the copy, each start counts from the section.
  void CopyTo(TableExcerpt& excerpt) const override {
    ByteWriter index(arch_.byte_order);
    ByteWriter rows;
    for (const uint64_t offset : entries_) {
      SframeFunction function = FunctionAt(offset);
      if (!excerpt.HasCodeWithin(function.start, function.end)) continue;
      const size_t attributes = version_ == 3 ? kAttributesSize : 0;
      const uint64_t first =
          function.rows.position() - std::min(function.rows.position(), attributes);
      for (uint32_t left = function.row_count; left > 0 && NextRow(function);) --left;
      const int start_size = version_ == 3 ? 8 : 4;
      ByteReader rest = At(offset + start_size + 8);
      index.Word(start_size, function.start - section_.address).U32(function.end - function.start);
      index.U32(rows.size()).Append(rest.Take(entry_size_ - start_size - 8));
      if (function.rows.ok()) rows.Append(At(first).Take(function.rows.position() - first));
    }
    if (index.size() == 0) return;
    ByteWriter out(arch_.byte_order);
    out.Append(At(0).Take(3)).U8(0).Append(At(4).Take(3)).U8(0).U32(index.size() / entry_size_);
    out.U32(0).U32(rows.size()).U32(0).U32(index.size()).Append(index.bytes()).Append(rows.bytes());
    if (out.size() <= section_.bytes.size())
      excerpt.Replace(kSframeSection, SHT_PROGBITS, 0, section_.address, out.bytes());
  }

 private:
  static constexpr size_t kAttributesSize = 5;

  ByteReader At(uint64_t offset) const {
    return ByteReader(section_.bytes, arch_.byte_order).At(offset);
  }

  uint64_t StartOf(uint64_t offset) const {
    ByteReader in = At(offset);
    return section_.address + (counts_from_field_ ? offset : 0) +
           (version_ == 3 ? in.U64() : in.S32());
  }

  SframeFunction FunctionAt(uint64_t offset) const {
    constexpr uint32_t kStubSizeOfVersion1 = 16;
    ByteReader in = At(offset + (version_ == 3 ? 8 : 4));
    const uint64_t start = StartOf(offset);
    const uint32_t size = in.U32();
    ByteReader rows = At(rows_ + in.U32());
    // Version 3 has moved these in front of the rows.
    ByteReader& attributes = version_ == 3 ? rows : in;
    const uint32_t row_count = version_ == 3 ? attributes.U16() : attributes.U32();
    const uint8_t info = attributes.U8();
    const int type = version_ == 3 ? attributes.U8() & 0x1f : 0;
    const uint32_t period = version_ == 1 ? kStubSizeOfVersion1 : attributes.U8();
    if ((info & 15) > 2 || type > 1) rows.Fail();
    return {start,
            start + size,
            rows.ok() ? row_count : 1,
            1 << (info & 3),
            (info & 0x10) ? period : 0,
            type == 1,
            version_ == 3 && (info & 0x80),
            (info & 0x20) ? Signing::kKeyB : Signing::kKeyA,
            rows};
  }

  TableEntry EntryAt(uint64_t offset) {
    const SframeFunction function = FunctionAt(offset);
    return {this, kSframeSection, offset, function.start, function.end};
  }

  // Version 3 marks the outermost function so. It gives no rule for a signal's frame.
  Rule RuleWithoutRow(const SframeFunction& function) const {
    const bool is_outermost = version_ == 3 && function.row_count == 0 &&
                              !function.is_signal_frame && !function.is_flexible;
    return Rule::Stopping(is_outermost ? Stop::kOutermost : Stop::kNoRule);
  }

  Rule RuleOf(const SframeFunction& function, const SframeRow& row) const {
    if (function.is_signal_frame) return Rule::Stopping(Stop::kNoRule);
    return SframeRowReader(arch_, version_, static_cast<int8_t>(At(6).U8()), row)
        .Read(function.is_flexible);
  }

  void ForgetOtherRegisters(Rule& rule) const {
    for (uint64_t left = arch_.callee_saved & ~Bit(arch_.fp); left != 0 && !rule.stop;
         left &= left - 1)
      rule.saved.push_back({Location::kUndefined, static_cast<uint8_t>(std::countr_zero(left))});
  }

  // As with DWARF, the CFA becomes the caller's SP, and a slot that SP has passed is taken for
  // popped.
  Rule ForWalk(Rule rule) const {
    const auto area = static_cast<uint32_t>(arch_.register_save_area);
    if (area != 0 && rule.cfa_is_expression) return Rule::Stopping(Stop::kNoRule);
    const auto adjust = [&](Location& location) {
      if (location.kind != Location::kAtCfa && location.kind != Location::kCfaPlus) return;
      location.operand = static_cast<int32_t>(location.operand + area);
      if (location.is_slot() && location.reg != arch_.pc) location.kind = Location::kPushed;
    };
    if (!rule.cfa_is_expression) rule.cfa_offset = static_cast<int32_t>(rule.cfa_offset - area);
    adjust(rule.return_address);
    std::ranges::for_each(rule.saved, adjust);
    // A function that has a frame may have saved any register there, and changed it.
    if (rule.cfa_register != arch_.sp || rule.cfa_offset != arch_.pushed_by_call() ||
        !rule.saved.empty())
      ForgetOtherRegisters(rule);
    return rule;
  }

  const Architecture& arch_;
  const Section section_;
  int version_ = 0;
  bool counts_from_field_ = false;
  size_t entry_size_ = 0;
  uint64_t rows_ = 0;
  std::vector<uint64_t> entries_;  // Their offsets, by the starts of their functions.
};

}  // namespace

Section SframeOf(const ElfFile& file) {
  return file.FindSectionOrSegment(kSframeSection, kSframeSegment);
}

std::unique_ptr<UnwindTable> MakeSframeTable(const Architecture& arch, Section section) {
  return std::make_unique<SframeTable>(arch, section);
}

}  // namespace truestack
