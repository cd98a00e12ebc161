#include "golden/audit/judge/judge.h"

#include <algorithm>

#include "unwind/engine/tables/dwarf/expression.h"

namespace truestack::audit {
namespace {

// Anything further from SP is taken to be on another stack.
constexpr uint64_t kLargestFrame = 1 << 23;
// Registers are saved near one end of a frame or the other.
constexpr uint64_t kSearchedAtEachEnd = 2048;

class RowJudge {
 public:
  RowJudge(const TableRow& row, const ObservedFrame& frame)
      : row_(row), rule_(row.rule), frame_(frame), arch_(frame.arch), sp_(Word(arch_.sp)) {}

  Judgement Judge() && {
    if (rule_.stop == Stop::kOutermost) return {.wrong = Bit(kReturnItem)};
    if (rule_.stop == Stop::kBadTable) return {.wrong = Bit(kCfaItem)};
    if (rule_.stop || rule_.is_signal_frame) return {.unknown = UINT64_MAX};
    JudgeCfa();
    JudgeItem(kReturnItem, rule_.return_address);
    JudgeSignature();
    const std::optional<uint64_t> lacking = judgement_.lacking_address;
    Items in_place = frame_.kept.in_place();
    if (judgement_.wrong & Bit(kCfaItem)) in_place &= ~Bit(frame_.kept.ItemOf(arch_.sp));
    for (const Location& location : rule_.saved) {
      const int item = frame_.kept.ItemOf(location.reg);
      if (item < 0) continue;
      in_place &= ~Bit(item);
      const bool follows_cfa = location.reg == arch_.sp && (judgement_.wrong & Bit(kCfaItem));
      if (!follows_cfa) JudgeItem(item, location);
    }
    ForEachItem(in_place, [&](int item) {
      const int number = frame_.kept.OfItem(item).number;
      const std::optional<Contents> now = frame_.Now(number);
      const std::optional<Contents> wanted = frame_.OfCaller(number);
      if (!now || !wanted) {
        judgement_.unknown |= Bit(item);
      } else if (*now != *wanted) {
        judgement_.wrong |= Bit(item);
      }
    });
    judgement_.lacking_address = lacking;
    return judgement_;
  }

  Location LocateCfa() const {
    const int own = rule_.stop || rule_.cfa_is_expression ? arch_.sp : rule_.cfa_register;
    const auto from = [&](int reg) -> Location {
      const std::optional<uint64_t> value = reg == arch_.pc ? std::nullopt : Word(reg);
      const bool is_in_frame = value && frame_.cfa - *value < kLargestFrame &&
                               (!sp_ || *value >= *sp_ || frame_.cfa - *sp_ >= kLargestFrame);
      if (!is_in_frame) return {};
      return {Location::kCfaPlus, static_cast<uint8_t>(reg),
              static_cast<int32_t>(frame_.cfa - *value)};
    };
    for (const int reg : {own, arch_.sp, arch_.fp}) {
      if (from(reg).kind != Location::kUndefined) return from(reg);
    }
    for (int reg = 0; reg < kMaxRegisters; ++reg) {
      if (from(reg).kind != Location::kUndefined) return from(reg);
    }
    return {};
  }

  Location LocateItem(int item) {
    const Location claim = ClaimOf(rule_, item, frame_.kept);
    const int home = item == kReturnItem ? arch_.return_register() : claim.reg;
    const auto at = [&](Location::Kind kind, int64_t operand) {
      return Location{kind, static_cast<uint8_t>(home), static_cast<int32_t>(operand)};
    };
    const auto holds = [&](const Location& place) {
      return Compare(item, place, frame_.cfa) == kRight;
    };
    if (!rule_.stop && claim.kind != Location::kUndefined && holds(claim) &&
        claim.kind != Location::kPushed)
      return claim;
    // Four bits match almost anywhere, so flags are looked for where the ABI keeps them.
    const bool is_field = item != kReturnItem && frame_.kept.OfItem(item).field_shift;
    if (is_field && holds(at(Location::kAtCfa, arch_.word_size)))
      return at(Location::kAtCfa, arch_.word_size);
    const int64_t step = std::min(SizeOf(item), arch_.word_size);
    const int64_t top = arch_.linkage_area - arch_.register_save_area - step;
    const uint64_t size = sp_ && frame_.cfa - *sp_ < kLargestFrame ? frame_.cfa - *sp_ : 256;
    const int64_t bottom = -static_cast<int64_t>(size) - arch_.safe_below_sp;
    // The register itself comes before the red zone, which is full of old copies.
    for (int64_t offset = top; offset >= bottom && !is_field; offset -= step) {
      if (offset < -static_cast<int64_t>(size) && holds(at(Location::kInRegister, home))) break;
      if (holds(at(Location::kAtCfa, offset))) return at(Location::kAtCfa, offset);
      if (offset == top - static_cast<int64_t>(kSearchedAtEachEnd))
        offset = std::min<int64_t>(offset, (bottom + kSearchedAtEachEnd) & -step);
    }
    if (holds(at(Location::kInRegister, home))) return at(Location::kInRegister, home);
    for (int reg = 0; reg < kMaxRegisters && home < kFirstVector; ++reg) {
      if (reg != arch_.pc && holds(at(Location::kInRegister, reg)))
        return at(Location::kInRegister, reg);
    }
    return at(Location::kUndefined, 0);
  }

