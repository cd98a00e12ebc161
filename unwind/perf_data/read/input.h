// The bytes of one file or pipe, read from front to back in flat memory.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/io/byte_reader.h"
#include "unwind/io/descriptor.h"
#include "unwind/io/file_watch.h"

namespace truestack::perf {

inline constexpr const char* kStandardInputName = "<stdin>";

class Input {
 public:
  // `path` is a regular file, a FIFO, or "-" for the standard input.
  static absl::StatusOr<std::unique_ptr<Input>> Open(const std::string& path);

  virtual ~Input() = default;

  const std::string& name() const { return name_; }
  uint64_t position() const { return position_; }
  // "NAME: offset N: CAUSE".
  absl::Status Damage(uint64_t offset, std::string_view cause) const;

  // The next `size` bytes, or fewer at the end. They last until the next Peek() or Skip(), except
  // that bytes of a mapped file last as long as the input.
  virtual absl::StatusOr<Bytes> Peek(size_t size) = 0;
  // Returns how far it got.
  virtual absl::StatusOr<uint64_t> Skip(uint64_t size) = 0;

 protected:
  explicit Input(std::string name) : name_(std::move(name)) {}

  uint64_t position_ = 0;

 private:
  std::string name_;
};

// A regular file, which unlike a pipe can be read in any order.
class FileInput : public Input {
 public:
  // The input starts at the descriptor's position. The file is mapped if there is room for it.
  static absl::StatusOr<std::unique_ptr<FileInput>> Open(const std::string& name, Descriptor file);

  uint64_t size() const { return size_; }
  void Seek(uint64_t position) { position_ = position; }
  // Bytes that last as long as the input. Not ok() unless the file has them all.
  virtual ByteReader Part(uint64_t offset, uint64_t size, std::endian order) = 0;

 protected:
  FileInput(const std::string& name, int fd, uint64_t size);

 private:
  FileWatch watch_;
  uint64_t size_;
};

// A regular file, mapped so that nothing is copied, with few of its pages resident.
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

// A regular file that there is no room to map, read through one buffer.
class BufferedInput final : public FileInput {
 public:
  // The input is the file from `start` to `end`.
  BufferedInput(const std::string& name, Descriptor file, uint64_t start, uint64_t end)
      : FileInput(name, file.get(), end - start), file_(std::move(file)), start_(start) {}

  absl::StatusOr<Bytes> Peek(size_t size) override;
  absl::StatusOr<uint64_t> Skip(uint64_t size) override;
  ByteReader Part(uint64_t offset, uint64_t size, std::endian order) override;

 private:
  absl::Status ReadAt(uint64_t offset, uint64_t size, std::string& bytes) const;

  Descriptor file_;
  uint64_t start_;
  std::string buffer_;
  uint64_t buffer_offset_ = 0;
  std::deque<std::string> parts_;
};

// Copies the rest of `input` to a temporary file that has no name, and opens that.
absl::StatusOr<std::unique_ptr<Input>> Spool(Input& input);

}  // namespace truestack::perf
