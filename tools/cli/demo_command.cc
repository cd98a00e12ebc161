// The flags of `truestack demo`.
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "golden/demo/demo.h"
#include "golden/report/scorecard.h"
#include "tools/cli/commands.h"
#include "tools/libraries/status_macros.h"

namespace truestack::cli {
namespace {

void ShowProgress(size_t done, size_t total) {
  if (isatty(STDERR_FILENO) == 0) return;
  std::fprintf(stderr, done < total ? "\rchecked %zu of %zu programs" : "\r\x1b[K", done, total);
}

class DemoCommand final : public Command {
 public:
  Help help() const override {
    return {"demo", "Check the built-in fixtures on every architecture and print the scorecard",
            "truestack demo"};
  }

  std::vector<Flag> Flags() override { return {}; }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(const std::vector<Score> scores, RunDemo(ShowProgress, PrintWarning));
    RETURN_IF_ERROR(Print(FormatScorecard(scores)));
    const bool failed = std::any_of(scores.begin(), scores.end(),
                                    [](const Score& score) { return score.samples.failed(); });
    return failed ? kCheckFailed : kSuccess;
  }
};

}  // namespace

std::unique_ptr<Command> MakeDemoCommand() { return std::make_unique<DemoCommand>(); }

}  // namespace truestack::cli
