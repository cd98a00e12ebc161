// The flags of `truestack fetch-peers`.
#include "golden/check/peers/debian_builds.h"
#include "tools/cli/commands.h"
#include "unwind/io/status_macros.h"

namespace truestack::cli {
namespace {

class FetchPeersCommand final : public Command {
 public:
  Help help() const override {
    return {"fetch-peers", "Unpack other architectures' libunwind and perf into ~/.cache/truestack",
            "truestack fetch-peers aarch64"};
  }

  std::vector<Flag> Flags() override {
    return {{"arch", "ARCH", "The architectures (default: all)", &archs_}};
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(const std::string lines, FetchPeers(archs_));
    RETURN_IF_ERROR(Print(lines));
    return kSuccess;
  }

 private:
  std::vector<std::string> archs_;
};

}  // namespace

std::unique_ptr<Command> MakeFetchPeersCommand() { return std::make_unique<FetchPeersCommand>(); }

}  // namespace truestack::cli
