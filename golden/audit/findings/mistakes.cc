#include "golden/audit/findings/mistakes.h"

#include <algorithm>
#include <map>

namespace truestack::audit {
namespace {

std::optional<DecodedInstruction> DecodeAt(uint64_t address, const AuditedModule& module) {
  return module.code().Decode(module.ReadingsAt(address).front());
}

void Absorb(Mistake& into, Mistake& other) {
  into.addresses.merge(other.addresses);
  into.at_call |= other.at_call;
  into.was_seen |= other.was_seen;
  other = {};
}

// The lapses of one table in one function.
class Grouping {
 public:
  Grouping(const AuditedModule& module, const Observations& seen, const Function& function)
      : module_(module),
        seen_(seen),
        kept_(KeptRegisters::Of(module.arch())),
        rows_(module.RowsOf(function)) {}

  void Add(const Lapse& lapse) {
    const auto [entry, is_new] = by_item_[lapse.item].try_emplace(lapse.address, lapse);
    Lapse& known = entry->second;
    const Lapse earlier = known;
    if (lapse.is_origin) known = lapse;
    known.during_call = earlier.during_call || lapse.during_call;
    known.is_from_code = earlier.is_from_code && lapse.is_from_code;
    known.was_right_before = earlier.was_right_before || lapse.was_right_before;
  }

  void Excuse(const Observations::Excuse& excuse) {
    (excuse.switches_frames ? switched_ : not_kept_) |= excuse.items;
  }

  std::vector<Mistake> Finish() {
    std::vector<Mistake> mistakes;
    for (const auto& [item, lapses] : by_item_) {
      if (not_kept_ & Bit(item)) continue;
      for (Mistake& run : RunsOf(lapses)) {
        const Lapse& origin = run.origins.front();
        if ((switched_ & Bit(item)) && !IsForgottenPush(origin)) continue;
        // A helper with a convention of its own may also step a pointer forth and back.
        if (not_kept_ != 0 && item >= kFirstRegisterItem &&
            origin.actual.kind == Location::kUndefined)
          continue;
        const auto cause = std::ranges::find_if(
            mistakes, [&](const Mistake& earlier) { return FollowsFrom(run, earlier); });
        if (cause == mistakes.end()) {
          mistakes.push_back(std::move(run));
          continue;
        }
        if (std::ranges::count(cause->origins, origin.item, &Lapse::item) == 0 &&
            (origin.address == cause->origins.front().address ||
             IsSwap(origin, cause->origins.front()) ||
             (origin.is_below_sp && cause->origins.front().is_below_sp)))
          cause->origins.push_back(origin);
        Absorb(*cause, run);
      }
    }
    for (Mistake& mistake : mistakes) {
      if (mistake.origins.front().item >= kFirstRegisterItem)
        std::ranges::stable_sort(mistake.origins, {}, &Lapse::address);
    }
    return mistakes;
  }

 private:
  // A run has no instruction in it that is always right. One with no origin was entered by a jump
  // from another.
  std::vector<Mistake> RunsOf(const std::map<uint64_t, Lapse>& lapses) const {
    std::vector<Mistake> runs;
    uint64_t last = 0;
    for (const auto& [address, lapse] : lapses) {
      const auto next = std::ranges::upper_bound(seen_.audited, last);
      const bool adjoins =
          lapse.in_table_for_calls || next == seen_.audited.end() || *next >= address;
      if (runs.empty() || !adjoins) runs.emplace_back();
      Mistake& run = runs.back();
      if (lapse.is_origin && run.origins.empty()) run.origins.push_back(lapse);
      run.addresses.insert(last = address);
      run.at_call |= lapse.during_call;
      run.was_seen |= !lapse.is_from_code;
    }
    auto cause =
        std::ranges::find_if(runs, [](const Mistake& run) { return !run.origins.empty(); });
    if (cause == runs.end()) return {};
    for (auto run = runs.begin(); run != runs.end(); ++run) {
      if (run->origins.empty()) {
        Absorb(*cause, *run);
      } else {
        cause = run;
      }
    }
    std::erase_if(runs, [](const Mistake& run) { return run.origins.empty(); });
    return runs;
  }

