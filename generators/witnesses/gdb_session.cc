#include "generators/witnesses/gdb_session.h"

#include <filesystem>

#include "generators/recorder/guest/qemu_process.h"
#include "unwind/io/status_macros.h"

namespace truestack {

absl::StatusOr<CommandResult> RunUnderGdb(const Guest& guest, const std::string& socket,
                                          const std::string& script) {
  std::filesystem::remove(socket);
  ASSIGN_OR_RETURN(const auto qemu, QemuProcess::Start(QemuCommand(guest, {"-g", socket}), {},
                                                       GuestOutput::kDiscard));
  while (!std::filesystem::exists(socket)) {
    if (qemu->Wait(/*microseconds=*/1000)) return absl::AbortedError("QEMU's stub did not start");
  }
  // gdb looks for a library inside the sysroot, and then for its base name on the search path.
  const std::string search_path =
      guest.sysroot + "/lib:" + std::filesystem::path(guest.program).parent_path().string();
  std::vector<std::string> command = {"gdb-multiarch", "-batch", "-nx", guest.program};
  for (const std::string& setting :
       std::vector<std::string>{"debuginfod enabled off", "debug-file-directory", "auto-load off",
                                "sysroot " + guest.sysroot, "solib-search-path " + search_path}) {
    command.insert(command.end(), {"-iex", "set " + setting});
  }
  command.insert(command.end(),
                 {"-ex", "set $local_entry_offset = " +
                             std::to_string(guest.target->arch->local_entry_offset)});
  command.insert(command.end(), {"-ex", "target remote " + socket, "-x", script});
  return RunCommand(command);
}

}  // namespace truestack
