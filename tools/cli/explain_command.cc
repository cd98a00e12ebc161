// The flags of `truestack explain`.
#include <fmt/format.h>

#include "tools/cli/commands.h"
#include "tools/cli/engine_flags.h"
#include "unwind/explain/explain.h"
#include "unwind/explain/explanation_text.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/sample_number.h"

namespace truestack::cli {
namespace {

class ExplainCommand final : public Command {
 public:
  Help help() const override {
    return {"explain", "Say why the stacks of a perf.data are broken, and what to do",
            "truestack explain -i perf.data --symfs board/ --min-complete 90"};
  }

  std::vector<Flag> Flags() override {
    return kernel_.After(engine_.After({
        InputFlag(options_.input),
        {"--sample", "N", "Show this sample step by step, counting from 0", &sample_},
        {"--json", "", "Print JSON", &json_},
        {"--min-complete", "PERCENT", "Exit with 1 if fewer of the stacks are complete",
         &min_complete_},
    }));
  }

  absl::StatusOr<ExitCode> Run() override {
    if (!(min_complete_ >= 0 && min_complete_ <= 100))
      return absl::InvalidArgumentError("--min-complete: expected a percentage from 0 to 100");
    if (sample_) {
      ASSIGN_OR_RETURN(options_.sample, ParseSampleNumber(*sample_));
    }
    ASSIGN_OR_RETURN(options_.methods, engine_.Methods());
    ASSIGN_OR_RETURN(options_.kernel, kernel_.Files());
    RETURN_IF_ERROR(engine_.Open(options_.input, options_.search, &options_.kernel));
    options_.progress = stderr;
    ASSIGN_OR_RETURN(const Explanation explanation, Explain(options_, PrintWarning));
    RETURN_IF_ERROR(Print(json_ ? ExplanationJson(explanation) : ExplanationText(explanation)));
    if (explanation.Percent(explanation.complete) >= min_complete_) return kSuccess;
    PrintMessage(fmt::format("{} of {} stacks are complete, which is under --min-complete {}",
                             explanation.complete, explanation.samples, min_complete_));
    return kCheckFailed;
  }

 private:
  ExplainOptions options_;
  std::optional<std::string> sample_;
  bool json_ = false;
  double min_complete_ = 0;
  EngineFlags engine_;
  KernelFlags kernel_;
};

}  // namespace

std::unique_ptr<Command> MakeExplainCommand() { return std::make_unique<ExplainCommand>(); }

}  // namespace truestack::cli