  Location ClaimAt(const Lapse& lapse) const {
    const TableRow& row = std::ranges::upper_bound(rows_, lapse.address, {}, &TableRow::start)[-1];
    return ClaimOf(row.rule, lapse.item, kept_);
  }

  bool IsSwap(const Lapse& a, const Lapse& b) const {
    const auto is_at = [](const Location& claim, const Location& actual) {
      return claim.is_slot() && actual.is_slot() && claim.operand == actual.operand;
    };
    return a.in_table_for_calls || (a.item != kCfaItem && b.item != kCfaItem &&
                                    is_at(ClaimAt(a), b.actual) && is_at(ClaimAt(b), a.actual));
  }

  // Items come in order, so a wrong CFA is always among the earlier.
  bool FollowsFrom(const Mistake& run, const Mistake& earlier) const {
    const Lapse& origin = run.origins.front();
    const Lapse& first = earlier.origins.front();
    if (origin.address == first.address || IsSwap(origin, first)) return true;
    if (origin.item == kCfaItem || origin.item == kSignatureItem) return false;
    // An epilogue that tells of no pop.
    if (origin.is_below_sp && first.is_below_sp &&
        std::ranges::any_of(run.addresses,
                            [&](uint64_t one) { return earlier.addresses.contains(one); }))
      return true;
    const Location claim = ClaimAt(origin);
    // A frame that the table has missed takes its saves and its restores with it.
    if (first.item == kCfaItem && earlier.addresses.contains(origin.address) &&
        (claim.kind == Location::kInRegister || origin.is_below_sp))
      return true;
    // One rule is wrong on several paths, or is hidden here and there by equal values.
    return !origin.is_below_sp && std::ranges::any_of(earlier.origins, [&](const Lapse& other) {
      return other.item == origin.item && !other.is_below_sp && ClaimAt(other) == claim;
    });
  }

  // No routine that switches stacks needs a wrong table for that.
  bool IsForgottenPush(const Lapse& origin) const {
    const std::optional<uint64_t> before = seen_.LeadingTo(origin.address, module_);
    if (origin.item != kCfaItem || !before) return false;
    const int sp = module_.arch().sp;
    return std::ranges::any_of(DecodeAt(*before, module_)->operations, [&](const Operation& one) {
      return one.kind == Operation::kAdd && one.reg == sp && one.base == sp && one.offset < 0;
    });
  }

  const AuditedModule& module_;
  const Observations& seen_;
  const KeptRegisters& kept_;
  const std::vector<TableRow> rows_;
  std::map<int, std::map<uint64_t, Lapse>> by_item_;
  Items switched_ = 0;
  Items not_kept_ = 0;
};

}  // namespace

std::optional<uint64_t> Observations::LeadingTo(uint64_t address,
                                                const AuditedModule& module) const {
  const auto at = std::ranges::lower_bound(audited, address);
  if (at == audited.begin()) return std::nullopt;
  const std::optional<DecodedInstruction> before = DecodeAt(at[-1], module);
  const bool leads =
      before && at[-1] + before->size == address &&
      (before->flow == Flow::kNext || before->flow == Flow::kCall || before->flow == Flow::kBranch);
  return leads ? std::optional(at[-1]) : std::nullopt;
}

std::vector<Mistake> GroupLapses(const AuditedModule& module, const Observations& seen) {
  std::map<std::pair<const Function*, bool>, Grouping> groupings;
  for (Lapse lapse : seen.lapses) {
    lapse.during_call = lapse.during_call && module.MayThrowAt(lapse.address);
    const Function* function = module.FunctionAt(lapse.address);
    groupings.try_emplace({function, lapse.in_table_for_calls}, module, seen, *function)
        .first->second.Add(lapse);
  }
  for (const Observations::Excuse& excuse : seen.excuses) {
    for (const bool for_calls : {false, true}) {
      const auto grouping = groupings.find({module.FunctionAt(excuse.address), for_calls});
      if (grouping != groupings.end()) grouping->second.Excuse(excuse);
    }
  }
  std::vector<Mistake> mistakes;
  for (auto& [key, grouping] : groupings)
    std::ranges::move(grouping.Finish(), std::back_inserter(mistakes));
  return mistakes;
}

}  // namespace truestack::audit
