// The flags of `truestack doctor`.
#include <algorithm>

#include "golden/check/peers/debian_builds.h"
#include "tools/cli/commands.h"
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
      has_trouble |= std::ranges::any_of(checkups.back().trials, &Trial::is_trouble);
      if (!json_) RETURN_IF_ERROR(Print(CheckupText(checkups.back())));
    }
    if (json_) RETURN_IF_ERROR(Print(CheckupJson(checkups)));
    return has_trouble ? kCheckFailed : kSuccess;
  }

 private:
  std::vector<std::string> names_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

}  // namespace truestack::cli
