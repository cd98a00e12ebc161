#include "unwind/perf_data/read/pipe_input.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/file_input.h"

namespace truestack::perf {
namespace {

constexpr size_t kPipeBufferSize = 256 << 10;

absl::Status CopyRest(Input& input, int fd, const std::string& target) {
  while (true) {
    ASSIGN_OR_RETURN(const Bytes bytes, input.Peek(kPipeBufferSize));
    if (bytes.empty()) break;
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0) return FileError(target, errno);
    RETURN_IF_ERROR(input.Skip(written).status());
  }
  return lseek(fd, 0, SEEK_SET) == 0 ? absl::OkStatus() : FileError(target, errno);
}

}  // namespace

PipeInput::PipeInput(std::string name, int fd)
    : Input(std::move(name)), fd_(fd), buffer_(kPipeBufferSize) {
  // perf loses samples while it waits for us, so give it more room where the kernel allows.
  fcntl(fd_, F_SETPIPE_SZ, 1 << 20);
}

PipeInput::~PipeInput() { close(fd_); }

absl::Status PipeInput::ReadMore() {
  const ssize_t count = read(fd_, buffer_.data() + end_, buffer_.size() - end_);
  if (count >= 0) {
    end_ += count;
    ended_ = count == 0;
  } else if (errno == EAGAIN) {
    pollfd readable = {.fd = fd_, .events = POLLIN};
    poll(&readable, 1, -1);
  } else if (errno != EINTR) {
    return FileError(name(), errno);
  }
  return absl::OkStatus();
}

absl::StatusOr<Bytes> PipeInput::Peek(size_t size) {
  if (end_ - begin_ < size) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    if (buffer_.size() < size) buffer_.resize(size);
    while (end_ < size && !ended_) RETURN_IF_ERROR(ReadMore());
  }
  return Bytes(buffer_).subspan(begin_, std::min(size, end_ - begin_));
}

absl::StatusOr<uint64_t> PipeInput::Skip(uint64_t size) {
  uint64_t left = size;
  while (left > 0) {
    ASSIGN_OR_RETURN(const Bytes bytes, Peek(std::min<uint64_t>(left, kPipeBufferSize)));
    if (bytes.empty()) break;
    begin_ += bytes.size();
    position_ += bytes.size();
    left -= bytes.size();
  }
  return size - left;
}

absl::StatusOr<std::unique_ptr<Input>> Spool(Input& input) {
  const char* chosen = std::getenv("TMPDIR");
  const std::string directory = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const std::string target = input.name() + ": copying a file-mode recording to " + directory;
  std::string path = directory + "/truestack-XXXXXX";
  const int fd = mkostemp(path.data(), O_CLOEXEC);
  if (fd < 0) return FileError(target, errno);
  unlink(path.c_str());
  if (absl::Status status = CopyRest(input, fd, target); !status.ok()) {
    close(fd);
    return status;
  }
  return FileInput::Open(input.name(), fd);
}

}  // namespace truestack::perf
