// A regular file, mapped so that nothing is copied, with few of its pages resident.
#pragma once

#include <array>

#include "unwind/perf_data/read/file_input.h"

namespace truestack::perf {

class MappedInput final : public FileInput {
 public:
  // The input is the file from `start` to `end`. Null if it cannot be mapped.
  static std::unique_ptr<MappedInput> Map(const std::string& name, int fd, size_t start,
                                          size_t end);

  MappedInput(const MappedInput&) = delete;
  MappedInput& operator=(const MappedInput&) = delete;
  ~MappedInput() override;

  absl::StatusOr<Bytes> Peek(size_t size) override;
  absl::StatusOr<uint64_t> Skip(uint64_t size) override;
  ByteReader Part(uint64_t offset, uint64_t size, std::endian order) override;

  // Says that `part` of the file is in use. Whenever the parts add up to the limit, their pages go
  // back to the page cache. Views stay valid: a page that is needed again is mapped again.
  void Touch(Bytes part);
  void set_resident_limit(size_t limit) { resident_limit_ = limit; }

 private:
  MappedInput(const std::string& name, int fd, std::span<uint8_t> mapping, size_t start)
      : FileInput(name, fd, mapping.size() - start),
        mapping_(mapping),
        bytes_(mapping.subspan(start)) {}

  Bytes Next(uint64_t size) const;

  std::span<uint8_t> mapping_;
  Bytes bytes_;
  size_t resident_limit_ = SIZE_MAX;
  size_t touched_size_ = 0;
  size_t touched_begin_ = SIZE_MAX;
  size_t touched_end_ = 0;
  std::array<size_t, 16> earlier_begins_ = {};
};

}  // namespace truestack::perf
