// Follows the programs that run natively, so that their children can still be traced.
//
// It is the ptrace tracer of the whole command, and a seccomp filter stops each exec for it. Most
// go on unchanged. One that needs QEMU is made to run the launcher. A seccomp listener would need
// no tracer, but a signal can interrupt its wait, and exec would then fail with EINTR.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "generators/recorder/exec/program_filter.h"
#include "unwind/io/descriptor.h"

namespace truestack {

// The launcher, for the recorder with that socket. Empty if this system does not allow the trap.
Descriptor MakeLauncher(const std::string& socket_name);

class ExecTrap {
 public:
  explicit ExecTrap(const ProgramFilter& filter) : filter_(filter) {}
  // Kills whatever is left.
  ~ExecTrap() { End(); }

  // `first` has called InstallExecTrap(), and waits. `launcher` is a path as it sees them.
  bool Attach(pid_t first, std::string launcher);
  // The program that the launcher in `process` stands in for.
  std::optional<ProgramFile> TakeProgramOf(pid_t process);
  void End();

  // After End(): the names of the programs that were meant to run natively, and whether another may
  // have.
  const std::set<std::string>& untraced() const { return untraced_; }
  bool has_lost_one() const { return has_lost_one_; }

 private:
  void Watch();
  void OnEnd(pid_t thread, int status);
  void OnCall(pid_t thread);
  // Returns whether the call is to run the launcher.
  bool Diverts(pid_t thread, const ExecPath& call);
  void Release(pid_t thread);

  const ProgramFilter& filter_;
  std::string launcher_;
  std::string first_identity_;
  std::set<std::string> untraced_;
  bool has_lost_one_ = false;
  std::mutex mutex_;  // For the next three.
  std::map<pid_t, ProgramFile> diverted_;
  std::set<pid_t> threads_;
  bool is_ending_ = false;
  // It has a thread of its own, so that native programs do not wait for the grading.
  std::thread tracer_;
};

}  // namespace truestack
