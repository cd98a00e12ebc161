#include "unwind/perf_data/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tools/libraries/status_macros.h"
#include "unwind/elf/regular_file.h"

namespace truestack {
namespace {

constexpr size_t kBufferSize = 1 << 20;

}  // namespace

OutputFile::OutputFile(std::string path, std::string target)
    : path_(std::move(path)),
      target_(std::move(target)),
      temporary_(absl::StrCat(target_, ".", getpid(), ".tmp")) {}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) return FileError(path, error.value());
  // Renaming over a device or a FIFO would destroy it.
  if (fs::exists(target, error) && !fs::is_regular_file(target, error)) {
    return absl::InvalidArgumentError(path + ": exists and is not a regular file");
  }
  std::unique_ptr<OutputFile> file(new OutputFile(path, target));
  file->fd_ = open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (file->fd_ < 0 && errno == EOPNOTSUPP) {
    file->fd_ = open(file->temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    file->has_temporary_name_ = file->fd_ >= 0;
  }
  if (file->fd_ < 0) return FileError(path, errno);
  return file;
}

OutputFile::~OutputFile() {
  if (fd_ >= 0) close(fd_);
  if (has_temporary_name_) unlink(temporary_.c_str());
}

absl::Status OutputFile::Append(Bytes bytes) {
  buffer_.append(AsText(bytes));
  return buffer_.size() < kBufferSize ? absl::OkStatus() : Flush();
}

absl::Status OutputFile::Overwrite(uint64_t offset, Bytes bytes) {
  RETURN_IF_ERROR(Flush());
  return WriteAt(offset, bytes);
}

absl::Status OutputFile::Flush() {
  RETURN_IF_ERROR(WriteAt(flushed_, AsBytes(buffer_)));
  flushed_ += buffer_.size();
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status OutputFile::WriteAt(uint64_t offset, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) return FileError(path_, errno);
    offset += written;
    bytes = bytes.subspan(written);
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Finish() {
  ExpectFilesUnchanged();  // It was made from them.
  RETURN_IF_ERROR(Flush());
  if (fdatasync(fd_) != 0) return FileError(path_, errno);
  if (has_temporary_name_) return absl::OkStatus();
  const std::string unnamed = absl::StrCat("/proc/self/fd/", fd_);
  if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    return FileError(path_, errno);
  }
  has_temporary_name_ = true;
  return absl::OkStatus();
}

absl::Status OutputFile::Publish() {
  if (rename(temporary_.c_str(), target_.c_str()) != 0) return FileError(path_, errno);
  has_temporary_name_ = false;
  return absl::OkStatus();
}

absl::Status WriteWholeFile(const std::string& path, std::string_view contents) {
  ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path));
  RETURN_IF_ERROR(file->Append(AsBytes(contents)));
  RETURN_IF_ERROR(file->Finish());
  return file->Publish();
}

}  // namespace truestack
