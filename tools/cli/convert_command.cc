// The flags of `truestack convert`.
#include "golden/check/convert_with_truth.h"
#include "tools/cli/commands.h"
#include "tools/cli/engine_flags.h"
#include "unwind/io/status_macros.h"

namespace truestack::cli {
namespace {

class ConvertCommand final : public Command {
 public:
  Help help() const override {
    return {"convert", "Rewrite a perf.data with finished callchains, for stock perf",
            "truestack convert -i perf.data --symfs board/ -o small.data"};
  }

  std::vector<Flag> Flags() override {
    return engine_.After({
        InputFlag(options_.input),
        {"-o,--output", "FILE", "The file to write (required)", &output_},
    });
  }

  absl::StatusOr<ExitCode> Run() override {
    if (output_.empty() || output_ == "-")
      return absl::InvalidArgumentError("convert needs -o with the name of a file; see --help");
    ASSIGN_OR_RETURN(options_.methods, engine_.Methods());
    RETURN_IF_ERROR(engine_.Open(options_.input, options_.search));
    options_.progress = stderr;
    ASSIGN_OR_RETURN(const std::string summary, ConvertWithTruth(options_, output_, PrintWarning));
    PrintMessage(summary);
    return kSuccess;
  }

 private:
  ConvertOptions options_;
  std::string output_;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> MakeConvertCommand() { return std::make_unique<ConvertCommand>(); }

}  // namespace truestack::cli
