#include "unwind/perf_data/read/mapped_input.h"

#include <sys/mman.h>

#include <algorithm>

namespace truestack::perf {
namespace {

// One fault can map the neighbours of a page too, up to a huge page of them.
constexpr size_t kFaultReach = 2 << 20;

}  // namespace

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
  if (const Bytes ahead = Next(kRecordsAhead * skipped.size()); ahead.size() > 64) {
    __builtin_prefetch(&ahead.back() - 7);
    __builtin_prefetch(&ahead.back() + 1);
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

}  // namespace truestack::perf
