// The flags of `truestack demo`.
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "generators/recorder/find_qemu.h"
#include "golden/check/report/scorecard.h"
#include "tools/cli/commands.h"
#include "tools/cli/unwinder_flags.h"
#include "tools/demo/demo.h"
#include "unwind/io/status_macros.h"

namespace truestack::cli {
namespace {

void ShowProgress(size_t done, size_t total) {
  if (isatty(STDERR_FILENO) == 0) return;
  std::fprintf(stderr, done < total ? "\rchecked %zu of %zu programs" : "\r\x1b[K", done, total);
}

// Once, though it usually holds for every architecture.
void AnnounceStub() {
  for (const Architecture* arch : Architectures()) {
    const absl::StatusOr<Qemu> qemu = FindQemu(*arch);
    if (qemu.ok() && qemu->notice) return PrintMessage(*qemu->notice);
  }
}

class DemoCommand final : public Command {
 public:
  Help help() const override {
    return {"demo", "Check the built-in fixtures on every architecture and print the scorecard",
            "truestack demo"};
  }

  std::vector<Flag> Flags() override {
    return unwinders_.After(
        {{"--call-graph", "dwarf|fp", "Only this capture (default: both)", &options_.call_graph}});
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(options_.unwinders, unwinders_.Unwinders());
    AnnounceStub();
    ASSIGN_OR_RETURN(const auto results, RunDemo(options_, ShowProgress, PrintWarning));
    RETURN_IF_ERROR(Print(FormatScorecard(results)));
    // Some architectures have no build of some peers.
    for (const Entrant& entrant : options_.unwinders) {
      const auto is_graded = [&](const UnwinderResult& result) {
        return result.name == entrant.name && result.has_score();
      };
      if (std::ranges::none_of(results, is_graded))
        return absl::NotFoundError(entrant.name + " is not installed for any architecture");
    }
    return std::ranges::any_of(results, &UnwinderResult::fails_check) ? kCheckFailed : kSuccess;
  }

 private:
  DemoOptions options_;
  UnwinderFlags unwinders_;
};

}  // namespace

std::unique_ptr<Command> MakeDemoCommand() { return std::make_unique<DemoCommand>(); }

}  // namespace truestack::cli
