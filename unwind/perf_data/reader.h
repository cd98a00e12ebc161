// Reads a perf.data file: its header, then its records in time order.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/elf/regular_file.h"
#include "unwind/perf_data/records.h"

namespace truestack {

// Receives one line about input that is flawed but usable.
using Warn = std::function<void(const std::string&)>;

}  // namespace truestack

namespace truestack::perf {

using RecordHandler = std::function<absl::Status(const Record&)>;

class Reader {
 public:
  static absl::StatusOr<std::unique_ptr<Reader>> Open(const std::string& path, Warn warn);

  const Header& header() const { return header_; }
  // Whether the file ends before its data does.
  bool is_cut() const { return is_cut_; }

  // Stops at the first error, be it the file's or the handler's.
  absl::Status ReadRecords(const RecordHandler& handle);

 private:
  Reader(std::string path, Warn warn, std::unique_ptr<MappedFile> file)
      : path_(std::move(path)), warn_(std::move(warn)), file_(std::move(file)) {}

  absl::Status ReadHeader();
  absl::Status ReadEvents(uint64_t entry_size, uint64_t offset, uint64_t size);
  void ReadFeatures(ByteReader bitmap, uint64_t index_offset);
  absl::Status Damage(uint64_t offset, std::string_view cause) const;
  ByteReader At(uint64_t offset) const;

  std::string path_;
  Warn warn_;
  std::unique_ptr<MappedFile> file_;
  Header header_;
  uint64_t data_offset_ = 0;
  uint64_t data_size_ = 0;
  bool is_cut_ = false;
};

}  // namespace truestack::perf
