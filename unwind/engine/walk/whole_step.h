// One step of a walk with every register, and by any method: a rule over the stack's bytes, LR, a
// frame record, or the next link of the kernel's chain.
#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "unwind/engine/walk/usual_step.h"
#include "unwind/engine/walk/walk_step.h"

namespace truestack {

// Why a walk is made again, with each table checked against its function.
enum class Doubt : uint8_t { kNone, kEarlyEndOfDump, kWentAstray };

class WholeStep {
 public:
  // `registers` holds at least the PC. Each step is described in `steps`, if that is not null.
  WholeStep(RecentCallers& recent, const Task& task, const perf::Sample& sample, ChainPart chain,
            const Registers& registers, Doubt doubt, std::vector<Frame>& frames,
            std::vector<WalkStep>* steps);

  std::optional<Stop> Begin();

  std::optional<Stop> Take() {
    // Most links of a chain need no more than this.
    if (has_own_record_ && next_in_chain_ < chain_.end) {
      if (const auto* caller = recent_.Find(task_, sample_.callchain[next_in_chain_], context_)) {
        ++next_in_chain_;
        frames_.emplace_back(caller->frame).method = Method::kFramePointer;
        has_own_record_ = caller->step.has_own_record;
        place_ = nullptr;
        return std::nullopt;
      }
    }
    return TakeAndCheck();
  }

 private:
  std::optional<Stop> TakeAndCheck();
  void Append(Place& place);
  bool ChainIsFull() const { return chain_against_limit_ == 0; }
  bool ChainMayLoop() const { return chain_against_limit_ >= 0; }
  bool ClosesLoop(Place& caller) const;

  // These move the registers to the caller's frame.
  std::optional<Stop> FollowRule();
  std::optional<Stop> FollowLinks(Stop otherwise);
  bool HasWordAtSp() const;
  std::optional<Stop> ReturnFromNull();
  void TakeLinkRegister(const FrameLinks& links);
  std::optional<Stop> TakeFrameRecord(const FrameLinks& links, const FrameRecordLayout& layout);
  std::optional<Stop> FollowUncheckedLink(Stop otherwise);

  // The same, where frames have a back chain. They are in back_chain.cc.
  std::optional<Stop> FollowBackChain(const FrameLinks& links, Stop otherwise);
  bool CanTrustNextLink();
  std::optional<Stop> TakeBackLink();
  std::optional<Stop> CrossSignal();
  void ReadLrFromChain();
  bool IsAtSignal() const;
  bool EndsBackChain() const;

  // Where a program starts. They are in start_up.cc.
  std::optional<Stop> ReturnFromMain(const Rule& rule);
  bool IsAtInitialStack() const;

  bool ChecksTable();
  const Rule& ChooseCandidate(const Rule& ambiguous);
  const Rule& ChooseByCondition(const Rule& ambiguous) const;
  Place& CallerAt(const Registers& caller) {
    return places_.Find(task_.user, arch_, caller[arch_.pc], true);
  }
  bool MayReturnTo(const Registers& caller) { return CallerAt(caller).may_be_return_address; }
  bool BridgeGap(Place& caller);
  bool CallsFunctionAt(const ModuleCode::Callee& function, uint64_t start) const;
  void Infer(const ModuleCode::Callee& callee, const Place& caller);

  void BeginReport();
  void Report(const Rule& rule);
  void Report(const FrameLinks& links);
  void EndReport(std::optional<Stop> stop);
  void Note(EvidenceSet used) {
    if (steps_ != nullptr) steps_->back().evidence.Add(used);
  }

  RecentCallers& recent_;
  PlaceCache& places_;
  const Task& task_;
  const Architecture& arch_;
  const perf::Sample& sample_;
  Registers registers_;
  std::vector<Frame>& frames_;
  std::vector<WalkStep>* const steps_;
  std::vector<StackRead> reads_;
  const StackDump dump_;
  const Doubt doubt_;
  const bool uses_chain_;
  const ChainPart chain_;
  const std::strong_ordering chain_against_limit_;
  const uint64_t context_;

  // Of the last frame. Null if that came by a plain link, which leaves the registers behind.
  Place* place_ = nullptr;
  bool has_own_record_ = false;  // Set only where the next link can be taken without more ado.
  size_t next_in_chain_;
  bool chain_skips_record_;  // It has no link for the record that the frame pointer is at.
  uint64_t last_record_ = 0;
  bool lost_frame_pointer_ = false;
  // Of the last step.
  Method method_ = Method::kSample;
  bool gap_ = false;
  bool interrupted_ = false;
};

}  // namespace truestack
