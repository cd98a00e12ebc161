#include "unwind/engine/tables/exidx/exidx.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <utility>

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

constexpr int kSp = 13;
constexpr int kLr = 14;
constexpr int kPc = 15;
constexpr uint32_t kCannotUnwind = 1;
constexpr uint32_t kIsInline = 1U << 31;

uint64_t Prel31(uint64_t place, uint32_t word) {
  return (place + (static_cast<int32_t>(word << 1) >> 1)) & UINT32_MAX;
}

// Runs the opcodes on a virtual SP of the form `base + offset`.
class OpcodeCompiler {
 public:
  explicit OpcodeCompiler(Bytes opcodes) : in_(opcodes) {}

  Rule Compile() {
    constexpr uint8_t kFinish = 0xb0;
    for (uint8_t op = 0; !in_.done() && (op = in_.U8()) != kFinish;) Execute(op);
    if (!in_.ok() || offset_ != static_cast<int32_t>(offset_)) return Rule::Stopping(Stop::kNoRule);

    const int holder = slots_[kPc] ? kPc : kLr;
    Rule rule = {.method = Method::kExidx,
                 .cfa_register = base_,
                 .cfa_offset = static_cast<int32_t>(offset_),
                 .return_address = {Location::kInRegister, kLr, kLr}};
    for (uint8_t reg = 0; reg < 16; ++reg) {
      if (!slots_[reg]) continue;
      const Location slot = {Location::kAtCfa, reg, static_cast<int32_t>(*slots_[reg] - offset_)};
      if (reg == holder) {
        rule.return_address = slot;
      } else {
        rule.saved.push_back(slot);
      }
    }
    return rule;
  }

  // Call it on what Compile() gave.
  void AddVectors(Rule& rule) const {
    for (size_t half = 0; half < 2 * doubles_.size() && !rule.stop; ++half) {
      if (const std::optional<int64_t> slot = doubles_[half / 2]) {
        rule.saved.push_back({Location::kAtCfa, static_cast<uint8_t>(kFirstVector + half),
                              static_cast<int32_t>(*slot + (half % 2 == 0 ? 0 : 4) - offset_)});
      }
    }
  }

 private:
  void Pop(uint32_t mask) {
    // An empty list refuses to unwind. Popping SP would go on from a loaded address, which a rule
    // cannot express; trampolines and APCS frames do it, and the code tells about both.
    if (mask == 0 || (mask & Bit(kSp))) return in_.Fail();
    for (int reg = 0; reg < 16; ++reg) {
      if (mask & Bit(reg)) slots_[reg] = std::exchange(offset_, offset_ + 4);
    }
  }

  void SetBase(uint8_t reg) {
    const bool has_popped = std::any_of(slots_.begin(), slots_.end(),
                                        [](const auto& slot) { return slot.has_value(); });
    if (has_popped || reg == kSp || reg == kPc) return in_.Fail();
    base_ = reg;
    offset_ = 0;
  }

  // `first` counts from d0. It is negative for registers of another kind.
  void PopDoubles(int first, int count_less_one, int64_t padding) {
    for (int number = first; number <= first + count_less_one; ++number, offset_ += 8) {
      if (first >= 0 && number >= 8 && number < 16) doubles_[number - 8] = offset_;
    }
    offset_ += padding;
  }

  void Execute(uint8_t op) {
    if (op < 0x80) {
      offset_ += (op < 0x40 ? 4 : -4) * (int64_t{op & 0x3f} + 1);
    } else if (op < 0x90) {
      Pop(((op & 0xfU) << 8 | in_.U8()) << 4);
    } else if (op < 0xa0) {
      SetBase(op & 0xf);
    } else if (op < 0xb0) {
      Pop(((2U << (op & 7)) - 1) << 4 | ((op & 8) ? Bit(kLr) : 0));
    } else if (op == 0xb1) {
      const uint8_t mask = in_.U8();
      Pop(mask < 0x10 ? mask : 0);
    } else if (op == 0xb2) {
      offset_ += 0x204 + static_cast<int64_t>(std::min<uint64_t>(in_.Uleb(), UINT32_MAX) << 2);
    } else if (op == 0xb3 || op == 0xc6 || op == 0xc8 || op == 0xc9) {
      const uint8_t range = in_.U8();
      PopDoubles(op == 0xb3 || op == 0xc9 ? range >> 4 : -1, range & 0xf, op == 0xb3 ? 4 : 0);
    } else if ((op >= 0xb8 && op <= 0xc5) || (op >= 0xd0 && op <= 0xd7)) {
      PopDoubles(op < 0xc0 || op >= 0xd0 ? 8 : -1, op & 7, op < 0xc0 ? 4 : 0);
    } else if (op == 0xc7) {
      offset_ += int64_t{4} * std::popcount(in_.U8());
    } else {
      in_.Fail();
    }
  }

  ByteReader in_;
  uint8_t base_ = kSp;
  int64_t offset_ = 0;
  std::array<std::optional<int64_t>, 16> slots_;
  std::array<std::optional<int64_t>, 8> doubles_;  // d8 to d15.
};

