#include "unwind/engine/walk/walk.h"

#include <utility>

#include "unwind/engine/walk/apply_rule.h"
#include "unwind/engine/walk/candidates.h"
#include "unwind/engine/walk/chain_loop.h"

namespace truestack {
namespace {

class Walk {
 public:
  Walk(PlaceCache& places, UsualSteps& usual, const Task& task, const perf::Sample& sample,
       ChainPart chain, const Registers& registers, std::vector<Frame>& frames,
       std::vector<WalkStep>* steps)
      : places_(places),
        usual_(usual),
        space_(task.user),
        arch_(*task.arch),
        sample_(sample),
        registers_(registers),
        frames_(frames),
        steps_(steps),
        dump_(arch_, registers.Has(arch_.sp) ? registers[arch_.sp] : 0,
              registers.Has(arch_.sp) ? sample.stack : Bytes(),
              steps == nullptr ? nullptr : &reads_),
        uses_chain_(chain.size() > 0 && (sample.stack.empty() || !registers.Has(arch_.sp))),
        chain_(chain),
        next_in_chain_(chain.begin + 1),
        chain_skips_record_(uses_chain_ && arch_.chain_starts_with_lr && chain.size() > 1) {
    if (chain_skips_record_) registers_.Set(arch_.lr, sample.callchain[next_in_chain_++]);
  }

  Stop Run(bool check_tables) {
    check_tables_ = check_tables;
    Append(places_.Find(space_, arch_, registers_[arch_.pc], false));
    if (place_->is_shared_with_new_thread) {
      if (!registers_.Has(arch_.syscall_result)) return Stop::kAmbiguousCode;
      if (registers_[arch_.syscall_result] == 0) return Stop::kOutermost;
    }
    while (frames_.size() < kMaxFrames) {
      if (steps_ == nullptr && uses_chain_) TakeUsualLinks();
      if (frames_.size() == kMaxFrames) break;
      if (steps_ != nullptr) BeginReport();
      const std::optional<Stop> stop = Step();
      if (steps_ != nullptr) EndReport(stop);
      if (stop) return *stop;
      Place& caller = places_.Find(space_, arch_, registers_[arch_.pc], !interrupted_);
      if (caller.module == nullptr && !interrupted_) return Stop::kUnmapped;
      if (!interrupted_ && !caller.may_be_return_address) return Stop::kBadReturnAddress;
      if (gap_ && !BridgeGap(caller)) return Stop::kNoFramePointer;
      if (uses_chain_ && method_ == Method::kFramePointer && !gap_ && ChainIsFull() &&
          ClosesLoop(frames_, *place_, caller))
        return Stop::kNoProgress;
      Append(caller);
    }
    return Stop::kDepthLimit;
  }

 private:
  void TakeUsualLinks() {
    if (lost_frame_pointer_ || chain_skips_record_ || ChainIsFull() ||
        !places_.methods().Has(Method::kFramePointer)) {
      return;
    }
    const size_t first = frames_.size();
    usual_.ByChain(space_, arch_, sample_.callchain, {next_in_chain_, chain_.end}, frames_);
    if (frames_.size() == first) return;
    next_in_chain_ += frames_.size() - first;
    registers_.Forget(UINT64_MAX);
    place_ = &places_[frames_.back().place];
  }

  void Append(Place& place) {
    place_ = &place;
    frames_.push_back({.address = registers_[arch_.pc] & arch_.code_address_mask,
                       .module = place.module,
                       .file_offset = place.file_offset,
                       .place = place.number,
                       .method = method_,
                       .is_return_address = place.point.is_return_address,
                       .after_gap = gap_});
  }

  [[gnu::cold]] void BeginReport() {
    steps_->push_back({.frame = frames_.size() - 1, .registers = registers_});
  }

  [[gnu::cold]] void EndReport(std::optional<Stop> stop) {
    WalkStep& step = steps_->back();
    step.rule = rule_;
    step.links = std::exchange(links_, nullptr);
    step.reads = std::exchange(reads_, {});
    if (!stop) step.caller = registers_;
  }

  bool ChainIsFull() const {
    const size_t limit =
        sample_.event->max_stack != 0 ? sample_.event->max_stack : perf::kDefaultMaxStack;
    return sample_.callchain.size() > limit;
  }

