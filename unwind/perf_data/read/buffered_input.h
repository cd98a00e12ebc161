// A regular file that there is no room to map, read through one buffer.
#pragma once

#include <deque>

#include "unwind/perf_data/read/file_input.h"

namespace truestack::perf {

class BufferedInput final : public FileInput {
 public:
  // The input is the file from `start` to `end`. Takes `fd` over.
  BufferedInput(const std::string& name, int fd, uint64_t start, uint64_t end)
      : FileInput(name, fd, end - start), fd_(fd), start_(start) {}
  ~BufferedInput() override;

  absl::StatusOr<Bytes> Peek(size_t size) override;
  absl::StatusOr<uint64_t> Skip(uint64_t size) override;
  ByteReader Part(uint64_t offset, uint64_t size, std::endian order) override;

 private:
  absl::Status ReadAt(uint64_t offset, uint64_t size, std::string& bytes) const;

  int fd_;
  uint64_t start_;
  std::string buffer_;
  uint64_t buffer_offset_ = 0;
  std::deque<std::string> parts_;
};

}  // namespace truestack::perf
