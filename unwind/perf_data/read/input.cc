#include "unwind/perf_data/read/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "unwind/io/input_files.h"
#include "unwind/io/memory_room.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"

namespace truestack::perf {
namespace {

// One fault can map the neighbours of a page too, up to a huge page of them.
constexpr size_t kFaultReach = 2 << 20;

constexpr uint64_t kFileBufferSize = 256 << 10;

constexpr size_t kPipeBufferSize = 256 << 10;

// A pipe, or anything else that can be read only once, through one buffer.
class PipeInput final : public Input {
 public:
  PipeInput(std::string name, Descriptor pipe);

  absl::StatusOr<Bytes> Peek(size_t size) override;
  absl::StatusOr<uint64_t> Skip(uint64_t size) override;

 private:
  absl::Status ReadMore();

  Descriptor pipe_;
  std::vector<uint8_t> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool ended_ = false;
};

PipeInput::PipeInput(std::string name, Descriptor pipe)
    : Input(std::move(name)), pipe_(std::move(pipe)), buffer_(kPipeBufferSize) {
  // perf loses samples while it waits for us, so give it more room where the kernel allows.
  fcntl(pipe_.get(), F_SETPIPE_SZ, 1 << 20);
}

absl::Status PipeInput::ReadMore() {
  const ssize_t count = read(pipe_.get(), buffer_.data() + end_, buffer_.size() - end_);
  if (count >= 0) {
    end_ += count;
    ended_ = count == 0;
  } else if (errno == EAGAIN) {
    pollfd readable = {.fd = pipe_.get(), .events = POLLIN};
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

}  // namespace

absl::StatusOr<std::unique_ptr<Input>> Input::Open(const std::string& path) {
  const bool is_stdin = path == "-";
  const std::string name = is_stdin ? kStandardInputName : path;
  struct stat status {};
  if ((is_stdin ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) {
    return FileError(name, errno);
  }
  if (S_ISDIR(status.st_mode)) return FileError(name, EISDIR);
  if (is_stdin && isatty(STDIN_FILENO)) {
    return absl::InvalidArgumentError(name + ": a terminal, not a recording");
  }
  // Merely opening a device can have effects.
  if (!is_stdin && !S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode)) {
    return absl::InvalidArgumentError(name + ": not a regular file or a pipe");
  }
  Descriptor file = is_stdin ? Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0))
                             : Descriptor::Open(path.c_str(), O_RDONLY);
  if (!file) return FileError(name, errno);
  NoteInput(status);
  if (S_ISREG(status.st_mode)) return FileInput::Open(name, std::move(file));
  return std::make_unique<PipeInput>(name, std::move(file));
}

absl::Status Input::Damage(uint64_t offset, std::string_view cause) const {
  return absl::DataLossError(absl::StrCat(name_, ": offset ", offset, ": ", std::string(cause)));
}

FileInput::FileInput(const std::string& name, int fd, uint64_t size)
    : Input(name),
      watch_(name == kStandardInputName ? "/dev/stdin" : name, fd, FileWatch::kMayGrow),
      size_(size) {}

absl::StatusOr<std::unique_ptr<FileInput>> FileInput::Open(const std::string& name,
                                                           Descriptor file) {
  const off_t position = lseek(file.get(), 0, SEEK_CUR);
  const off_t end = lseek(file.get(), 0, SEEK_END);
  if (position < 0 || end < 0) return FileError(name, errno);
  const uint64_t start = std::min(position, end);
  if (HasRoomToSpare(end)) {
    if (auto mapped = MappedInput::Map(name, file.get(), start, end)) return mapped;
  }
  return std::make_unique<BufferedInput>(name, std::move(file), start, end);
}

std::unique_ptr<MappedInput> MappedInput::Map(const std::string& name, int fd, size_t start,
                                              size_t end) {
  void* data = end > 0 ? mmap(nullptr, end, PROT_READ, MAP_PRIVATE, fd, 0) : nullptr;
  if (data == MAP_FAILED) return nullptr;
  const std::span mapping(static_cast<uint8_t*>(data), end);
  return std::unique_ptr<MappedInput>(new MappedInput(name, fd, mapping, start));
}

MappedInput::~MappedInput() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

Bytes MappedInput::Next(uint64_t size) const {
  ByteReader rest = ByteReader(bytes_).At(position_);
  return rest.Take(std::min<uint64_t>(size, rest.remaining()));
}

absl::StatusOr<Bytes> MappedInput::Peek(size_t size) { return Next(size); }

absl::StatusOr<uint64_t> MappedInput::Skip(uint64_t size) {
  const Bytes skipped = Next(size);
  // Samples with stack dumps are all as long, and so far apart that the CPU sees no pattern.
  constexpr uint64_t kRecordsAhead = 4;
  constexpr uint64_t kBeforeDump = 320;
  if (const Bytes ahead = Next(kRecordsAhead * skipped.size() + kBeforeDump);
      skipped.size() > kBeforeDump && ahead.size() > kBeforeDump + 64) {
    for (uint64_t back = 1; back <= kBeforeDump + 64; back += 64)
      __builtin_prefetch(&ahead[ahead.size() - back]);
  }
  Touch(skipped);
  position_ += skipped.size();
  return skipped.size();
}

ByteReader MappedInput::Part(uint64_t offset, uint64_t size, std::endian order) {
  return ByteReader(bytes_, order).At(offset).Slice(size);
}

void MappedInput::Touch(Bytes part) {
  if (part.empty()) return;
  const size_t offset = part.data() - mapping_.data();
  touched_begin_ = std::min(touched_begin_, offset);
  touched_end_ = std::max(touched_end_, offset + part.size());
  touched_size_ += part.size();
  if (touched_size_ < resident_limit_) return;
  // Threads that lag behind the reader may have mapped earlier pages again.
  std::shift_right(earlier_begins_.begin(), earlier_begins_.end(), 1);
  earlier_begins_.front() = touched_begin_;
  const size_t earliest = std::ranges::min(earlier_begins_);
  const size_t begin = (std::max(earliest, kFaultReach) / kFaultReach - 1) * kFaultReach;
  const size_t end = std::min(touched_end_ + kFaultReach, mapping_.size());
  madvise(mapping_.data() + begin, end - begin, MADV_DONTNEED);
  touched_size_ = touched_end_ = 0;
  touched_begin_ = SIZE_MAX;
}

absl::Status BufferedInput::ReadAt(uint64_t offset, uint64_t size, std::string& bytes) const {
  if (size > bytes.max_size()) return FileError(name(), ENOMEM);
  bytes.resize(size);
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        pread(file_.get(), &bytes[done], size - done, static_cast<off_t>(start_ + offset + done));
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
    RETURN_IF_ERROR(ReadAt(position_, std::min(std::max(wanted, kFileBufferSize), left), buffer_));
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

absl::StatusOr<std::unique_ptr<Input>> Spool(Input& input) {
  const char* chosen = std::getenv("TMPDIR");
  const std::string directory = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const std::string target = input.name() + ": copying a file-mode recording to " + directory;
  Descriptor copy = MakeUnnamedFile(directory);
  if (!copy) return FileError(target, errno);
  while (true) {
    ASSIGN_OR_RETURN(const Bytes bytes, input.Peek(kPipeBufferSize));
    if (bytes.empty()) break;
    if (!copy.Write(AsText(bytes))) return FileError(target, errno);
    RETURN_IF_ERROR(input.Skip(bytes.size()).status());
  }
  if (lseek(copy.get(), 0, SEEK_SET) != 0) return FileError(target, errno);
  return FileInput::Open(input.name(), std::move(copy));
}

}  // namespace truestack::perf
