// The flags of `truestack record`.
#include <fmt/format.h>

#include "generators/recorder/record_to_files.h"
#include "tools/cli/commands.h"
#include "tools/cli/guest_flags.h"
#include "unwind/io/status_macros.h"

namespace truestack::cli {
namespace {

class RecordCommand final : public Command {
 public:
  Help help() const override {
    return {"record",
            "Run a program under QEMU, and write a perf.data with its true stacks beside it",
            "truestack record -o ls.data --call-graph fp -- /bin/ls -l"};
  }

  std::vector<Flag> Flags() override {
    return guest_.After(
        {{"-o,--output", "FILE",
          "Write FILE and FILE.truth, and keep earlier ones as FILE.old (default: perf.data)",
          &output_}});
  }

  absl::StatusOr<ExitCode> Run() override {
    if (output_ == "-" || output_.empty())
      return absl::InvalidArgumentError("-o: name a file, for the truth goes beside it");
    ASSIGN_OR_RETURN(const RecorderOptions options, guest_.Options());
    ASSIGN_OR_RETURN(const RecordedFiles files, RecordToFiles(options, output_));
    for (const std::string& warning : files.run.warnings) PrintWarning(warning);
    if (!files.run.repeatable)
      PrintWarning(
          "the kernel refused a PID namespace, so the guest's thread ID will differ between "
          "recordings");
    if (!files.truth_path)
      PrintWarning(output_ + ": there is no place beside it, so the truth is not kept");
    PrintMessage(fmt::format("wrote {} samples of {} instructions to {} ({:.1f} MB){}",
                             files.samples, files.run.summary.instructions, output_,
                             static_cast<double>(files.bytes) / 1e6,
                             files.truth_path ? " and " + *files.truth_path : ""));
    if (files.run.summary.end.failed()) return kCheckFailed;
    return kSuccess;
  }

 private:
  std::string output_ = "perf.data";
  GuestFlags guest_;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() { return std::make_unique<RecordCommand>(); }

}  // namespace truestack::cli
