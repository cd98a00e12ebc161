#include "bench/size/trial_unwinder.h"
#include "unwind/engine/walk/finished_chain.h"
#include "unwind/engine/walk/unwinder.h"

namespace truestack {
namespace {

class TrialEngine final : public TrialUnwinder {
 public:
  explicit TrialEngine(EngineOptions options) : engine_(std::move(options)) {}

  bool knows_when_complete() const override { return true; }

  absl::Status Unwind(const perf::Record& /*record*/, const perf::Sample& capture, const Task& task,
                      const TrueStack* /*truth*/, Stack& stack) override {
    engine_.Unwind(task, capture, stack);
    stack.frames.erase(stack.frames.begin(),
                       stack.frames.end() - std::ssize(UserFrames(capture, stack)));
    return absl::OkStatus();
  }

 private:
  Unwinder engine_;
};

}  // namespace

std::unique_ptr<TrialUnwinder> MakeTrialEngine(const Entrant& entrant, MethodSet methods) {
  EngineOptions options = {.methods = methods};
  if (entrant.adjust_engine) entrant.adjust_engine(options);
  return std::make_unique<TrialEngine>(std::move(options));
}

}  // namespace truestack
