// A regular file, which unlike a pipe can be read in any order.
#pragma once

#include "unwind/io/file_watch.h"
#include "unwind/perf_data/read/input.h"

namespace truestack::perf {

class FileInput : public Input {
 public:
  // The input starts at the descriptor's position, and takes `fd` over. The file is mapped if there
  // is room for it.
  static absl::StatusOr<std::unique_ptr<FileInput>> Open(const std::string& name, int fd);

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

}  // namespace truestack::perf
