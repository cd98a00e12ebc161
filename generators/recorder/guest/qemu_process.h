// A running QEMU, in a PID namespace of its own where the kernel allows one.
//
// The C library reads its thread ID at start-up, so only a namespace makes recordings repeat. With
// one or without, everything that the guest forked ends too, whichever way the recorder ends.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "generators/recorder/guest/guest.h"
#include "unwind/io/child_process.h"
#include "unwind/io/descriptor.h"

namespace truestack {

enum class GuestOutput { kInherit, kToStderr, kDiscard };

class QemuProcess {
 public:
  // Is called with the first process, before that runs anything, and returns whether it has become
  // its tracer. The guest finds the descriptors that we had open in the directory given.
  using Trap = std::function<bool(pid_t first, const std::string& our_descriptors)>;

  // QEMU inherits the standard streams and `passed_fds`. With a `trap`, so may a native program.
  static absl::StatusOr<std::unique_ptr<QemuProcess>> Start(const HostCommand& command,
                                                            const std::vector<int>& passed_fds,
                                                            GuestOutput output,
                                                            const Trap& trap = nullptr);

  QemuProcess(const QemuProcess&) = delete;
  QemuProcess& operator=(const QemuProcess&) = delete;
  ~QemuProcess() { Kill(); }

  bool has_own_pids() const { return has_own_pids_; }
  // QEMU's status, as waitpid gives it, if it ends within the time and before `other` has input.
  std::optional<int> Wait(int microseconds, int other = -1);
  // Whether the guest's children outlived it. They are killed.
  bool left_processes() const { return left_processes_; }
  void Kill();

 private:
  QemuProcess(ChildProcess supervisor, Descriptor reports, bool has_own_pids)
      : supervisor_(std::move(supervisor)),
        reports_(std::move(reports)),
        has_own_pids_(has_own_pids) {}

  ChildProcess supervisor_;
  Descriptor reports_;
  bool has_own_pids_;
  bool left_processes_ = false;
};

// A guest that is being traced into a channel, by whichever recorder.
class Tracer {
 public:
  virtual ~Tracer() = default;

  virtual QemuProcess& qemu() = 0;
  // Lets the guest get on for a moment. Returns QEMU's status, as waitpid gives it, once it ends.
  virtual absl::StatusOr<std::optional<int>> Advance() = 0;
  // Does, without waiting, whatever a process of the guest is waiting for.
  virtual absl::Status Attend() { return absl::OkStatus(); }
  // What the guest did that could not be followed, to come after its name.
  virtual std::vector<std::string> Warnings() const { return {}; }

 protected:
  static constexpr int kPollMicroseconds = 500;
};

}  // namespace truestack
