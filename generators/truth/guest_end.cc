#include "generators/truth/guest_end.h"

#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace truestack {
namespace {

constexpr uint32_t kLargestStatus = 255;

std::optional<std::string> LossOf(const GuestEnd& end) {
  if (end.lost_exec)
    return "called exec where truestack cannot follow; the new program is not recorded";
  if (end.lost_child)
    return "forked; QEMU's GDB stub follows no child, so only the parent is recorded";
  return std::nullopt;
}

}  // namespace

Ending Ending::OfWaitStatus(int status) {
  if (WIFSIGNALED(status)) return {kSignal, static_cast<uint32_t>(WTERMSIG(status))};
  return {kStatus, static_cast<uint32_t>(WEXITSTATUS(status))};
}

std::optional<Ending> Ending::Parse(std::string_view text) {
  const std::string name = absl::AsciiStrToUpper(std::string(text));
  if (uint32_t status = 0; absl::SimpleAtoi(name, &status) && status <= kLargestStatus)
    return Ending{kStatus, status};
  if (name == "TIMEOUT") return Ending{kTimeout};
  for (Ending signal = {kSignal, 1}; signal.number < NSIG; ++signal.number) {
    if (signal.Name() == name || signal.Name() == "SIG" + name) return signal;
  }
  return std::nullopt;
}

std::string Ending::Name() const {
  if (kind == kStatus) return absl::StrCat(number);
  if (kind == kTimeout) return "timeout";
  const char* name = sigabbrev_np(static_cast<int>(number));
  return name != nullptr ? absl::StrCat("SIG", name) : absl::StrCat("SIG", number);
}

std::string Ending::Describe() const {
  if (kind == kStatus) return absl::StrCat("exited with status ", number);
  if (kind == kTimeout) return "was stopped by the timeout";
  return absl::StrCat("was ended by signal ", number, " (", Name(), ", ",
                      strsignal(static_cast<int>(number)), ")");
}

std::optional<std::string> GuestEnd::WrongEnding() const {
  if (!ending || !expected.ending || ending == expected.ending) return std::nullopt;
  if (expected.ending != Ending())
    return absl::StrCat(ending->Describe(), ", but --expect-exit is ", expected.ending->Name());
  return absl::StrCat(ending->Describe(), "; if that is meant, pass --expect-exit ",
                      ending->Name());
}

std::optional<std::string> GuestEnd::ForbiddenLoss() const {
  const std::optional<std::string> loss = LossOf(*this);
  if (!loss || expected.allows_unrecorded) return std::nullopt;
  return *loss + "; if that is meant, pass --allow-unrecorded";
}

std::vector<std::string> GuestEnd::Remarks() const {
  std::vector<std::string> remarks;
  if (const auto wrong = WrongEnding()) remarks.push_back(*wrong);
  if (const auto loss = LossOf(*this)) remarks.push_back(ForbiddenLoss().value_or(*loss));
  if (left_processes) remarks.emplace_back("left processes running, which were killed");
  return remarks;
}

}  // namespace truestack
