#include "unwind/engine/walk/whole_step.h"

#include <algorithm>
#include <utility>

#include "unwind/engine/code/state_rule.h"
#include "unwind/engine/walk/apply_rule.h"

namespace truestack {
namespace {

// How a chain's length compares with the kernel's limit. An event names that only if it set one, so
// a longer chain shows that the system's was raised.
std::strong_ordering CompareWithLimit(const perf::Sample& sample) {
  const size_t limit =
      sample.event->max_stack != 0 ? sample.event->max_stack : perf::kDefaultMaxStack;
  if (sample.callchain.size() < limit) return std::strong_ordering::less;
  return CountAddresses(sample, {0, sample.callchain.size()}) <=> limit;
}

}  // namespace

WholeStep::WholeStep(RecentCallers& recent, const Task& task, const perf::Sample& sample,
                     ChainPart chain, const Registers& registers, Doubt doubt,
                     std::vector<Frame>& frames, std::vector<WalkStep>* steps)
    : recent_(recent),
      places_(recent.places()),
      task_(task),
      arch_(*task.arch),
      sample_(sample),
      registers_(registers),
      frames_(frames),
      steps_(steps),
      dump_(arch_, registers.Has(arch_.sp) ? registers[arch_.sp] : 0,
            registers.Has(arch_.sp) ? sample.stack : Bytes(), steps == nullptr ? nullptr : &reads_),
      doubt_(doubt),
      uses_chain_(chain.size() > 0 && (sample.stack.empty() || !registers.Has(arch_.sp))),
      chain_(chain),
      chain_against_limit_(CompareWithLimit(sample)),
      context_(RecentCallers::ContextOf(task, /*for_chain=*/true)),
      next_in_chain_(chain.begin + 1),
      chain_skips_record_(uses_chain_ && arch_.chain_starts_with_lr && chain.size() > 1) {
  if (chain_skips_record_) registers_.Set(arch_.lr, sample.callchain[next_in_chain_++]);
  if (uses_chain_ && arch_.back_chain) ReadLrFromChain();
}

std::optional<Stop> WholeStep::Begin() {
  Append(places_.Find(task_.user, arch_, registers_[arch_.pc], false));
  if (!place_->is_shared_with_new_thread) return std::nullopt;
  // clone returns 0 in the child, which has no caller. Without its result, either may be running.
  const bool has_result = registers_.Has(arch_.syscall_result);
  if (has_result && registers_[arch_.syscall_result] != 0) return std::nullopt;
  static const Rule& kChild = *new Rule(Rule::Stopping(Stop::kOutermost, Evidence::kNewThread));
  static const Rule& kEither =
      *new Rule(Rule::Stopping(Stop::kAmbiguousCode, Evidence::kNewThread));
  const Rule& rule = has_result ? kChild : kEither;
  if (steps_ != nullptr) {
    BeginReport();
    Report(rule);
  }
  return rule.stop;
}

std::optional<Stop> WholeStep::TakeAndCheck() {
  if (place_ == nullptr) {
    place_ = &places_[frames_.back().place];
    registers_.Forget(UINT64_MAX);
  }
  gap_ = false;
  interrupted_ = false;
  if (steps_ != nullptr) BeginReport();
  std::optional<Stop> stop = uses_chain_ ? FollowLinks(Stop::kNoRule) : FollowRule();
  if (!stop && EndsBackChain()) {
    Note(Evidence::kEndOfBackChain);
    stop = gap_ ? Stop::kEndOfChain : Stop::kOutermost;
  }
  if (steps_ != nullptr) EndReport(stop);
  if (stop) return stop;

  Place& caller = places_.Find(task_.user, arch_, registers_[arch_.pc], !interrupted_);
  if (caller.is_planted || IsAtInitialStack()) {
    Note(caller.is_planted ? Evidence::kPlantedReturn : Evidence::kInitialStack);
    return gap_ ? Stop::kEndOfChain : Stop::kOutermost;
  }
  if (caller.module == nullptr && !interrupted_) return Stop::kUnmapped;
  if (!interrupted_ && !caller.may_be_return_address) return Stop::kBadReturnAddress;
  if (gap_ && !interrupted_ && !BridgeGap(caller)) {
    Note(Evidence::kStaleLink);
    return Stop::kNoFramePointer;
  }
  if (uses_chain_ && method_ == Method::kFramePointer && !gap_ && ChainMayLoop() &&
      ClosesLoop(caller)) {
    Note(Evidence::kChainLoop);
    return Stop::kNoProgress;
  }
  Append(caller);
  return std::nullopt;
}

void WholeStep::Append(Place& place) {
  place_ = &place;
  const uint64_t mask =
      place.module == nullptr ? arch_.code_address_mask : task_.user.ReturnAddressMask(arch_);
  frames_.push_back({.address = registers_[arch_.pc] & mask,
                     .module = place.module,
                     .file_offset = place.file_offset,
                     .place = place.number,
                     .method = method_,
                     .is_return_address = place.point.is_return_address,
                     .after_gap = gap_});
  has_own_record_ = uses_chain_ && steps_ == nullptr && !lost_frame_pointer_ &&
                    !chain_skips_record_ && !ChainMayLoop() &&
                    places_.methods().Has(Method::kFramePointer) && recent_.HasOwnRecord(place);
}

// x86 kernels follow a chain that loops until it is full, as they do deep recursion. It loops if
// `caller` has been met already, and its call cannot have led to the last frame.
bool WholeStep::ClosesLoop(Place& caller) const {
  const bool repeats = std::ranges::any_of(frames_, [&](const Frame& frame) {
    return frame.module == caller.module && frame.file_offset == caller.file_offset;
  });
  if (!repeats) return false;
  const std::optional<ModuleCode::Callee> called = PlaceCache::CalleeOf(caller);
  if (!called || called->analysis->may_run_elsewhere()) return false;
  return place_->module != caller.module ||
         called->analysis->Find(place_->point.instruction()) == nullptr;
}

// A large dump ends early in a frame of pages, which no slip in a long function's table makes up.
// Following such a function can take a third of a second. So there, a table that counts from SP is
// believed if it gives such a frame, or leads to a call that names its function.
bool WholeStep::ChecksTable() {
  constexpr size_t kLargeDump = 4096;
  constexpr uint64_t kLongFunction = 1024;
  constexpr int32_t kLargeFrame = 2048;
  if (doubt_ != Doubt::kEarlyEndOfDump || sample_.stack.size() < kLargeDump ||
      place_->resolver == nullptr) {
    return doubt_ != Doubt::kNone;
  }
  const Rule& rule = places_.RuleOf(*place_);
  const std::optional<TableEntry> entry = place_->resolver->EntryAt(place_->point);
  if (!entry || entry->end - entry->start < kLongFunction || rule.stop ||
      rule.method != Method::kCfi || rule.cfa_is_expression || rule.cfa_register != arch_.sp) {
    return true;
  }
  Registers caller = registers_;
  const StackDump unlogged(arch_, dump_.start(), sample_.stack);
  if (const std::optional<Stop> stop = ApplyRule(rule, arch_, unlogged, caller))
    return stop != Stop::kEndOfDump || rule.cfa_offset < kLargeFrame;
  return !PlaceCache::FollowsCallTo(CallerAt(caller), *place_, entry->start);
}

std::optional<Stop> WholeStep::FollowRule() {
  constexpr uint64_t kNeverMapped = 4096;
  if (place_->module == nullptr && registers_[arch_.pc] < kNeverMapped &&
      places_.methods().Has(Method::kCode))
    return ReturnFromNull();
  const Rule& given = ChecksTable() ? places_.CheckedRuleOf(*place_) : places_.RuleOf(*place_);
  const Rule& rule = given.candidates == nullptr ? given : ChooseCandidate(given);
  if (steps_ != nullptr) Report(rule);
  if (arch_.back_chain && !rule.stop && !rule.cfa_is_expression &&
      !registers_.Has(rule.cfa_register))
    Note(Evidence::kBackChain);
  if (&rule != &given) {
    Note(given.evidence);
    Note(Evidence::kOnlyCandidate);
  }
  if (rule.lost_main != Rule::kNotLost) return ReturnFromMain(rule);
  // A guess at where a function starts can fail where the frame pointer does not.
  const bool may_be_bad_guess = doubt_ != Doubt::kNone && rule.method == Method::kCode &&
                                !rule.may_be_overwritten &&
                                !rule.evidence.Has(Evidence::kFromEntry);
  std::optional<Registers> callee;
  if (may_be_bad_guess) callee = registers_;
  const std::optional<Stop> stop =
      rule.stop ? rule.stop : ApplyRule(rule, arch_, dump_, registers_);
  if (callee && !stop && !MayReturnTo(registers_) && !CallerAt(registers_).is_planted) {
    const Registers guessed = std::exchange(registers_, *callee);
    if (!FollowUncheckedLink(Stop::kNoRule)) return std::nullopt;
    registers_ = guessed;
    gap_ = false;
  }
  if (rule.may_be_overwritten) {
    // A handler's address follows no call to the function that throws.
    Note(Evidence::kCalledByName);
    if (stop || !PlaceCache::IsCalledFrom(*place_, CallerAt(registers_)))
      return Stop::kSwitchingStacks;
  }
  if (!stop) {
    method_ = rule.method;
    interrupted_ = rule.is_signal_frame;
    return std::nullopt;
  }
  // A rule that ran into the end of the dump, or led nowhere, would not be bettered.
  const bool has_no_answer = stop == Stop::kNoRule || stop == Stop::kMissingFile ||
                             stop == Stop::kMissingRegister || stop == Stop::kUnmapped;
  return has_no_answer ? FollowLinks(*stop) : stop;
}

// A capture has no flags. But the register that a conditional epilogue has tested tells whether it
// has run. The first candidate is for one that has.
const Rule& WholeStep::ChooseByCondition(const Rule& ambiguous) const {
  if (!ambiguous.evidence.Has(Evidence::kConditionalEpilogue) ||
      ambiguous.evidence.Has(Evidence::kGuessedInstructionSet))
    return ambiguous;
  const std::optional<ConditionalEpilogue> epilogue =
      place_->resolver->code()->reader().idioms().FindConditionalEpilogue(place_->point.at);
  if (!epilogue || !epilogue->test || !registers_.Has(epilogue->test->reg)) return ambiguous;
  const auto [reg, compared_with, runs_if_equal] = *epilogue->test;
  return (*ambiguous.candidates)[(registers_[reg] == compared_with) == runs_if_equal ? 0 : 1];
}

// One candidate is true, so if the others lead to no return address, it is the one left. Returns
// `ambiguous` itself if that does not settle it.
const Rule& WholeStep::ChooseCandidate(const Rule& ambiguous) {
  const Rule* left = nullptr;
  std::pair<uint64_t, uint64_t> result;
  for (const Rule& candidate : *ambiguous.candidates) {
    Registers caller = registers_;
    // One that runs out of stack bytes or registers may still be the true one.
    const std::optional<Stop> stop = ApplyRule(candidate, arch_, dump_, caller);
    if (stop ? stop == Stop::kNoProgress : !MayReturnTo(caller)) continue;
    // The room that rounding has left is full of stale return addresses.
    if (!stop && candidate.evidence.Has(Evidence::kGoAlignment) &&
        !PlaceCache::IsCalledFrom(*place_, CallerAt(caller)))
      continue;
    const std::pair found(caller[arch_.pc], caller[arch_.sp]);
    if (left != nullptr && (stop || found != result)) return ChooseByCondition(ambiguous);
    left = &candidate;
    result = found;
  }
  return left == nullptr ? ambiguous : *left;
}

std::optional<Stop> WholeStep::FollowLinks(Stop otherwise) {
  const FrameLinks& links = places_.LinksOf(*place_);
  if (steps_ != nullptr) Report(links);
  if (links.is_outermost) return Stop::kOutermost;
  if (arch_.back_chain) return FollowBackChain(links, otherwise);
  if (HasWordAtSp()) {
    Note(Evidence::kProbeAtEntry);
    if (links.cfa_from_sp == arch_.word_size) {
      method_ = Method::kFramePointer;
      lost_frame_pointer_ = links.frame_pointer != FrameLinks::kInherited;
      return TakeFrameRecord(links, arch_.frame_record);
    }
    ++next_in_chain_;
  }
  // With its own record, a function's caller is the next link of the chain, and LR would double
  // it.
  const bool is_next_link = links.frame_pointer == FrameLinks::kOwnRecord && !chain_skips_record_ &&
                            !links.has_leaf_record;
  if (links.return_address_in_lr && !is_next_link && places_.methods().Has(Method::kLinkRegister) &&
      registers_.Has(arch_.lr)) {
    TakeLinkRegister(links);
    return std::nullopt;
  }
  if (!places_.methods().Has(Method::kFramePointer)) return otherwise;
  if (links.frame_pointer == FrameLinks::kOtherUse || links.has_leaf_record || lost_frame_pointer_)
    return uses_chain_ ? Stop::kNoFramePointer : otherwise;
  if (links.frame_pointer == FrameLinks::kUnknown && !place_->is_trampoline) {
    if (!uses_chain_) return FollowUncheckedLink(otherwise);
    if (!arch_.frame_record.is_standard && place_->resolver != nullptr)
      return Stop::kNoFramePointer;
    Note(Evidence::kUncheckedLink);
  }
  gap_ = !is_next_link;
  chain_skips_record_ = false;
  method_ = Method::kFramePointer;
  // That record holds LR as the signal found it, which need not be a live return address.
  if (place_->is_trampoline && arch_.signal_frame_has_record) {
    if (const std::optional<Stop> stop = TakeFrameRecord(links, arch_.frame_record)) return stop;
  }
  return TakeFrameRecord(links, arch_.frame_record);
}

// A dump lets the user come back with the right files, so there a doubtful link is taken only where
// no file can help: in generated code, and in code that neither a table nor the analysis explains,
// such as a JIT's own stubs. Those are not Thumb code. The link is marked as a gap.
std::optional<Stop> WholeStep::FollowUncheckedLink(Stop otherwise) {
  const bool is_generated = place_->module != nullptr && !place_->module->names_file();
  const bool is_unexplained =
      place_->resolver != nullptr && place_->resolver->code() != nullptr &&
      otherwise == Stop::kNoRule && places_.methods().Has(Method::kCode) &&
      (!arch_.has_thumb() || (place_->point.is_return_address && !place_->point.at.thumb));
  const FrameRecordLayout& layout = arch_.usual_record();
  if (!layout.is_standard || !(is_generated || is_unexplained) ||
      !places_.methods().Has(Method::kFramePointer)) {
    return otherwise;
  }
  Note(Evidence::kUncheckedLink);
  gap_ = true;
  method_ = Method::kFramePointer;
  const std::optional<Stop> stop = TakeFrameRecord({}, layout);
  // That there is no table says more than that the guess led nowhere.
  return is_unexplained && (stop || !MayReturnTo(registers_)) ? otherwise : stop;
}

// At a uprobe on `push %rbp` or `endbr64`, x86 kernels take the function to have just been called.
// See is_uprobe_at_func_entry().
bool WholeStep::HasWordAtSp() const {
  if (!sample_.event->may_add_caller || !uses_chain_ || arch_.has_lr() ||
      next_in_chain_ != chain_.begin + 1 || sample_.cpu_mode != perf::kMiscUser ||
      place_->resolver == nullptr)
    return false;
  const std::string_view code = AsText(place_->module->file()->BytesAt(place_->point.at.address));
  return code.starts_with('\x55') || (arch_.word_size == 8 && code.starts_with("\xf3\x0f\x1e\xfa"));
}

// No code is ever mapped at the lowest addresses, so a call through a null pointer has only just
// been made. It is believed if the caller's address follows a call whose target is not fixed.
std::optional<Stop> WholeStep::ReturnFromNull() {
  Note(Evidence::kNullCall);
  if (const std::optional<Stop> stop = ApplyRule(RuleAtEntry(arch_), arch_, dump_, registers_))
    return stop;
  if (!PlaceCache::FollowsCallThroughPointer(CallerAt(registers_))) return Stop::kUnmapped;
  method_ = Method::kCode;
  return std::nullopt;
}

void WholeStep::TakeLinkRegister(const FrameLinks& links) {
  method_ = Method::kLinkRegister;
  const uint64_t return_address = registers_[arch_.lr];
  const bool has_record = links.frame_pointer == FrameLinks::kOwnRecord;
  lost_frame_pointer_ = uses_chain_ && !has_record && links.frame_pointer != FrameLinks::kInherited;
  chain_skips_record_ &= !has_record;
  const int link = has_record ? arch_.frame_record.next : arch_.frame_record.return_address;
  uint64_t saved_fp = 0;
  const bool has_saved_fp = links.has_leaf_record && registers_.Has(arch_.fp) &&
                            dump_.ReadWord(registers_[arch_.fp] + link, saved_fp);
  const bool has_sp = registers_.Has(arch_.sp) && links.cfa_from_sp;
  if (has_sp) registers_.Set(arch_.sp, registers_[arch_.sp] + *links.cfa_from_sp);
  registers_.Forget(~((has_sp ? Bit(arch_.sp) : 0) |
                      (links.frame_pointer == FrameLinks::kInherited ? Bit(arch_.fp) : 0)));
  if (has_saved_fp) registers_.Set(arch_.fp, saved_fp);
  registers_.Set(arch_.pc, return_address);
}

std::optional<Stop> WholeStep::TakeFrameRecord(const FrameLinks& links,
                                               const FrameRecordLayout& layout) {
  if (uses_chain_) {
    if (next_in_chain_ >= chain_.end) return ChainIsFull() ? Stop::kDepthLimit : Stop::kEndOfChain;
    registers_.Forget(UINT64_MAX);
    registers_.Set(arch_.pc, sample_.callchain[next_in_chain_++]);
    return std::nullopt;
  }

  if (!registers_.Has(arch_.fp)) return Stop::kMissingRegister;
  const uint64_t fp = registers_[arch_.fp];
  if (fp <= last_record_ || (registers_.Has(arch_.sp) && fp < registers_[arch_.sp] - layout.next))
    return Stop::kNoFramePointer;
  uint64_t next = 0;
  uint64_t return_address = 0;
  if (!dump_.ReadWord(fp + layout.next, next) ||
      !dump_.ReadWord(fp + layout.return_address, return_address)) {
    return Stop::kEndOfDump;
  }
  last_record_ = fp;
  registers_.Forget(UINT64_MAX);
  registers_.Set(arch_.fp, next);
  registers_.Set(arch_.pc, return_address);
  if (!gap_ && links.cfa_from_fp) {
    registers_.Set(arch_.sp, fp + *links.cfa_from_fp);
  } else if (gap_ && layout.tops_frame) {
    registers_.Set(arch_.sp, fp + layout.return_address + arch_.word_size);
  }
  return std::nullopt;
}

bool WholeStep::CallsFunctionAt(const ModuleCode::Callee& function, uint64_t start) const {
  return function.analysis->Calls(start) ||
         function.analysis->Calls(start + arch_.local_entry_offset);
}

// The record that gave `caller` belongs to a function that the walk has not seen, if it is a
// record at all. The call before the return address names that function. Returns false if it is
// one that makes no record, since the link is then a stale word.
bool WholeStep::BridgeGap(Place& caller) {
  const std::optional<ModuleCode::Callee> callee = PlaceCache::CalleeOf(caller);
  const bool makes_record = callee && callee->analysis->makes_frame_record();
  // The vDSO's way into the kernel saves other registers where a record has the return address.
  if (caller.call_target != nullptr && caller.call_target->enters_kernel) return false;
  // On x86, Go points the frame pointer at half a record before it calls duffzero or duffcopy. A
  // signal may have come then, and the other half is an old return address.
  if (place_->is_trampoline && !arch_.has_lr() && caller.resolver != nullptr &&
      caller.module->go_functions() != nullptr)
    return false;
  const bool has_fixed_target =
      caller.call_target != nullptr && caller.call_target->file != nullptr;
  if (has_fixed_target && caller.resolver->LeavesStaleRecord(caller.call_target->entry.address))
    return false;
  if (has_fixed_target && caller.resolver->code()->MayEnterHandlers(*caller.call_target)) {
    // The code below may be copying a handler's frame pointer into that record.
    Note(Evidence::kThrowLanding);
    lost_frame_pointer_ = true;
  }
  if (!makes_record && has_fixed_target && arch_.frame_record.is_standard) {
    ModuleCode& code = *caller.resolver->code();
    const CodeAddress entry = caller.call_target->entry;
    // An import cannot be read. If its caller has no record, the chain would end there anyway, and
    // such code leaves many a pointer to its locals in the frame pointer.
    if (code.reader().IsInPlt(entry.address)
            ? places_.LinksOf(caller).frame_pointer != FrameLinks::kOwnRecord
            : !code.MayMakeRecord(entry))
      return false;
  }
  // Where most code makes no record, a link that cannot be checked is likelier stale than not.
  // The analysis knows only the kernel's kind of record.
  if (!uses_chain_ && arch_.generated_record &&
      places_.LinksOf(*place_).frame_pointer != FrameLinks::kInherited) {
    return true;
  }
  // No JIT makes the kind of record that armv7's kernel follows.
  const bool is_unread =
      caller.resolver == nullptr && (!uses_chain_ || caller.module->names_file());
  if (!callee || callee->analysis->has_tail_call())
    return makes_record || arch_.frame_record.is_standard || arch_.back_chain || is_unread;
  if (!makes_record) return false;
  if (places_.methods().Has(Method::kInferred) && place_->module == caller.module)
    Infer(*callee, caller);
  return true;
}

// With no tail call, only the callee can own the record. That it calls the function below is
// the evidence that the record is live.
void WholeStep::Infer(const ModuleCode::Callee& callee, const Place& caller) {
  const SymbolTable& symbols = caller.module->symbols();
  const FunctionSymbol* below = symbols.Find(place_->point.instruction());
  const FunctionSymbol* skipped = symbols.Find(callee.entry);
  if (places_.LinksOf(*place_).frame_pointer == FrameLinks::kUnknown || below == nullptr ||
      skipped == nullptr || callee.analysis->may_have_cold_part() ||
      !CallsFunctionAt(callee, below->start)) {
    return;
  }
  const bool is_local_entry = callee.entry == skipped->start + arch_.local_entry_offset;
  const uint64_t distance =
      (is_local_entry ? skipped->start : callee.entry) - caller.point.at.address;
  frames_.push_back(
      {.address = (registers_[arch_.pc] & task_.user.ReturnAddressMask(arch_)) + distance,
       .module = caller.module,
       .file_offset = caller.file_offset + distance,
       .method = Method::kInferred,
       .after_gap = true});
  gap_ = false;
  Note(Evidence::kInferredCaller);
}

[[gnu::cold]] void WholeStep::BeginReport() {
  steps_->push_back({.frame = frames_.size() - 1, .registers = registers_});
  if (place_->is_shared_with_new_thread) Note(Evidence::kNewThread);
}

[[gnu::cold]] void WholeStep::Report(const Rule& rule) {
  steps_->back().rule = &rule;
  Note(rule.evidence);
}

[[gnu::cold]] void WholeStep::Report(const FrameLinks& links) {
  steps_->back().links = &links;
  Note(links.evidence);
}

[[gnu::cold]] void WholeStep::EndReport(std::optional<Stop> stop) {
  steps_->back().reads = std::exchange(reads_, {});
  if (!stop) steps_->back().caller = registers_;
}

}  // namespace truestack