// The opcodes run from the top byte of each word down, after the bytes that say how many there are.
Rule CompileEntry(ByteReader words, bool with_vectors) {
  uint32_t first = words.U32();
  size_t header = 1;
  uint32_t more_words = 0;
  if (!(first & kIsInline)) {
    // GCC's and LLVM's personality routines keep the same opcodes after their address.
    first = words.U32();
    more_words = first >> 24;
  } else if (const uint32_t personality = first >> 24 & 0x7f;
             personality == 1 || personality == 2) {
    header = 2;
    more_words = first >> 16 & 0xff;
  } else if (personality != 0) {
    words.Fail();
  }
  ByteWriter opcodes(std::endian::big);
  opcodes.U32(first);
  for (uint32_t i = 0; i < more_words; ++i) opcodes.U32(words.U32());
  return words.ok() ? CompileUnwindOpcodes(opcodes.bytes().subspan(header), with_vectors)
                    : Rule::Stopping(Stop::kNoRule);
}

// The index has two words for each function: its address, and its opcodes or where they are.
class ExidxTable final : public UnwindTable {
 public:
  explicit ExidxTable(const ElfFile& file)
      : file_(file), index_(file.FindSectionOrSegment(".ARM.exidx", PT_ARM_EXIDX)) {}

  Method method() const override { return Method::kExidx; }
  bool holds_only_at_calls() const override { return true; }

  std::optional<TableEntry> Find(uint64_t address) override {
    const auto start_of = [&](size_t entry) { return TargetAt(entry * 8) & ~uint64_t{1}; };
    const size_t after = CountUpTo(index_.bytes.size() / 8, address, start_of);
    if (after == 0 || WordAt(after * 8 - 4) == kCannotUnwind) return std::nullopt;
    return TableEntry{this, ".ARM.exidx", after * 8 - 8, start_of(after - 1), UINT64_MAX};
  }

  Rule Compile(const TableEntry& entry, uint64_t /*address*/) override {
    return CompileEntry(WordsOf(entry), /*with_vectors=*/false);
  }

  std::vector<TableEntry> Entries() override {
    std::vector<TableEntry> entries;
    for (uint64_t offset = 0; offset + 8 <= index_.bytes.size(); offset += 8) {
      const uint64_t start = TargetAt(offset) & ~uint64_t{1};
      if (!entries.empty()) entries.back().end = std::min(entries.back().end, start);
      if (WordAt(offset + 4) != kCannotUnwind)
        entries.push_back({this, ".ARM.exidx", offset, start, UINT64_MAX});
    }
    return entries;
  }

  std::vector<TableRow> RowsOf(const TableEntry& entry) override {
    return {{entry.start, entry.end, CompileEntry(WordsOf(entry), /*with_vectors=*/true)}};
  }

  // An entry covers all the code up to the next, so one that says "cannot unwind" ends each run.
  void CopyTo(TableExcerpt& excerpt) const override {
    constexpr uint64_t kUsualExtabEntry = 32;  // The engine's reads keep the rest of a longer one.
    const size_t size = index_.bytes.size();
    ByteWriter index(file_.byte_order());
    const auto point_to = [&](uint32_t target) {
      index.U32((target - (index_.address + index.size())) & ~kIsInline);
    };
    bool in_run = false;
    for (uint64_t offset = 0; offset + 8 <= size; offset += 8) {
      const uint64_t end = offset + 16 <= size ? TargetAt(offset + 8) : UINT32_MAX;
      const bool is_kept = excerpt.HasCodeWithin(TargetAt(offset), end);
      if (!std::exchange(in_run, is_kept) && !is_kept) continue;
      point_to(TargetAt(offset));
      const uint32_t word = is_kept ? WordAt(offset + 4) : kCannotUnwind;
      if (word == kCannotUnwind || (word & kIsInline) != 0) {
        index.U32(word);
        continue;
      }
      const uint64_t entry = TargetAt(offset + 4);
      point_to(entry);
      excerpt.Keep(".ARM.extab", entry,
                   std::min<uint64_t>(kUsualExtabEntry, file_.BytesAt(entry).size()));
    }
    excerpt.Replace(".ARM.exidx", SHT_ARM_EXIDX, PT_ARM_EXIDX, index_.address, index.bytes());
  }

 private:
  ByteReader WordsOf(const TableEntry& entry) const {
    const uint64_t second = entry.offset + 4;
    return (WordAt(second) & kIsInline) ? ByteReader(index_.bytes).At(second).Slice(4)
                                        : ByteReader(file_.BytesAt(TargetAt(second)));
  }
  uint32_t WordAt(uint64_t offset) const { return ByteReader(index_.bytes).At(offset).U32(); }
  uint64_t TargetAt(uint64_t offset) const {
    return Prel31(index_.address + offset, WordAt(offset));
  }

  const ElfFile& file_;
  Section index_;
};

}  // namespace

Rule CompileUnwindOpcodes(Bytes opcodes, bool with_vectors) {
  OpcodeCompiler compiler(opcodes);
  Rule rule = compiler.Compile();
  if (with_vectors) compiler.AddVectors(rule);
  return rule;
}

std::unique_ptr<UnwindTable> MakeExidxTable(const ElfFile& file) {
  return std::make_unique<ExidxTable>(file);
}

}  // namespace truestack
