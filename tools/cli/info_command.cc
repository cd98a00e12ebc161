// The flags of `truestack info`.
#include <csignal>

#include "tools/cli/commands.h"
#include "tools/cli/file_flags.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/info.h"

namespace truestack::cli {
namespace {

class InfoCommand final : public Command {
 public:
  Help help() const override {
    return {"info", "Show what a perf.data holds, and which of its binaries are found",
            "truestack info -i perf.data --symfs board/"};
  }

  std::vector<Flag> Flags() override {
    return kernel_.After(search_.After({
        InputFlag(options_.input),
        {"--json", "", "Print JSON", &json_},
    }));
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(options_.kernel, kernel_.Files());
    RETURN_IF_ERROR(search_.Open(options_.input, options_.search, &options_.kernel));
    options_.progress = stderr;
    std::signal(SIGPIPE, SIG_IGN);  // So that `info | head` succeeds.
    RETURN_IF_ERROR(
        RunInfo(options_, json_ ? InfoFormat::kJson : InfoFormat::kText, stdout, PrintWarning));
    return kSuccess;
  }

 private:
  InventoryOptions options_;
  bool json_ = false;
  SearchFlags search_;
  KernelFlags kernel_;
};

}  // namespace

std::unique_ptr<Command> MakeInfoCommand() { return std::make_unique<InfoCommand>(); }

}  // namespace truestack::cli
