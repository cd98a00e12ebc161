#include "unwind/perf_data/read/buffered_input.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack::perf {
namespace {

constexpr uint64_t kBufferSize = 256 << 10;

}  // namespace

BufferedInput::~BufferedInput() { close(fd_); }

absl::Status BufferedInput::ReadAt(uint64_t offset, uint64_t size, std::string& bytes) const {
  if (size > bytes.max_size()) return FileError(name(), ENOMEM);
  bytes.resize(size);
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        pread(fd_, &bytes[done], size - done, static_cast<off_t>(start_ + offset + done));
    if (count > 0) {
      done += count;
    } else if (count == 0 || errno != EINTR) {
      bytes.clear();
      return count == 0 ? absl::AbortedError(name() + ": changed while it was being read")
                        : FileError(name(), errno);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Bytes> BufferedInput::Peek(size_t size) {
  const uint64_t left = this->size() - position_;
  const uint64_t wanted = std::min<uint64_t>(size, left);
  if (position_ < buffer_offset_ || position_ + wanted > buffer_offset_ + buffer_.size()) {
    buffer_offset_ = position_;
    RETURN_IF_ERROR(ReadAt(position_, std::min(std::max(wanted, kBufferSize), left), buffer_));
  }
  return AsBytes(buffer_).subspan(position_ - buffer_offset_, wanted);
}

absl::StatusOr<uint64_t> BufferedInput::Skip(uint64_t size) {
  const uint64_t skipped = std::min(size, this->size() - position_);
  position_ += skipped;
  return skipped;
}

ByteReader BufferedInput::Part(uint64_t offset, uint64_t size, std::endian order) {
  const bool is_inside = offset <= this->size() && size <= this->size() - offset;
  if (is_inside && ReadAt(offset, size, parts_.emplace_back()).ok())
    return ByteReader(AsBytes(parts_.back()), order);
  ByteReader absent({}, order);
  absent.Fail();
  return absent;
}

}  // namespace truestack::perf
