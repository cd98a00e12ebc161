// The flags of `truestack script`.
#include "tools/cli/commands.h"
#include "tools/cli/engine_flags.h"
#include "tools/libraries/status_macros.h"
#include "unwind/output/script.h"

namespace truestack::cli {
namespace {

class ScriptCommand final : public Command {
 public:
  Help help() const override {
    return {"script", "Unwind and symbolize the samples of a perf.data",
            "truestack script -i perf.data --symfs board/ --format jsonl"};
  }

  std::vector<Flag> Flags() override {
    return engine_.After(
        {{"-i,--input", "FILE", "The recording (default: perf.data)", &options_.input},
         {"--format", "NAME", "jsonl", &format_}});
  }

  absl::StatusOr<ExitCode> Run() override {
    if (format_ != "jsonl")
      return absl::InvalidArgumentError("--format " + format_ + ": expected jsonl");
    ASSIGN_OR_RETURN(options_.search, engine_.Search());
    ASSIGN_OR_RETURN(options_.methods, engine_.Methods());
    RETURN_IF_ERROR(RunScript(options_, stdout, PrintWarning));
    return kSuccess;
  }

 private:
  ScriptOptions options_;
  std::string format_;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> MakeScriptCommand() { return std::make_unique<ScriptCommand>(); }

}  // namespace truestack::cli
