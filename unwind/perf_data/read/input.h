// The bytes of one file or pipe, read from front to back in flat memory.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/io/byte_reader.h"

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

}  // namespace truestack::perf
