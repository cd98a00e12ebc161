#include "unwind/io/temporary_directory.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

int RemoveWhenClosed(const std::string& path, const Descriptor& lifeline) {
  setsid();  // Out of reach of the terminal's signals.
  // It has its parent's name, and must outlive a kill by that name.
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
  dup2(lifeline.get(), STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  for (char byte = 0; read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR;) continue;
  std::error_code error;
  fs::remove_all(path, error);
  return 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<TemporaryDirectory>> TemporaryDirectory::Create(
    const std::string& parent) {
  ASSIGN_OR_RETURN(const std::string path, MakeUniqueDirectory("truestack", parent));
  Pipe lifeline = Pipe::OfSockets();
  ChildProcess remover =
      lifeline ? ChildProcess::Fork([&] { return RemoveWhenClosed(path, lifeline.reader); })
               : ChildProcess();
  if (!remover) {
    const absl::Status failure = FileError(path, errno);
    rmdir(path.c_str());
    return failure;
  }
  return std::unique_ptr<TemporaryDirectory>(
      new TemporaryDirectory(path, std::move(remover), std::move(lifeline.writer)));
}

TemporaryDirectory::~TemporaryDirectory() {
  shutdown(lifeline_.get(), SHUT_RDWR);  // A forked child may hold a copy.
  std::error_code error;
  if (remover_.Wait() != 0) fs::remove_all(path(), error);
}

absl::StatusOr<std::string> TemporaryRoot() {
  std::error_code error;
  const fs::path root = fs::temp_directory_path(error);
  if (error) return FileError("the temporary directory", error.value());
  return root.string();
}

absl::StatusOr<std::string> MakeUniqueDirectory(const std::string& prefix,
                                                const std::string& parent) {
  ASSIGN_OR_RETURN(const std::string root, parent.empty() ? TemporaryRoot() : parent);
  std::error_code error;
  std::string path = fs::absolute(fs::path(root) / (prefix + "-XXXXXX"), error);
  if (mkdtemp(path.data()) == nullptr) return FileError(root, errno);
  return path;
}

Descriptor MakeUnnamedFile(const std::string& directory) {
  std::string path = directory + "/truestack-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (file) unlink(path.c_str());
  return file;
}

}  // namespace truestack
