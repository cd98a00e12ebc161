#include "generators/recorder/stub/stub_tracer.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "generators/recorder/stub/stepper.h"
#include "generators/recorder/stub/stub_socket.h"
#include "unwind/elf/elf_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

pid_t PeerOf(int socket) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

// The stub does not say where the guest's addresses start. The host's mapping of the entry does.
absl::StatusOr<uint64_t> FindGuestBase(const std::string& process, const std::string& path,
                                       uint64_t entry) {
  ASSIGN_OR_RETURN(const auto program, ElfFile::Open(path));
  const Bytes code = program->BytesAt(program->entry() & program->arch()->code_address_mask);
  const uint64_t offset = code.data() - program->image().data();
  for (const HostMapping& host : ReadHostMappings(process, 0)) {
    std::error_code error;
    if (offset - host.file_offset < host.range.end - host.range.start &&
        std::filesystem::equivalent(host.path, path, error)) {
      return host.range.start + offset - host.file_offset - entry;
    }
  }
  return absl::NotFoundError(absl::StrCat(process, "/maps does not show ", path));
}

class StubTracer final : public Tracer {
 public:
  StubTracer(const Guest& guest, Channel& channel, std::unique_ptr<StubSocket> socket,
             std::unique_ptr<QemuProcess> qemu)
      : guest_(guest), channel_(channel), socket_(std::move(socket)), qemu_(std::move(qemu)) {}

  QemuProcess& qemu() override { return *qemu_; }

  absl::StatusOr<std::optional<int>> Advance() override {
    if (!remote_ || !remote_->is_open()) {
      const int fd = remote_ ? -1 : socket_->Connect();
      if (fd < 0) return WaitForEnd();
      RETURN_IF_ERROR(Attach(fd));
    } else if (const std::optional<std::string> packet = remote_->Poll()) {
      RETURN_IF_ERROR(OnPacket(*packet));
    }
    RETURN_IF_ERROR(remote_->status());
    // A sample that was being taken as QEMU died is made of empty replies.
    while (!remote_->is_open() && !channel_.Receive().empty()) continue;
    return std::nullopt;
  }

  std::vector<std::string> Warnings() const override {
    if (!stepper_) return {};
    return {stepper_->warnings().begin(), stepper_->warnings().end()};
  }

 private:
  absl::Status Attach(int fd) {
    socket_.reset();
    const pid_t pid = PeerOf(fd);
    const std::string process = absl::StrCat("/proc/", pid);
    StubCpu& cpu = cpu_.emplace(*guest_.target->arch, remote_.emplace(fd));
    const GuestStart start = TakeGuestStart(cpu);
    cpu.set_start(start);
    uint64_t thread = 0;
    if (std::sscanf(remote_->Ask("qC").c_str(), "QC%" SCNx64, &thread) != 1)
      remote_->Fail("names no thread");
    if (!remote_->is_open()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const uint64_t base,
                     FindGuestBase(process, guest_.command.front(), start.entry));
    space_.emplace(process, base, start.entry, *guest_.target);
    process_.emplace(channel_, *space_);
    return stepper_.emplace(*remote_, cpu, *process_, *space_, pid).Start(thread, start.entry);
  }

  absl::Status OnPacket(const std::string& packet) {
    unsigned signal = 0;
    uint64_t thread = 0;
    if (std::sscanf(packet.c_str(), "T%2xthread:%" SCNx64, &signal, &thread) == 2)
      return stepper_->OnStop(thread, signal);
    has_announced_end_ = packet.starts_with('W') || packet.starts_with('X');
    if (!has_announced_end_) remote_->Fail("stopped with '" + packet + "'");
    remote_->Acknowledge();
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<int>> WaitForEnd() {
    const std::optional<int> status = qemu_->Wait(kPollMicroseconds);
    // With its socket gone, the stub lets our next breakpoint kill the guest.
    if (status && WIFSIGNALED(*status) && WTERMSIG(*status) == SIGTRAP && !has_announced_end_ &&
        channel_.status().execs_under_way == 0) {
      return absl::FailedPreconditionError(
          guest_.command.front() +
          " closed the descriptor of QEMU's GDB stub; only a QEMU with plugins can record it");
    }
    return status;
  }

  const Guest& guest_;
  Channel& channel_;
  std::unique_ptr<StubSocket> socket_;  // Until it is connected.
  std::optional<Remote> remote_;
  std::optional<StubCpu> cpu_;
  std::optional<InferredSpace> space_;
  std::optional<TracedProcess> process_;
  std::optional<Stepper> stepper_;
  bool has_announced_end_ = false;
  std::unique_ptr<QemuProcess> qemu_;  // Last, so that it ends before the stepper waits for that.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tracer>> StartStubTracer(const Guest& guest, Channel& channel,
                                                        GuestOutput output) {
  ASSIGN_OR_RETURN(auto socket, StubSocket::Create());
  ASSIGN_OR_RETURN(auto qemu, QemuProcess::Start(QemuCommand(guest, {"-g", socket->path()}),
                                                 socket->fds_for_qemu(), output));
  return std::make_unique<StubTracer>(guest, channel, std::move(socket), std::move(qemu));
}

}  // namespace truestack
