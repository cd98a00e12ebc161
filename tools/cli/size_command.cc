// The flags of `truestack size`.
#include "bench/size/measure.h"
#include "bench/size/size_output.h"
#include "tools/cli/commands.h"
#include "tools/cli/engine_flags.h"
#include "tools/cli/unwinder_flags.h"
#include "unwind/io/status_macros.h"

namespace truestack::cli {
namespace {

class SizeCommand final : public Command {
 public:
  Help help() const override {
    return {"size", "Give the bytes and accuracy of other register masks and dump sizes",
            "truestack size -i perf.data --symfs board/ --user-regs=x29,lr --dump-size 3000,6000"};
  }

  std::vector<Flag> Flags() override {
    return engine_.After(unwinder_.After({
        InputFlag(options_.input),
        {"--user-regs", "LIST", "One more mask, by perf's register names; may be repeated",
         &options_.masks},
        {"--dump-size", "LIST", "More sizes of stack dump, in bytes", &options_.dump_sizes},
        {"--json", "", "Print JSON", &json_},
    }));
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(const std::vector<Entrant> unwinders, unwinder_.Unwinders());
    if (unwinders.size() != 1)
      return absl::InvalidArgumentError("--unwinder: size takes one unwinder at a time");
    options_.unwinder = unwinders.front();
    ASSIGN_OR_RETURN(options_.methods, engine_.Methods());
    RETURN_IF_ERROR(engine_.Open(options_.input, options_.search));
    options_.progress = stderr;
    ASSIGN_OR_RETURN(const SizeReport report, MeasureSizes(options_, PrintWarning));
    RETURN_IF_ERROR(Print(json_ ? SizeJson(report) : SizeText(report)));
    return kSuccess;
  }

 private:
  SizeOptions options_;
  UnwinderFlags unwinder_{"NAME", "One of "};
  bool json_ = false;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> MakeSizeCommand() { return std::make_unique<SizeCommand>(); }

}  // namespace truestack::cli
