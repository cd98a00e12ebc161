// The flags of `truestack size`.
#include "bench/size/measure.h"
#include "bench/size/size_output.h"
#include "golden/peers/unwinder_list.h"
#include "tools/cli/commands.h"
#include "tools/cli/engine_flags.h"
#include "tools/libraries/status_macros.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack::cli {
namespace {

class SizeCommand final : public Command {
 public:
  Help help() const override {
    return {"size", "Give the bytes and accuracy of other register masks and dump sizes",
            "truestack size -i perf.data --symfs board/ --user-regs=x29,lr --dump-size 3000,6000"};
  }

  std::vector<Flag> Flags() override {
    return engine_.After({
        {"-i,--input", "FILE", "The recording or reproducer, or - for stdin (default: perf.data)",
         &options_.input},
        {"--user-regs", "LIST", "One more mask, by perf's register names; may be repeated",
         &options_.masks},
        {"--dump-size", "LIST", "More sizes of stack dump, in bytes", &options_.dump_sizes},
        {"--unwinder", "NAME", "One of " + UnwinderNames() + " (default: engine)", &unwinder_},
        {"--peer-timeout", "SECONDS",
         "A peer that gives no sample for this long has hung (default: 30)", &patience_},
        {"--json", "", "Print JSON", &json_},
    });
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(const std::vector<Entrant> unwinders,
                     ParseUnwinders(unwinder_, std::chrono::duration<double>(patience_)));
    if (unwinders.size() != 1)
      return absl::InvalidArgumentError("--unwinder: size takes one unwinder at a time");
    options_.unwinder = unwinders.front();
    ASSIGN_OR_RETURN(options_.search, engine_.Search());
    ASSIGN_OR_RETURN(options_.methods, engine_.Methods());
    ASSIGN_OR_RETURN(const auto unpacked,
                     UnpackIfReproducer(options_.input, options_.search, nullptr, PrintWarning));
    options_.progress = stderr;
    ASSIGN_OR_RETURN(const SizeReport report, MeasureSizes(options_, PrintWarning));
    RETURN_IF_ERROR(Print(json_ ? SizeJson(report) : SizeText(report)));
    return kSuccess;
  }

 private:
  SizeOptions options_;
  std::string unwinder_ = "engine";
  double patience_ = 30;
  bool json_ = false;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> MakeSizeCommand() { return std::make_unique<SizeCommand>(); }

}  // namespace truestack::cli
