#include "generators/witnesses/witnesses.h"

#include <filesystem>
#include <sstream>

#include "generators/recorder/qemu_process.h"
#include "generators/recorder/subprocess.h"
#include "tools/libraries/status_macros.h"
#include "unwind/elf/regular_file.h"

namespace truestack {
namespace {

std::vector<Chain> ParseBacktraces(const std::string& output) {
  const std::string_view prefix = "chain:";
  std::istringstream in(output);
  std::vector<Chain> chains;
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(prefix)) continue;
    std::istringstream words(line.substr(prefix.size()));
    Chain& chain = chains.emplace_back();
    for (uint64_t address = 0; words >> std::hex >> address;) chain.push_back(address);
  }
  return chains;
}

}  // namespace

std::vector<Chain> ReadOwnReport(const std::string& path) {
  const auto file = MappedFile::Open(path).value();
  std::vector<Chain> chains;
  for (ByteReader in(file->bytes()); in.ok() && !in.done();) {
    for (uint64_t& address : chains.emplace_back(in.U64())) address = in.U64();
  }
  return chains;
}

absl::StatusOr<std::vector<Chain>> AskGdb(const GuestOptions& options, const std::string& socket) {
  ASSIGN_OR_RETURN(const Guest guest, PrepareGuest(options));
  std::filesystem::remove(socket);
  ASSIGN_OR_RETURN(const auto qemu, QemuProcess::Start(QemuCommand(guest, {"-g", socket}), {},
                                                       GuestOutput::kDiscard));
  while (!std::filesystem::exists(socket)) {
    if (qemu->Wait(/*microseconds=*/1000)) return absl::AbortedError("QEMU's stub did not start");
  }
  // gdb looks for a library inside the sysroot, and then for its base name on the search path.
  const std::string search_path =
      guest.sysroot + "/lib:" + std::filesystem::path(guest.command.front()).parent_path().string();
  std::vector<std::string> command = {"gdb-multiarch", "-batch", "-nx", guest.command.front()};
  for (const std::string& setting :
       std::vector<std::string>{"debuginfod enabled off", "debug-file-directory", "auto-load off",
                                "sysroot " + guest.sysroot, "solib-search-path " + search_path}) {
    command.insert(command.end(), {"-iex", "set " + setting});
  }
  command.insert(command.end(), {"-ex", "target remote " + socket, "-x",
                                 "generators/witnesses/gdb_backtraces.py"});
  ASSIGN_OR_RETURN(const CommandResult gdb, RunCommand(command));
  std::vector<Chain> chains = ParseBacktraces(gdb.output);
  if (gdb.errors.find("Traceback") != std::string::npos || chains.empty())
    return absl::AbortedError(gdb.output + gdb.errors);
  return chains;
}

}  // namespace truestack
