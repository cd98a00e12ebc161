// Starts, waits for and ends child processes, with no shell in between.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace truestack {

// The descriptors that a child gets as its standard streams. With -1 it shares ours.
struct StandardStreams {
  int input = -1;
  int output = -1;
  int errors = -1;
};

// Owns a child until it has been waited for, and kills it if it is dropped before that. One that
// could not start is empty, with the cause in errno.
class ChildProcess {
 public:
  // Runs a program, which is looked for on PATH. It is quick however large this process is.
  static ChildProcess Spawn(const std::vector<std::string>& words,
                            const StandardStreams& streams = {});
  // Runs `body` in a copy of this process, which then exits with its result and no clean-up.
  static ChildProcess Fork(absl::FunctionRef<int()> body);
  // The same in new `namespaces`, which are CLONE_NEW flags or 0. The C library is not told of this
  // copy, so `body` must not allocate.
  static ChildProcess Clone(int namespaces, absl::FunctionRef<int()> body);

  ChildProcess() = default;
  ChildProcess(ChildProcess&& other) noexcept : pid_(std::exchange(other.pid_, -1)) {}
  ChildProcess& operator=(ChildProcess&& other) noexcept;
  ~ChildProcess() { Kill(); }

  explicit operator bool() const { return pid_ > 0; }

  pid_t pid() const { return pid_; }
  // Does not wait, and leaves the status to be collected.
  bool HasExited() const;

  // These return the status as waitpid gives it, or 0 if there is no child. A traced child that has
  // only stopped is still owned.
  int Wait();
  int Kill(int signal = SIGKILL);
  // Also kills the process group that it leads.
  int KillGroup();

 private:
  explicit ChildProcess(pid_t pid) : pid_(pid) {}

  pid_t pid_ = -1;
};

// For a forked child that is about to exec a program which may crash or hang. That program dies
// with the thread that forked it, dumps no core, and inherits only `streams` and `passed`. Nothing
// is allocated.
void ConfineThisProcess(const StandardStreams& streams, std::span<const int> passed = {});

// Those that our own parent passed on, beside the standard streams.
std::vector<int> InheritedDescriptors();

// Builds a command from its parts.
inline std::vector<std::string> Joined(std::vector<std::string> words,
                                       const std::vector<std::string>& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// The null-terminated array that exec takes. It points into `words`.
std::vector<char*> ExecArray(const std::vector<std::string>& words);

std::optional<std::string> FindOnPath(const std::string& name);

struct CommandResult {
  int exit_code;  // 128 plus the signal, if one ended it.
  std::string output;
  std::string errors;
};

// Runs a program to its end, with no input.
absl::StatusOr<CommandResult> RunCommand(const std::vector<std::string>& arguments);

}  // namespace truestack
