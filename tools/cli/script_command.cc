// The flags of `truestack script`.
#include <csignal>

#include "tools/cli/commands.h"
#include "tools/cli/engine_flags.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/script.h"

namespace truestack::cli {
namespace {

class ScriptCommand final : public Command {
 public:
  Help help() const override {
    return {"script", "Unwind and symbolize the samples of a perf.data",
            "truestack script -i perf.data --symfs board/ --format folded"};
  }

  std::vector<Flag> Flags() override {
    return kernel_.After(engine_.After({
        InputFlag(options_.input),
        {"--format", "NAME", "perf (default), folded or jsonl", &format_},
        {"-F,--fields", "LIST",
         "Some of comm,pid,tid,cpu,time,period,event,ip,sym,symoff,dso,srcline; or +FIELD,-FIELD",
         &fields_},
        {"--ns", "", "Print times in nanoseconds", &options_.text.nanoseconds},
        {"--pid", "LIST", "Only these processes", &filter_.pids},
        {"--tid", "LIST", "Only these threads", &filter_.tids},
        {"-c,--comm,--comms", "LIST", "Only threads with these names", &filter_.comms},
        {"--max-stack", "N", "Keep only the innermost N frames", &options_.max_stack},
        {"--no-inline", "", "Leave out inlined functions, which is faster", &options_.no_inline},
        {"-j,--threads", "N", "Unwind on N threads (default: one for each CPU, up to 4)",
         &options_.threads},
    }));
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(options_.format, ParseScriptFormat(format_));
    if (fields_) {
      ASSIGN_OR_RETURN(options_.text.fields, FieldChoice::Parse(*fields_));
    }
    ASSIGN_OR_RETURN(options_.filter, SampleFilter::Parse(filter_));
    ASSIGN_OR_RETURN(options_.methods, engine_.Methods());
    ASSIGN_OR_RETURN(options_.kernel, kernel_.Files());
    RETURN_IF_ERROR(engine_.Open(options_.input, options_.search, &options_.kernel));
    options_.progress = stderr;
    std::signal(SIGPIPE, SIG_IGN);  // So that `script | head` succeeds.
    RETURN_IF_ERROR(RunScript(options_, stdout, PrintWarning));
    return kSuccess;
  }

 private:
  ScriptOptions options_;
  std::string format_ = "perf";
  std::optional<std::string> fields_;
  SampleFilter::Lists filter_;
  EngineFlags engine_;
  KernelFlags kernel_;
};

}  // namespace

std::unique_ptr<Command> MakeScriptCommand() { return std::make_unique<ScriptCommand>(); }

}  // namespace truestack::cli
