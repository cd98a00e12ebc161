// The flags of the commands that check and complete what is installed.
#include "golden/check/peers/debian_builds.h"
#include "tools/cli/command.h"
#include "tools/doctor/doctor.h"
#include "unwind/io/status_macros.h"

namespace truestack::cli {
namespace {

class DoctorCommand final : public Command {
 public:
  Help help() const override {
    return {"doctor", "Try each architecture's compiler, sysroot, QEMU and peers",
            "truestack doctor armv7 aarch64"};
  }

  std::vector<Flag> Flags() override {
    return {{"--json", "", "Print JSON", &json_},
            {"arch", "ARCH", "The architectures (default: all)", &names_}};
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(const auto archs, ArchitecturesNamed(names_));
    std::vector<Checkup> checkups;
    bool has_trouble = false;
    for (const Architecture* arch : archs) {
      ASSIGN_OR_RETURN(checkups.emplace_back(), Examine(*arch));
      has_trouble |= checkups.back().has_trouble();
      if (!json_) RETURN_IF_ERROR(Print(CheckupText(checkups.back())));
    }
    if (json_) RETURN_IF_ERROR(Print(CheckupJson(checkups)));
    return has_trouble ? kCheckFailed : kSuccess;
  }

 private:
  std::vector<std::string> names_;
  bool json_ = false;
};

class FetchPeersCommand final : public Command {
 public:
  Help help() const override {
    return {"fetch-peers",
            "Unpack the unwinders that truestack does not come with into ~/.cache/truestack",
            "truestack fetch-peers aarch64"};
  }

  std::vector<Flag> Flags() override {
    return {
        {"arch", "ARCH", "The architectures (default: all)", &archs_},
        {"--newest", "", "Fetch those named NAME@newest instead, from Debian unstable", &newest_}};
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(const std::string lines, FetchPeers(archs_, newest_));
    RETURN_IF_ERROR(Print(lines));
    return kSuccess;
  }

 private:
  std::vector<std::string> archs_;
  bool newest_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }
std::unique_ptr<Command> MakeFetchPeersCommand() { return std::make_unique<FetchPeersCommand>(); }

}  // namespace truestack::cli
