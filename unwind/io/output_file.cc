#include "unwind/io/output_file.h"

#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "unwind/io/input_files.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBufferSize = 1 << 20;
constexpr int kMaxLinks = 40;  // As in Linux.

bool IsDescriptor(const fs::path& path) {
  return path.native().starts_with("/proc/") && path.parent_path().filename() == "fd";
}

// The last link may lead to a file that is not there yet.
absl::StatusOr<fs::path> FollowLinks(const std::string& given) {
  std::error_code error;
  fs::path path = fs::absolute(given, error);
  for (int links = 0; !error && links < kMaxLinks; ++links) {
    const fs::path directory = fs::canonical(path.parent_path(), error);
    if (error) break;
    path = directory / path.filename();
    if (std::error_code absent; IsDescriptor(path) || !fs::is_symlink(path, absent)) return path;
    path = directory / fs::read_symlink(path, error);
  }
  return FileError(given, error ? error.value() : ELOOP);
}

bool IsElfFile(const std::string& path) {
  std::string magic(SELFMAG, '\0');
  const Descriptor file = Descriptor::Open(path.c_str(), O_RDONLY);
  return read(file.get(), magic.data(), SELFMAG) == SELFMAG && magic == ELFMAG;
}

// A copy shares its place in the file with whatever else writes there.
absl::StatusOr<Descriptor> CopyOwnDescriptor(const std::string& path, int own) {
  // One that closes on exec is not from our caller.
  if (fcntl(own, F_GETFD) != 0 || (fcntl(own, F_GETFL) & O_ACCMODE) == O_RDONLY)
    return FileError(path, EBADF);
  Descriptor copy(fcntl(own, F_DUPFD_CLOEXEC, 0));
  if (!copy) return FileError(path, errno);
  return copy;
}

absl::StatusOr<Descriptor> OpenStream(const Destination& destination) {
  const fs::path name = destination.target;
  std::error_code error;
  if (int own = -1; destination.kind == Destination::kDescriptor &&
                    fs::equivalent(name.parent_path(), "/proc/self/fd", error) &&
                    absl::SimpleAtoi(name.filename().native(), &own)) {
    return CopyOwnDescriptor(destination.path, own);
  }
  // A pipe's reader may have been started at the same time as we were.
  constexpr int kPipeTries = 300;
  constexpr int kMicrosecondsPerTry = 10'000;
  for (int tries = 0;; ++tries) {
    Descriptor stream = Descriptor::Open(name.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
    if (stream) return stream;
    if (errno != ENXIO || destination.kind != Destination::kNamedPipe)
      return FileError(destination.path, errno);
    if (tries == kPipeTries)
      return absl::UnavailableError(destination.path + ": nothing reads this pipe");
    usleep(kMicrosecondsPerTry);
  }
}

}  // namespace

absl::StatusOr<Destination> Destination::Find(const std::string& path) {
  ASSIGN_OR_RETURN(const fs::path target, FollowLinks(path));
  Destination destination = {path, target};
  std::error_code error;
  const fs::file_status status = fs::status(target, error);
  if (fs::is_directory(status)) return FileError(path, EISDIR);
  if (IsDescriptor(target)) {
    destination.kind = kDescriptor;
  } else if (fs::is_fifo(status)) {
    destination.kind = kNamedPipe;
  } else if (fs::is_character_file(status)) {
    destination.kind = kDevice;
  } else if (fs::exists(status) && !fs::is_regular_file(status)) {
    return absl::InvalidArgumentError(path + ": exists and is not a regular file or a pipe");
  }
  RETURN_IF_ERROR(destination.ExpectNoInput());
  return destination;
}

