#include "generators/recorder/plugin_tracer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {

std::vector<EmbeddedFile> EmbeddedPlugin();

namespace {

class PluginTracer final : public Tracer {
 public:
  explicit PluginTracer(std::unique_ptr<QemuProcess> qemu) : qemu_(std::move(qemu)) {}

  QemuProcess& qemu() override { return *qemu_; }
  absl::StatusOr<std::optional<int>> Advance() override { return qemu_->Wait(kPollMicroseconds); }

 private:
  std::unique_ptr<QemuProcess> qemu_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tracer>> StartPluginTracer(const Guest& guest, Channel& channel,
                                                          GuestOutput output) {
  const std::string_view plugin = EmbeddedPlugin().front().contents;
  const int fd = memfd_create("truestack-plugin", MFD_CLOEXEC);
  const absl::Cleanup close_plugin = [fd] { close(fd); };
  if (write(fd, plugin.data(), plugin.size()) != std::ssize(plugin))
    return FileError("the QEMU plugin", errno);
  const HostCommand command = QemuCommand(
      guest,
      {guest.qemu.recorder == RecorderKind::kPluginOnInternals ? "-singlestep" : "-one-insn-per-tb",
       "-plugin", absl::StrCat("/proc/self/fd/", fd, ",channel=", channel.fd(), ",self=", fd)});
  ASSIGN_OR_RETURN(auto qemu, QemuProcess::Start(command, {fd, channel.fd()}, output));
  return std::make_unique<PluginTracer>(std::move(qemu));
}

}  // namespace truestack
