// How a process that is about to exec asks the recorder what to run in its place.
//
// It holds no descriptor of ours meanwhile, since the guest could see or close one. It sends to the
// recorder's socket by name, and gets what the next QEMU needs with the answer.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "unwind/io/descriptor.h"

namespace truestack {

struct ExecRequest {
  enum Kind : uint8_t {
    kFromQemu,
    kFromLauncher,  // The recorder knows which program the launcher stands in for.
    kGaveUp,        // The launcher could not carry out its plan.
  };

  Kind kind = kFromQemu;
  uint32_t image = 0;  // The recorder's number for the program that is running.
  int32_t task = 0;    // Its ID in the recording, or 0.
  std::string path;
  int32_t directory = AT_FDCWD;
  int32_t flags = 0;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
};

struct ExecPlan {
  // An argument with this in it stands for the number that descriptors[index] gets.
  static std::string NumberOf(size_t index) { return {'\0', static_cast<char>('0' + index)}; }

  // Otherwise the call is left to the kernel, which is expected to refuse it.
  bool is_followed = false;
  std::string path;
  int32_t directory = AT_FDCWD;
  int32_t flags = 0;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::vector<Descriptor> descriptors;

  // Puts in the numbers that they have in this process.
  void NameDescriptors();
  // Returns only if it fails, with errno set.
  void CarryOut();
};

// Nothing if the recorder is out of reach.
std::optional<ExecPlan> AskRecorder(std::string_view socket_name, const ExecRequest& request);

// The recorder's end.
class ExecSocket {
 public:
  struct Call {
    pid_t process;
    ExecRequest request;
    Descriptor reply;

    void Answer(const ExecPlan& plan) const;
  };

  // It is empty, with errno set, on failure.
  static ExecSocket Open();

  const Descriptor& descriptor() const { return socket_; }
  const std::string& name() const { return name_; }
  // Does not wait. Other users' calls are dropped.
  std::optional<Call> Receive() const;

 private:
  Descriptor socket_;
  std::string name_;
};

// In the sixth argument, it lets a call through the trap of exec_trap.h.
inline constexpr uint32_t kUntrappedExec = 0x7473'6578;

// execveat, for a program that the recorder has already chosen.
void ExecUntrapped(int directory, const char* path, char* const* arguments,
                   char* const* environment, int flags = 0);

// Has each other exec of this process and its descendants stop for their tracer, without which it
// fails. So does a clone that asks not to be traced. `machine` is the host's ELF number. Nothing is
// allocated.
bool InstallExecTrap(int machine);

// One datagram, of a number and up to four descriptors. Nothing is allocated.
struct Parcel {
  int32_t value = 0;
  std::array<Descriptor, 4> descriptors;
  pid_t sender = 0;  // These two need SO_PASSCRED.
  uid_t user = -1;
};

bool SendParcel(const Descriptor& socket, int32_t value, std::span<const int> descriptors = {});
std::optional<Parcel> ReceiveParcel(const Descriptor& socket, int flags = 0);

// Both ends can send parcels, and each sees the other close.
Pipe PipeOfParcels();

}  // namespace truestack