  std::optional<Signing> TrueSigning() {
    const std::optional<Contents> found =
        Recover(rule_.return_address, frame_.cfa, arch_.word_size);
    return found ? frame_.SigningOf(found->low, rule_.return_address) : std::nullopt;
  }

 private:
  enum Outcome : uint8_t { kRight, kUnknown, kBelowSp, kWrong };

  std::optional<uint64_t> Word(int reg) const {
    const std::optional<Contents> now = frame_.Now(reg);
    return now ? std::optional(now->low) : std::nullopt;
  }

  int SizeOf(int item) const {
    return item == kReturnItem ? arch_.word_size : frame_.kept.OfItem(item).size;
  }

  std::optional<Contents> Load(uint64_t address, int size) {
    const std::optional<Contents> contents = frame_.Load(address, size);
    if (!contents && !judgement_.lacking_address) judgement_.lacking_address = address;
    return contents;
  }

  std::optional<uint64_t> Evaluate(int32_t offset, std::optional<uint64_t> first) {
    if (!registers_) {
      registers_.emplace();
      for (int reg = 0; reg < kMaxRegisters; ++reg) {
        if (const std::optional<uint64_t> value = Word(reg)) registers_->Set(reg, *value);
      }
    }
    const auto read = [&](uint64_t address, uint64_t& word) {
      const std::optional<Contents> contents = Load(address, arch_.word_size);
      word = contents.value_or(Contents()).low;
      is_below_sp_ |= IsBelow(address, arch_.safe_below_sp);
      return contents.has_value();
    };
    ByteReader block = ByteReader(rule_.expressions, arch_.byte_order).At(offset);
    uint64_t result = 0;
    if (EvaluateExpression(block.Slice(block.Uleb()), arch_, *registers_, read, first, result))
      return std::nullopt;
    return result;
  }

  bool IsBelow(uint64_t address, uint64_t margin) const {
    return sp_ && *sp_ <= frame_.callers_sp && address + margin < *sp_ &&
           *sp_ - address < kLargestFrame;
  }

  std::optional<Contents> Recover(const Location& location, uint64_t cfa, int size) {
    std::optional<uint64_t> address = (cfa + location.operand) & arch_.word_mask();
    switch (location.kind) {
      case Location::kUndefined:
        return std::nullopt;
      case Location::kInRegister:
        return frame_.Now(location.operand);
      case Location::kCfaPlus:
        return Contents{*address};
      case Location::kPushed:
        if (IsBelow(*address, 0)) return frame_.Now(location.reg);
        break;
      case Location::kAtCfa:
        break;
      case Location::kAtExpression:
      case Location::kExpression:
        address = Evaluate(location.operand, cfa);
        if (!address) return std::nullopt;
        if (location.kind == Location::kExpression) return Contents{*address};
    }
    is_below_sp_ |= IsBelow(*address, arch_.safe_below_sp);
    return Load(*address, size);
  }

  Outcome Compare(int item, const Location& location, uint64_t cfa) {
    is_below_sp_ = false;
    std::optional<Contents> found = Recover(location, cfa, SizeOf(item));
    std::optional<Contents> wanted = Contents{frame_.return_address};
    if (item == kReturnItem) {
      if (found) found->low &= arch_.code_address_mask;
    } else {
      const KeptRegisters::Register& reg = frame_.kept.OfItem(item);
      wanted = reg.number == arch_.sp ? Contents{frame_.callers_sp} : frame_.OfCaller(reg.number);
      const bool is_in_place =
          location.kind == Location::kInRegister && location.operand == reg.number;
      if (found && reg.field_shift && !is_in_place)
        found->low = found->low >> *reg.field_shift & 0xf;
    }
    if (!wanted) return kUnknown;
    if (found && *found != *wanted) return kWrong;
    return is_below_sp_ ? kBelowSp : found ? kRight : kUnknown;
  }

