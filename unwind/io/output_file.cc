#include "unwind/io/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr size_t kBufferSize = 1 << 20;
// For a reader that was started at the same time as we were.
constexpr int kPipeTries = 300;
constexpr int kMicrosecondsPerTry = 10'000;

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path,
                                                               Readers readers) {
  ASSIGN_OR_RETURN(const Destination destination, Destination::Find(path));
  std::unique_ptr<OutputFile> file(new OutputFile(destination));
  if (destination.kind == Destination::kFile) {
    RETURN_IF_ERROR(file->OpenUnnamed(destination.target, readers));
    return file;
  }
  RETURN_IF_ERROR(file->OpenStream());
  if (struct stat behind{};
      readers == Readers::kOwner && fstat(file->stream_, &behind) == 0 && S_ISREG(behind.st_mode))
    fchmod(file->stream_, behind.st_mode & S_IRWXU);
  // A recording's header is written last, so it cannot go straight there.
  std::error_code error;
  const std::filesystem::path directory = std::filesystem::temp_directory_path(error);
  if (error) return FileError("the temporary directory", error.value());
  RETURN_IF_ERROR(
      file->OpenUnnamed(directory / absl::StrCat("truestack-", file->stream_), Readers::kOwner));
  return file;
}

absl::Status OutputFile::OpenUnnamed(const std::string& beside, Readers readers) {
  temporary_ = absl::StrCat(beside, ".", getpid(), ".tmp");
  const mode_t mode = readers == Readers::kOwner ? 0600 : 0666;
  fd_ = open(std::filesystem::path(beside).parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC,
             mode);
  if (fd_ < 0 && errno == EOPNOTSUPP) {
    fd_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    has_temporary_name_ = fd_ >= 0;
  }
  if (fd_ < 0) return Error();
  // What its owner had hidden from others stays so.
  if (struct stat old{}; readers == Readers::kAnyone && stat(beside.c_str(), &old) == 0)
    fchmod(fd_, (old.st_mode & 0666) | 0600);
  return absl::OkStatus();
}

absl::Status OutputFile::OpenStream() {
  absl::StatusOr<int> stream = destination_.OpenStream();
  for (int tries = 0; absl::IsUnavailable(stream.status()) && tries < kPipeTries; ++tries) {
    usleep(kMicrosecondsPerTry);
    stream = destination_.OpenStream();
  }
  stream_ = stream.value_or(-1);
  return stream.status();
}

OutputFile::~OutputFile() {
  for (const int fd : {fd_, stream_}) {
    if (fd >= 0) close(fd);
  }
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
    const ssize_t written = pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) return Error();
    offset += written;
    bytes = bytes.subspan(written);
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Finish() {
  ExpectFilesUnchanged();  // It was made from them.
  RETURN_IF_ERROR(Flush());
  if (stream_ >= 0) return absl::OkStatus();
  if (fdatasync(fd_) != 0) return Error();
  if (has_temporary_name_) return absl::OkStatus();
  const std::string unnamed = absl::StrCat("/proc/self/fd/", fd_);
  if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    return Error();
  }
  has_temporary_name_ = true;
  return absl::OkStatus();
}

absl::Status OutputFile::CopyToStream() {
  buffer_.resize(kBufferSize);
  for (off_t offset = 0;;) {
    const ssize_t size = pread(fd_, buffer_.data(), buffer_.size(), offset);
    if (size <= 0) return size == 0 ? absl::OkStatus() : Error();
    offset += size;
    for (std::string_view rest(buffer_.data(), size); !rest.empty();) {
      pollfd room = {stream_, POLLOUT};
      poll(&room, 1, -1);
      const ssize_t written = write(stream_, rest.data(), rest.size());
      if (written < 0 && errno != EAGAIN && errno != EINTR) return Error();
      rest.remove_prefix(std::max<ssize_t>(written, 0));
    }
  }
}

absl::Status OutputFile::Publish() {
  if (stream_ >= 0) return CopyToStream();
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
