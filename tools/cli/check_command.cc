// The flags of `truestack check`.
#include "golden/peers/unwinder_list.h"
#include "golden/report/mismatch.h"
#include "golden/report/scorecard.h"
#include "tools/cli/commands.h"
#include "tools/cli/engine_flags.h"
#include "tools/cli/guest_flags.h"
#include "tools/libraries/status_macros.h"

namespace truestack::cli {
namespace {

class CheckCommand final : public Command {
 public:
  Help help() const override {
    return {"check", "Grade the engine against the true stacks of a program or a recording",
            "truestack check -- /bin/ls -l"};
  }

  std::vector<Flag> Flags() override {
    return guest_.After(engine_.After({
        {"-i,--input", "FILE", "A recording with its truth beside it (default: perf.data)",
         &input_},
        {"--unwinder", "LIST", "What to grade: engine", &unwinder_},
        {"--json", "", "Print the score as JSON", &json_},
        {"--show", "N", "Show the first N wrong or silent samples (default: 3)", &show_},
        {"--show-incomplete", "", "Count incomplete samples among those to show",
         &show_incomplete_},
    }));
  }

  absl::StatusOr<ExitCode> Run() override {
    if (input_ && guest_.has_program())
      return absl::InvalidArgumentError("give -i or a program, not both");
    if (input_ && guest_.has_settings())
      return absl::InvalidArgumentError(
          "-i: a recording's capture is fixed; drop the flags for running a program");
    GraderOptions options = {.observe = [this](const GradedSample& sample) { Collect(sample); }};
    ASSIGN_OR_RETURN(options.unwinders, ParseUnwinders(unwinder_));
    ASSIGN_OR_RETURN(options.search, engine_.Search());
    ASSIGN_OR_RETURN(options.engine.methods, engine_.Methods());
    ASSIGN_OR_RETURN(const CheckResult result, Check(options));
    if (result.score.samples.graded() == 0) PrintWarning("there are no samples to grade");
    RETURN_IF_ERROR(Print(json_ ? FormatCheckAsJson(result) : FormatCheck(result) + shown_));
    return result.engine_failed() ? kCheckFailed : kSuccess;
  }

 private:
  absl::StatusOr<CheckResult> Check(const GraderOptions& options) {
    if (!guest_.has_program() && !guest_.has_settings())
      return CheckRecording(input_.value_or("perf.data"), options, PrintWarning);
    ASSIGN_OR_RETURN(RecorderOptions program, guest_.Options());
    program.output = GuestOutput::kToStderr;
    return CheckProgram(program, options, PrintWarning);
  }

  void Collect(const GradedSample& sample) {
    const bool incomplete = sample.verdict == Verdict::kCut || sample.verdict == Verdict::kGap;
    if (show_ == 0 || !(IsFailure(sample.verdict) || (incomplete && show_incomplete_))) return;
    --show_;
    shown_ += "\n" + DescribeMismatch(sample);
  }

  std::optional<std::string> input_;
  std::string unwinder_ = "engine";
  bool json_ = false;
  uint64_t show_ = 3;
  bool show_incomplete_ = false;
  EngineFlags engine_;
  GuestFlags guest_;
  std::string shown_;
};

}  // namespace

std::unique_ptr<Command> MakeCheckCommand() { return std::make_unique<CheckCommand>(); }

}  // namespace truestack::cli