absl::Status Destination::ExpectNoInput() const {
  struct stat file {};
  if (stat(target.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return absl::OkStatus();
  if (IsInput(file))
    return absl::InvalidArgumentError(path + ": is an input, which is never replaced");
  if (IsElfFile(target))
    return absl::InvalidArgumentError(path + ": is a program or library, which is never replaced");
  return absl::OkStatus();
}

bool Destination::IsStandardOutput() const {
  struct stat file {};
  struct stat output {};
  return stat(target.c_str(), &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
         file.st_dev == output.st_dev && file.st_ino == output.st_ino;
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path,
                                                               Readers readers) {
  ASSIGN_OR_RETURN(const Destination destination, Destination::Find(path));
  std::unique_ptr<OutputFile> file(new OutputFile(destination));
  if (destination.kind == Destination::kFile) {
    RETURN_IF_ERROR(file->OpenUnnamed(destination.target, readers));
    return file;
  }
  ASSIGN_OR_RETURN(file->stream_, OpenStream(destination));
  const int stream = file->stream_.get();
  if (struct stat behind{};
      readers == Readers::kOwner && fstat(stream, &behind) == 0 && S_ISREG(behind.st_mode))
    fchmod(stream, behind.st_mode & S_IRWXU);
  // A recording's header is written last, so it cannot go straight there.
  ASSIGN_OR_RETURN(const std::string directory, TemporaryRoot());
  RETURN_IF_ERROR(
      file->OpenUnnamed(absl::StrCat(directory, "/truestack-", stream), Readers::kOwner));
  return file;
}

absl::Status OutputFile::OpenUnnamed(const std::string& beside, Readers readers) {
  temporary_ = absl::StrCat(beside, ".", getpid(), ".tmp");
  const mode_t mode = readers == Readers::kOwner ? 0600 : 0666;
  file_ = Descriptor::Open(fs::path(beside).parent_path().c_str(), O_TMPFILE | O_RDWR, mode);
  if (!file_ && errno == EOPNOTSUPP) {
    file_ = Descriptor::Open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR, mode);
    has_temporary_name_ = static_cast<bool>(file_);
  }
  if (!file_) return Error();
  // What its owner had hidden from others stays so.
  if (struct stat old{}; readers == Readers::kAnyone && stat(beside.c_str(), &old) == 0)
    fchmod(file_.get(), (old.st_mode & 0666) | 0600);
  return absl::OkStatus();
}

OutputFile::~OutputFile() {
  if (has_temporary_name_) unlink(temporary_.c_str());
}

absl::Status OutputFile::Error() const { return FileError(destination_.path, errno); }

absl::Status OutputFile::Append(Bytes bytes) {
  buffer_.append(AsText(bytes));
  return buffer_.size() < kBufferSize ? absl::OkStatus() : Flush();
}

absl::Status OutputFile::Overwrite(uint64_t offset, Bytes bytes) {
  RETURN_IF_ERROR(Flush());
  return WriteAt(offset, bytes);
}

absl::Status OutputFile::Flush() {
  RETURN_IF_ERROR(destination_.ExpectNoInput());  // More files may have been read since.
  RETURN_IF_ERROR(WriteAt(flushed_, AsBytes(buffer_)));
  flushed_ += buffer_.size();
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status OutputFile::WriteAt(uint64_t offset, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) return Error();
    offset += written;
    bytes = bytes.subspan(written);
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Finish() {
  ExpectFilesUnchanged();  // It was made from them.
  RETURN_IF_ERROR(Flush());
  if (stream_) return absl::OkStatus();
  if (fdatasync(file_.get()) != 0) return Error();
  if (has_temporary_name_) return absl::OkStatus();
  const std::string unnamed = file_.path();
  if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    return Error();
  }
  has_temporary_name_ = true;
  return absl::OkStatus();
}

absl::Status OutputFile::CopyToStream() {
  buffer_.resize(kBufferSize);
  for (off_t offset = 0;;) {
    const ssize_t size = pread(file_.get(), buffer_.data(), buffer_.size(), offset);
    if (size <= 0) return size == 0 ? absl::OkStatus() : Error();
    offset += size;
    for (std::string_view rest(buffer_.data(), size); !rest.empty();) {
      pollfd room = {stream_.get(), POLLOUT};
      poll(&room, 1, -1);
      const ssize_t written = write(stream_.get(), rest.data(), rest.size());
      if (written < 0 && errno != EAGAIN && errno != EINTR) return Error();
      rest.remove_prefix(std::max<ssize_t>(written, 0));
    }
  }
}

absl::Status OutputFile::Publish() {
  if (stream_) return CopyToStream();
  if (rename(temporary_.c_str(), destination_.target.c_str()) != 0) return Error();
  has_temporary_name_ = false;
  return absl::OkStatus();
}

absl::Status WriteWholeFile(const std::string& path, std::string_view contents, Readers readers) {
  ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path, readers));
  RETURN_IF_ERROR(file->Append(AsBytes(contents)));
  RETURN_IF_ERROR(file->Finish());
  return file->Publish();
}

}  // namespace truestack
