#include "unwind/explain/cause.h"

#include <algorithm>
#include <array>

#include "unwind/explain/dump_need.h"
#include "unwind/explain/rule_text.h"

namespace truestack {
namespace {

constexpr std::array kCauseNames = {
    "short-dump",     "unreadable-stack", "other-stack",    "below-sp",
    "no-call-graph",  "missing-register", "lost-register",  "missing-file",
    "wrong-file",     "unverified-file",  "no-table",       "bad-table",
    "generated-code", "no-frame-pointer", "skipped-caller", "depth-limit",
    "unmapped",       "switching-stacks", "no-user-state",  "unknown-architecture",
    "converted"};
static_assert(kCauseNames.size() == static_cast<size_t>(Cause::kConverted) + 1);

// x86_64's. Code for the other architectures keeps nothing below SP.
constexpr uint64_t kRedZone = 128;

bool AsksForDump(const perf::Event& event) {
  return event.has_dump() && event.user_stack_size != 0;
}

bool AsksForChain(const perf::Event& event) {
  return (event.sample_fields & perf::kSampleCallchain) != 0 &&
         (event.flags & perf::kFlagExcludeUserCallchain) == 0;
}

class Diagnostician {
 public:
  Diagnostician(const UnwoundSample& sample, std::span<const WalkStep> steps)
      : sample_(sample),
        event_(*sample.sample.event),
        frames_(sample.stack.frames),
        steps_(steps),
        frame_(frames_.size() - 1) {}

  Diagnosis Run() {
    const Stop stop = sample_.stack.stop;
    if (sample_.sample.converted != 0) return Of(Cause::kConverted);
    if (stop == Stop::kOutermost) return OfInnermostGap();
    if (!AsksForDump(event_) && !AsksForChain(event_)) return Of(Cause::kNoCallGraph);
    if (stop == Stop::kNoUserState) return Of(Cause::kNoUserState);
    if (stop == Stop::kUnknownArchitecture) return Of(Cause::kUnknownArchitecture);
    if (stop == Stop::kDepthLimit) return Of(Cause::kDepthLimit);
    if (stop == Stop::kSwitchingStacks) return Of(Cause::kSwitchingStacks);
    if (module() == nullptr) return Of(Cause::kUnmapped);
    // The new thread is told from its parent by the result of clone.
    if (steps_.empty() ||
        (steps_[0].rule != nullptr && steps_[0].rule->evidence.Has(Evidence::kNewThread)))
      return OfRegister(Cause::kMissingRegister, arch().syscall_result);
    if (const std::optional<Diagnosis> of_file = OfAbsentFile()) return *of_file;
    if (stop == Stop::kEndOfDump) return OfUnreadWord(steps_.back());
    if (stop == Stop::kMissingRegister) return OfAbsentRegister();
    return OfCode();
  }

  Diagnosis OfGapBefore(size_t index) {
    frame_ = index - 1;
    if (sample_.sample.converted != 0) return Of(Cause::kConverted);
    if (sample_.task.arch == nullptr) return Of(Cause::kUnknownArchitecture);
    if (const std::optional<Diagnosis> of_file = OfAbsentFile()) return *of_file;
    if (module() == nullptr) return Of(Cause::kUnmapped);
    if (!module()->names_file()) return OfModule(Cause::kGeneratedCode);
    const bool lacks_lr = !steps_.empty() && steps_[0].frame == frame_ &&
                          steps_[0].links != nullptr && steps_[0].links->return_address_in_lr &&
                          !steps_[0].registers.Has(arch().lr);
    return lacks_lr ? OfRegister(Cause::kMissingRegister, arch().lr)
                    : OfModule(Cause::kSkippedCaller);
  }

 private:
  const Architecture& arch() const { return *sample_.task.arch; }
  const Module* module() const { return frames_[frame_].module; }

  Diagnosis Of(Cause cause) const { return {cause, frame_}; }
  Diagnosis OfModule(Cause cause) const { return {cause, frame_, module()}; }
  Diagnosis OfRegister(Cause cause, int reg) const {
    return {cause, frame_, nullptr, RegisterName(reg, arch())};
  }

