// The flags of `truestack convert`.
#include "golden/convert/convert_with_truth.h"
#include "tools/cli/commands.h"
#include "tools/cli/engine_flags.h"
#include "tools/libraries/status_macros.h"
#include "unwind/repro/reproducer_input.h"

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
        {"-i,--input", "FILE", "The recording or reproducer, or - for stdin (default: perf.data)",
         &options_.input},
        {"-o,--output", "FILE", "The file to write (required)", &output_},
    });
  }

  absl::StatusOr<ExitCode> Run() override {
    if (output_.empty() || output_ == "-")
      return absl::InvalidArgumentError("convert needs -o with the name of a file; see --help");
    ASSIGN_OR_RETURN(options_.search, engine_.Search());
    ASSIGN_OR_RETURN(options_.methods, engine_.Methods());
    RETURN_IF_ERROR(ExpectOtherFile(options_.input, output_));
    ASSIGN_OR_RETURN(const auto unpacked,
                     UnpackIfReproducer(options_.input, options_.search, nullptr, PrintWarning));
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
