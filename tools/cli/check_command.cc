// The flags of `truestack check`.
#include "golden/check/grade/check.h"
#include "golden/check/report/check_report.h"
#include "tools/cli/commands.h"
#include "tools/cli/engine_flags.h"
#include "tools/cli/guest_flags.h"
#include "tools/cli/report_flags.h"
#include "tools/cli/unwinder_flags.h"
#include "unwind/io/status_macros.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack::cli {
namespace {

class CheckCommand final : public Command {
 public:
  Help help() const override {
    return {"check", "Grade unwinders against the true stacks of a program or a recording",
            "truestack check -- /bin/ls -l"};
  }

  std::vector<Flag> Flags() override {
    return guest_.After(engine_.After(report_.After(unwinders_.After({
        {"-i,--input", "FILE",
         "A recording with its truth beside it, or a reproducer (default: perf.data)", &input_},
    }))));
  }

  absl::StatusOr<ExitCode> Run() override {
    if (input_ && guest_.has_program())
      return absl::InvalidArgumentError("give -i or a program, not both");
    if (input_ && guest_.has_settings())
      return absl::InvalidArgumentError(
          "-i: a recording's capture is fixed; drop the flags for running a program");
    RETURN_IF_ERROR(guest_.Expected({}).status());
    GraderOptions options;
    ASSIGN_OR_RETURN(options.unwinders, unwinders_.Unwinders());
    ASSIGN_OR_RETURN(options.search, engine_.Search());
    ASSIGN_OR_RETURN(options.engine.methods, engine_.Methods());
    ASSIGN_OR_RETURN(const auto report,
                     CheckReport::Start(report_.options(), Subject(), PrintWarning));
    options.observe = [&](const GradedSample& sample) { report->Observe(sample); };
    ASSIGN_OR_RETURN(CheckResult result, Check(options));
    ASSIGN_OR_RETURN(result.guest.expected, guest_.Expected(result.guest.expected));
    if (!result.guest.ending && unpacked_ == nullptr)
      PrintWarning("this truth file is of a version that does not say how the guest ended");
    ASSIGN_OR_RETURN(const CheckReport::Outcome outcome, report->Finish(result));
    RETURN_IF_ERROR(Print(outcome.text));
    ExitCode code = outcome.failed ? kCheckFailed : kSuccess;
    for (const Problem& problem : outcome.problems) {
      if (!problem.makes_unusable()) continue;
      PrintMessage(problem.message);
      code = kUnusable;
    }
    return code;
  }

 private:
  absl::StatusOr<CheckResult> Check(const GraderOptions& options) {
    if (!guest_.has_program() && !guest_.has_settings()) return CheckFile(options);
    ASSIGN_OR_RETURN(RecorderOptions program, guest_.Options());
    program.output = GuestOutput::kToStderr;
    if (!program.guest.seed && (report_.options().baseline || report_.options().write_baseline))
      program.guest.seed = kFixedSeed;
    return CheckProgram(program, options, PrintWarning);
  }

  absl::StatusOr<CheckResult> CheckFile(GraderOptions options) {
    const std::string given = input_.value_or("perf.data");
    std::string path = given;
    ASSIGN_OR_RETURN(unpacked_, UnpackIfReproducer(path, options.search, nullptr, PrintWarning));
    if (unpacked_ != nullptr && !HoldsTruth(*unpacked_))
      return absl::NotFoundError(given + ": the reproducer holds no truth to grade against");
    const auto is_peer = [](const Entrant& entrant) { return entrant.start_peer != nullptr; };
    if (IsBlanked(path) && std::ranges::any_of(options.unwinders, is_peer)) {
      PrintWarning(
          given +
          ": its data words are blanked, so a peer that takes one for an address may "
          "go wrong in another way than on the recording; `repro --whole-dump` keeps them");
    }
    return CheckRecording(path, options, PrintWarning);
  }

  std::vector<std::string> Subject() const {
    return guest_.has_program() ? guest_.command() : std::vector{input_.value_or("perf.data")};
  }

  std::optional<std::string> input_;
  UnwinderFlags unwinders_;
  ReportFlags report_;
  EngineFlags engine_;
  GuestFlags guest_;
  std::unique_ptr<TemporaryDirectory> unpacked_;
};

}  // namespace

std::unique_ptr<Command> MakeCheckCommand() { return std::make_unique<CheckCommand>(); }

}  // namespace truestack::cli
