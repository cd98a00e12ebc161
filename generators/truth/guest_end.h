// How a guest ended, and whether that was what the user expected.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace truestack {

struct Ending {
  // These values are stored in truth files.
  enum Kind : uint8_t { kStatus = 1, kSignal = 2, kTimeout = 3 };

  Kind kind = kStatus;
  uint32_t number = 0;  // The exit status, or the signal.

  static Ending OfWaitStatus(int status);
  // From "3", "SIGSEGV", "segv" or "timeout".
  static std::optional<Ending> Parse(std::string_view text);

  // What Parse() reads.
  std::string Name() const;
  // Such as "exited with status 3".
  std::string Describe() const;

  bool operator==(const Ending&) const = default;
};

struct ExpectedEnd {
  std::optional<Ending> ending = Ending();  // Nothing accepts any.
  bool allows_unrecorded = false;

  bool operator==(const ExpectedEnd&) const = default;
};

// Each text is to come after the guest's name.
struct GuestEnd {
  std::optional<Ending> ending;  // Reproducers, and truth files before version 3, have none.
  ExpectedEnd expected;
  bool lost_exec = false;
  bool lost_child = false;
  bool left_processes = false;

  // Why the run fails, if it does.
  std::optional<std::string> WrongEnding() const;
  std::optional<std::string> ForbiddenLoss() const;
  bool failed() const { return WrongEnding() || ForbiddenLoss(); }
  // Those reasons, and whatever else a user should know.
  std::vector<std::string> Remarks() const;

  bool operator==(const GuestEnd&) const = default;
};

}  // namespace truestack