  void Note(int item, Outcome outcome) {
    if (outcome == kUnknown) judgement_.unknown |= Bit(item);
    if (outcome == kBelowSp) judgement_.below_sp |= Bit(item);
    if (outcome >= kBelowSp) judgement_.wrong |= Bit(item);
  }

  void JudgeCfa() {
    if (rule_.cfa_is_expression) {
      tables_cfa_ = Evaluate(rule_.cfa_offset, std::nullopt);
    } else if (const std::optional<uint64_t> base = Word(rule_.cfa_register)) {
      tables_cfa_ = (*base + rule_.cfa_offset) & arch_.word_mask();
    }
    if (tables_cfa_ == frame_.cfa) return Note(kCfaItem, is_below_sp_ ? kBelowSp : kRight);
    if (!tables_cfa_) return Note(kCfaItem, kUnknown);
    // A table that gives SP a rule of its own may put the CFA where it likes, such as at a buffer.
    const Location* sp = rule_.Find(arch_.sp);
    const bool is_by_choice = sp != nullptr &&
                              (rule_.cfa_is_expression || rule_.cfa_register != arch_.sp) &&
                              Compare(frame_.kept.ItemOf(arch_.sp), *sp, *tables_cfa_) == kRight;
    Note(kCfaItem, is_by_choice ? kRight : kWrong);
    if (rule_.return_address.is_slot() &&
        Compare(kReturnItem, rule_.return_address, *tables_cfa_) == kRight)
      judgement_.other_cfa = tables_cfa_;
  }

  // A slot that is right from either CFA is no further mistake.
  void JudgeItem(int item, const Location& location) {
    Outcome outcome = Compare(item, location, frame_.cfa);
    if (outcome != kRight && tables_cfa_ && *tables_cfa_ != frame_.cfa &&
        Compare(item, location, *tables_cfa_) == kRight)
      outcome = kRight;
    Note(item, outcome);
  }

  void JudgeSignature() {
    const bool is_found = ((judgement_.wrong & ~judgement_.below_sp) & Bit(kReturnItem)) == 0;
    if (arch_.signing_after == nullptr || !is_found) return;
    const std::optional<Signing> signing = TrueSigning();
    Note(kSignatureItem, !signing ? kUnknown : *signing == row_.signing ? kRight : kWrong);
  }

  const TableRow& row_;
  const Rule& rule_;
  const ObservedFrame& frame_;
  const Architecture& arch_;
  const std::optional<uint64_t> sp_;
  std::optional<Registers> registers_;  // For expressions.
  std::optional<uint64_t> tables_cfa_;
  bool is_below_sp_ = false;  // Something that the last rule read is.
  Judgement judgement_;
};

}  // namespace

Judgement Judge(const TableRow& row, const ObservedFrame& frame) {
  return RowJudge(row, frame).Judge();
}

Location ClaimOf(const Rule& rule, int item, const KeptRegisters& kept) {
  if (item < kFirstRegisterItem) return rule.return_address;
  const int number = kept.OfItem(item).number;
  const Location* saved = rule.Find(number);
  return saved != nullptr ? *saved
                          : Location{Location::kInRegister, static_cast<uint8_t>(number), number};
}

Location Locate(const TableRow& row, int item, const ObservedFrame& frame) {
  RowJudge judge(row, frame);
  if (item == kCfaItem) return judge.LocateCfa();
  return judge.LocateItem(item == kSignatureItem ? kReturnItem : item);
}

void ForEachLapse(const TableRow& row, const ObservedFrame& frame, const Judgement& judgement,
                  Items items, Items origins, Lapse common,
                  absl::FunctionRef<void(const Lapse&)> visit) {
  ForEachItem(items, [&](int item) {
    Lapse lapse = common;
    lapse.item = item;
    lapse.is_origin = (origins & Bit(item)) != 0;
    lapse.is_below_sp = (judgement.below_sp & Bit(item)) != 0;
    if (lapse.is_origin) lapse.actual = Locate(row, item, frame);
    lapse.is_guess = item >= kFirstRegisterItem && lapse.actual.is_slot() &&
                     frame.OfCaller(lapse.actual.reg) == Contents();
    if (item == kSignatureItem)
      lapse.signing = RowJudge(row, frame).TrueSigning().value_or(Signing::kNone);
    visit(lapse);
  });
}

}  // namespace truestack::audit
