// A pipe, or anything else that can be read only once, through one buffer.
#pragma once

#include <vector>

#include "unwind/perf_data/read/input.h"

namespace truestack::perf {

class PipeInput final : public Input {
 public:
  // Takes `fd` over.
  PipeInput(std::string name, int fd);
  PipeInput(const PipeInput&) = delete;
  PipeInput& operator=(const PipeInput&) = delete;
  ~PipeInput() override;

  absl::StatusOr<Bytes> Peek(size_t size) override;
  absl::StatusOr<uint64_t> Skip(uint64_t size) override;

 private:
  absl::Status ReadMore();

  int fd_;
  std::vector<uint8_t> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool ended_ = false;
};

// Copies the rest of `input` to a temporary file that has no name, and opens that.
absl::StatusOr<std::unique_ptr<Input>> Spool(Input& input);

}  // namespace truestack::perf
