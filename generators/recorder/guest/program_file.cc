#include "generators/recorder/guest/program_file.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "unwind/io/regular_file.h"

namespace truestack {
namespace {

// Both are Linux's, from fs/exec.c and BINPRM_BUF_SIZE.
constexpr int kMostScripts = 5;
constexpr size_t kHeadSize = 256;

// A path by which we reach what the process means. `is_translated` is set where only QEMU does so.
std::string PathFromHere(const ExecPath& call, const PathView& view, bool& is_translated) {
  const std::string& path = call.path;
  if (!path.starts_with('/')) {
    return absl::StrCat(view.process,
                        call.directory == AT_FDCWD ? "/cwd" : absl::StrCat("/fd/", call.directory),
                        path.empty() ? "" : "/", path);
  }
  for (const std::string self : {"/proc/self/", "/proc/thread-self/"}) {
    if (!path.starts_with(self)) continue;
    if (path != self + "exe" || view.program.empty())
      return view.process + "/" + path.substr(self.size());
    is_translated = true;
    return view.program;
  }
  if (path.starts_with("/dev/fd/")) return view.process + path.substr(4);
  if (view.sysroot.size() > 1 && access((view.sysroot + path).c_str(), F_OK) == 0) {
    is_translated = true;
    return view.sysroot + path;
  }
  return view.process + "/root" + path;
}

// The name that a script's interpreter is given.
std::string NameOfCall(const ExecPath& call) {
  if (call.directory == AT_FDCWD || call.path.starts_with('/')) return call.path;
  return absl::StrCat("/dev/fd/", call.directory, call.path.empty() ? "" : "/", call.path);
}

// Opens it as `program.file`, and returns its first bytes.
absl::StatusOr<std::string> OpenExecutable(const ExecPath& call, const PathView& view,
                                           ProgramFile& program) {
  const std::string name = NameOfCall(call);
  if (call.path.empty() && !(call.flags & AT_EMPTY_PATH)) return FileError(name, ENOENT);
  const bool follows = call.path.empty() || !(call.flags & AT_SYMLINK_NOFOLLOW);
  // O_PATH does not wait for a FIFO, or disturb a device.
  const Descriptor found =
      Descriptor::Open(PathFromHere(call, view, program.only_guest_finds_it).c_str(),
                       O_PATH | (follows ? 0 : O_NOFOLLOW));
  struct stat status = {};
  if (!found || fstat(found.get(), &status) != 0) return FileError(name, errno);
  if (!S_ISREG(status.st_mode)) return absl::InvalidArgumentError(name + ": not a regular file");
  program.file = Descriptor::Open(found.path().c_str(), O_RDONLY);
  if (!program.file && errno == EACCES && access(found.path().c_str(), X_OK) == 0)
    return absl::UnavailableError(name + ": QEMU cannot run a program that it may not read");
  std::string head(kHeadSize, '\0');
  if (!program.file || read(program.file.get(), head.data(), head.size()) < 0)
    return FileError(name, errno);
  if (!head.starts_with(ELFMAG) && !head.starts_with("#!"))
    return absl::InvalidArgumentError(name + ": not an ELF file, or a script that starts with #!");
  if (access(found.path().c_str(), X_OK) != 0)
    return absl::PermissionDeniedError(name + ": not executable");

  std::error_code error;
  program.real_path = std::filesystem::read_symlink(found.path(), error);
  struct stat named = {};
  program.is_deleted = stat(program.real_path.c_str(), &named) != 0 ||
                       named.st_dev != status.st_dev || named.st_ino != status.st_ino;
  program.named_as = name;
  return head;
}

// The interpreter, and its one argument if it has any, by the rules of fs/binfmt_script.c.
std::vector<std::string> ReadInterpreterLine(std::string_view head) {
  constexpr std::string_view kBlanks = " \t";
  constexpr std::string_view kEndsOfName(" \t\0", 3);
  const size_t end = head.substr(0, head.find('\0')).find('\n');
  std::string_view line = head.substr(2, std::min(end, kHeadSize - 1) - 2);
  line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
  // A name that fills the buffer may have been cut.
  if (end == std::string_view::npos && line.find_first_of(kEndsOfName) == std::string_view::npos)
    return {};
  line = line.substr(0, line.find_last_not_of(kBlanks) + 1);
  const std::string_view name = line.substr(0, line.find_first_of(kEndsOfName));
  if (name.empty()) return {};
  if (name.size() == line.size() || line[name.size()] == '\0') return {std::string(name)};
  line.remove_prefix(line.find_first_not_of(kBlanks, name.size()));
  return {std::string(name), std::string(line.substr(0, line.find('\0')))};
}

const Architecture* ArchitectureOfHead(std::string_view head) {
  const auto order = head[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
  const int machine = ByteReader(AsBytes(head), order).At(offsetof(Elf64_Ehdr, e_machine)).U16();
  return ArchitectureOfElf(machine, head[EI_CLASS] == ELFCLASS32 ? 4 : 8, order);
}

}  // namespace

std::vector<std::string> ProgramFile::ArgumentsFor(std::vector<std::string> given) const {
  if (given.empty()) given.emplace_back();  // As Linux does.
  if (leading_arguments.empty()) return given;
  given.erase(given.begin());
  given.insert(given.begin(), leading_arguments.begin(), leading_arguments.end());
  return given;
}

absl::StatusOr<ProgramFile> ResolveProgram(const ExecPath& call, const PathView& view) {
  if (call.flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) return FileError(call.path, EINVAL);
  ProgramFile program;
  ExecPath next = call;
  for (int scripts = 0; scripts <= kMostScripts; ++scripts) {
    const absl::StatusOr<std::string> head = OpenExecutable(next, view, program);
    if (!head.ok() && scripts == 0) return head.status();
    if (!head.ok()) {
      return absl::Status(head.status().code(), absl::StrCat(NameOfCall(call), ": its interpreter ",
                                                             head.status().message()));
    }
    if (scripts == 0) {
      program.task_name =
          std::filesystem::path(call.path.empty() ? program.real_path : call.path).filename();
    }
    if (head->starts_with(ELFMAG)) {
      program.arch = ArchitectureOfHead(*head);
      return program;
    }
    const std::vector<std::string> line = ReadInterpreterLine(*head);
    if (line.empty())
      return absl::InvalidArgumentError(program.named_as + ": its #! line names no interpreter");
    auto& leading = program.leading_arguments;
    if (leading.empty()) leading.push_back(program.named_as);
    leading.insert(leading.begin(), line.begin(), line.end());
    next = {line.front()};
  }
  return FileError(NameOfCall(call), ELOOP);
}

bool IsSystemProgram(std::string_view real_path) {
  for (const std::string_view prefix : {"/usr/local/", "/usr/", "/"}) {
    if (!real_path.starts_with(prefix)) continue;
    real_path.remove_prefix(prefix.size());
    break;
  }
  const auto is_in = [&](std::string_view folder) { return real_path.starts_with(folder); };
  return std::ranges::any_of(std::array{"bin/", "sbin/", "lib/", "lib64/", "libexec/"}, is_in);
}

}  // namespace truestack
