// The pages that a runner has of the sampled process, and what it takes to bring them up to date.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "generators/kernel_model/target.h"
#include "generators/truth/shadow_stack.h"
#include "unwind/io/byte_writer.h"

namespace truestack {

class PageMirror {
 public:
  // The runner has mapped `from_files` by itself. They are in order.
  explicit PageMirror(std::vector<AddressRange> from_files = {})
      : from_files_(std::move(from_files)) {}

  // Appends the pages to unmap and the pages that have changed, as kUnwindSample has them. Those
  // that the unwinder has asked for lately come too, since it is likely to ask again.
  void Update(const Machine& thread, std::span<const AddressRange> in_use, ByteWriter& request);

  // Empty if the process cannot read it.
  Bytes Fetch(const Machine& thread, uint64_t page);

 private:
  struct Page {
    std::string bytes;
    uint64_t updated = 0;  // By this update.
    uint64_t asked = 0;    // After this one.
  };

  bool IsFromFile(uint64_t page) const;

  std::vector<AddressRange> from_files_;
  std::map<uint64_t, Page> pages_;
  uint64_t updates_ = 0;
};

}  // namespace truestack