  std::optional<Diagnosis> OfAbsentFile() const {
    if (module() == nullptr || !module()->names_file() || module()->file() != nullptr)
      return std::nullopt;
    return OfModule(module()->found().status == FoundFile::kRefused ? Cause::kWrongFile
                                                                    : Cause::kMissingFile);
  }

  Diagnosis OfInnermostGap() {
    const auto after = std::find_if(frames_.begin() + 1, frames_.end(), [](const Frame& frame) {
      return frame.after_gap || !frame.has_address();
    });
    return OfGapBefore(after - frames_.begin());
  }

  Diagnosis OfUnreadWord(const WalkStep& step) const {
    const Registers& sampled = steps_.front().registers;
    if (!sampled.Has(arch().sp)) return OfRegister(Cause::kMissingRegister, arch().sp);
    const auto read = std::find_if(step.reads.rbegin(), step.reads.rend(),
                                   [](const StackRead& each) { return !each.value; });
    if (read == step.reads.rend()) return OfCode();
    const uint64_t sp = sampled[arch().sp];
    if (sp - read->address <= kRedZone && read->address != sp) return OfModule(Cause::kBelowSp);
    const bool after_signal = std::any_of(steps_.begin(), steps_.end(), [](const WalkStep& each) {
      return each.rule != nullptr && each.rule->is_signal_frame && each.caller;
    });
    if (after_signal && read->address - sp > kLargestDump) return Of(Cause::kOtherStack);
    if (read->address < sp) return OfCode();
    if (!IsDumpFull(sample_.record)) return Of(Cause::kUnreadableStack);
    return {.cause = Cause::kShortDump,
            .frame = frame_,
            .wanted_end = read->address + arch().word_size};
  }

  int AbsentRegister(const WalkStep& step) const {
    const Rule* rule = step.rule;
    if (rule != nullptr && !rule->stop) {
      if (!rule->cfa_is_expression && !step.registers.Has(rule->cfa_register))
        return rule->cfa_register;
      const Location& place = rule->return_address;
      if (place.kind == Location::kInRegister && !step.registers.Has(place.operand))
        return place.operand;
    }
    return step.registers.Has(arch().sp) ? arch().fp : arch().sp;
  }

  Diagnosis OfAbsentRegister() const {
    const int reg = AbsentRegister(steps_.back());
    const auto loser = std::find_if(steps_.rbegin(), steps_.rend(),
                                    [&](const WalkStep& step) { return step.registers.Has(reg); });
    if (loser == steps_.rend()) return OfRegister(Cause::kMissingRegister, reg);
    const bool lacked_its_slot = std::any_of(loser->reads.begin(), loser->reads.end(),
                                             [](const StackRead& read) { return !read.value; });
    return lacked_its_slot ? OfUnreadWord(*loser) : OfRegister(Cause::kLostRegister, reg);
  }

  // The last step had all that it asked of the capture, and gave no caller or a false one.
  Diagnosis OfCode() const {
    if (!module()->names_file()) return OfModule(Cause::kGeneratedCode);
    const Rule* rule = steps_.back().rule;
    if (rule == nullptr) return OfModule(Cause::kNoFramePointer);
    if (module()->found().status == FoundFile::kUnverified) return OfModule(Cause::kUnverifiedFile);
    const bool has_table =
        rule->stop ? rule->stop == Stop::kBadTable : rule->method != Method::kCode;
    return OfModule(has_table ? Cause::kBadTable : Cause::kNoTable);
  }

  const UnwoundSample& sample_;
  const perf::Event& event_;
  const std::vector<Frame>& frames_;
  std::span<const WalkStep> steps_;
  size_t frame_;
};

}  // namespace

std::string_view NameOf(Cause cause) { return kCauseNames[static_cast<size_t>(cause)]; }

std::optional<Diagnosis> Diagnose(const UnwoundSample& sample, std::span<const WalkStep> steps) {
  if (sample.stack.complete()) return std::nullopt;
  return Diagnostician(sample, steps).Run();
}

Diagnosis DiagnoseGap(const UnwoundSample& sample, std::span<const WalkStep> steps, size_t index) {
  return Diagnostician(sample, steps).OfGapBefore(index);
}

}  // namespace truestack