  // Moves the registers to the caller's frame.
  std::optional<Stop> Step() {
    gap_ = false;
    interrupted_ = false;
    if (uses_chain_) return FollowLinks(Stop::kNoRule);

    const Rule& given = check_tables_ ? places_.CheckedRuleOf(*place_) : places_.RuleOf(*place_);
    const Rule& rule = given.candidates == nullptr
                           ? given
                           : ChooseCandidate(given, places_, space_, arch_, dump_, registers_);
    rule_ = &rule;
    const std::optional<Stop> stop =
        rule.stop ? rule.stop : ApplyRule(rule, arch_, dump_, registers_);
    if (rule.may_be_overwritten &&
        (stop || !PlaceCache::IsCalledFrom(
                     *place_, places_.Find(space_, arch_, registers_[arch_.pc], true))))
      return Stop::kSwitchingStacks;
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

  std::optional<Stop> FollowLinks(Stop otherwise) {
    const FrameLinks& links = places_.LinksOf(*place_);
    links_ = &links;
    if (links.is_outermost) return Stop::kOutermost;
    // With its own record, a function's caller is the next link of the chain, and LR would double
    // it.
    const bool is_next_link = links.frame_pointer == FrameLinks::kOwnRecord &&
                              !chain_skips_record_ && !links.has_leaf_record;
    if (links.return_address_in_lr && !is_next_link &&
        places_.methods().Has(Method::kLinkRegister) && registers_.Has(arch_.lr)) {
      TakeLinkRegister(links);
      return std::nullopt;
    }
    if (!places_.methods().Has(Method::kFramePointer)) return otherwise;
    if (links.frame_pointer == FrameLinks::kOtherUse || links.has_leaf_record ||
        lost_frame_pointer_)
      return uses_chain_ ? Stop::kNoFramePointer : otherwise;
    // A dump lets the user come back with the right files, so there a doubtful link is taken only
    // for generated code, which will never have any.
    if (links.frame_pointer == FrameLinks::kUnknown && !place_->is_trampoline) {
      const bool is_generated = place_->module != nullptr && !place_->module->names_file();
      const bool plausible = uses_chain_ ? arch_.frame_record.is_standard || place_->code == nullptr
                                         : arch_.frame_record.is_standard && is_generated;
      if (!plausible) return uses_chain_ ? Stop::kNoFramePointer : otherwise;
    }
    gap_ = !is_next_link;
    chain_skips_record_ = false;
    method_ = Method::kFramePointer;
    // That record holds LR as the signal found it, which need not be a live return address.
    if (place_->is_trampoline && arch_.signal_frame_has_record) {
      if (const std::optional<Stop> stop = TakeFrameRecord(links)) return stop;
    }
    return TakeFrameRecord(links);
  }

  void TakeLinkRegister(const FrameLinks& links) {
    method_ = Method::kLinkRegister;
    const uint64_t return_address = registers_[arch_.lr];
    const bool has_record = links.frame_pointer == FrameLinks::kOwnRecord;
    lost_frame_pointer_ =
        uses_chain_ && !has_record && links.frame_pointer != FrameLinks::kInherited;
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

  std::optional<Stop> TakeFrameRecord(const FrameLinks& links) {
    if (uses_chain_) {
      if (next_in_chain_ >= chain_.end)
        return ChainIsFull() ? Stop::kDepthLimit : Stop::kEndOfChain;
      registers_.Forget(UINT64_MAX);
      registers_.Set(arch_.pc, sample_.callchain[next_in_chain_++]);
      return std::nullopt;
    }

    if (!registers_.Has(arch_.fp)) return Stop::kMissingRegister;
    const uint64_t fp = registers_[arch_.fp];
    if (fp <= last_record_ ||
        (registers_.Has(arch_.sp) && fp < registers_[arch_.sp] - arch_.frame_record.next))
      return Stop::kNoFramePointer;
    uint64_t next = 0;
    uint64_t return_address = 0;
    if (!dump_.ReadWord(fp + arch_.frame_record.next, next) ||
        !dump_.ReadWord(fp + arch_.frame_record.return_address, return_address)) {
      return Stop::kEndOfDump;
    }
    last_record_ = fp;
    registers_.Forget(UINT64_MAX);
    registers_.Set(arch_.fp, next);
    registers_.Set(arch_.pc, return_address);
    if (!gap_ && links.cfa_from_fp) {
      registers_.Set(arch_.sp, fp + *links.cfa_from_fp);
    } else if (gap_ && !arch_.has_lr()) {
      // Where a call pushes the return address, the record tops its frame.
      registers_.Set(arch_.sp, fp + arch_.frame_record.return_address + arch_.word_size);
    }
    return std::nullopt;
  }

  // The record that gave `caller` belongs to a function that the walk has not seen, if it is a
  // record at all. The call before the return address names that function. Returns false if it is
  // one that makes no record, since the link is then a stale word.
  bool BridgeGap(Place& caller) {
    const std::optional<ModuleCode::Callee> callee = PlaceCache::CalleeOf(caller);
    const bool makes_record = callee && callee->analysis->makes_frame_record();
    // Where most code makes no record, a link that cannot be checked is likelier stale than not.
    if (!callee || callee->analysis->has_tail_call())
      return makes_record || arch_.frame_record.is_standard || caller.code == nullptr;
    if (!makes_record) return false;
    if (places_.methods().Has(Method::kInferred) && place_->module == caller.module)
      Infer(*callee, caller);
    return true;
  }

  // With no tail call, only the callee can own the record. That it calls the function below is
  // the evidence that the record is live.
  void Infer(const ModuleCode::Callee& callee, const Place& caller) {
    const SymbolTable& symbols = caller.module->symbols();
    const FunctionSymbol* below = symbols.Find(place_->point.instruction());
    const FunctionSymbol* skipped = symbols.Find(callee.entry);
    if (places_.LinksOf(*place_).frame_pointer == FrameLinks::kUnknown || below == nullptr ||
        skipped == nullptr || callee.analysis->may_have_cold_part() ||
        !callee.analysis->Calls(below->start)) {
      return;
    }
    const uint64_t distance = callee.entry - caller.point.at.address;
    frames_.push_back({.address = (registers_[arch_.pc] & arch_.code_address_mask) + distance,
                       .module = caller.module,
                       .file_offset = caller.file_offset + distance,
                       .method = Method::kInferred,
                       .after_gap = true});
    gap_ = false;
  }

  PlaceCache& places_;
  UsualSteps& usual_;
  const AddressSpace& space_;
  const Architecture& arch_;
  const perf::Sample& sample_;
  Registers registers_;
  std::vector<Frame>& frames_;
  std::vector<WalkStep>* const steps_;
  std::vector<StackRead> reads_;
  const StackDump dump_;
  const bool uses_chain_;
  const ChainPart chain_;

  bool check_tables_ = false;
  Place* place_ = nullptr;
  size_t next_in_chain_;
  bool chain_skips_record_;  // It has no link for the record that the frame pointer is at.
  uint64_t last_record_ = 0;
  bool lost_frame_pointer_ = false;
  // Of the last step.
  const Rule* rule_ = nullptr;
  const FrameLinks* links_ = nullptr;
  Method method_ = Method::kSample;
  bool gap_ = false;
  bool interrupted_ = false;
};

}  // namespace

Stop WalkUserStack(PlaceCache& places, UsualSteps& usual, const Task& task,
                   const perf::Sample& sample, ChainPart chain, const Registers& registers,
                   std::vector<Frame>& frames, std::vector<WalkStep>* steps) {
  const size_t first = frames.size();
  const Stop stop = Walk(places, usual, task, sample, chain, registers, frames, steps)
                        .Run(/*check_tables=*/false);
  // A dump often ends before the stack does, but seldom before the innermost frame.
  const bool went_astray = stop == Stop::kBadReturnAddress || stop == Stop::kUnmapped ||
                           stop == Stop::kNoProgress || stop == Stop::kBadTable ||
                           (stop == Stop::kEndOfDump && frames.size() <= first + 2);
  if (!went_astray || sample.stack.empty()) return stop;
  frames.resize(first);
  if (steps != nullptr) steps->clear();
  return Walk(places, usual, task, sample, chain, registers, frames, steps)
      .Run(/*check_tables=*/true);
}

}  // namespace truestack
