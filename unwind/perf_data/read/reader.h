// Reads a recording: its header, then its records in time order.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/io/regular_file.h"
#include "unwind/perf_data/build_ids.h"
#include "unwind/perf_data/read/data_file.h"
#include "unwind/perf_data/read/hiperf_stacks.h"
#include "unwind/perf_data/records.h"

namespace truestack {

// Receives one line about input that is flawed but usable.
using Warn = std::function<void(const std::string&)>;

}  // namespace truestack

namespace truestack::perf {

using RecordHandler = std::function<absl::Status(const Record&)>;

// In bytes of records as they are stored.
struct Progress {
  uint64_t consumed = 0;
  std::optional<uint64_t> total;  // None for a pipe.
};

class Reader {
 public:
  // `path` is a file, a FIFO, a directory from `perf record --threads`, or "-" for the standard
  // input. A `tap` outlives the reader.
  static absl::StatusOr<std::unique_ptr<Reader>> Open(const std::string& path, Warn warn,
                                                      Tap* tap = nullptr);

  // Has at least one event. In pipe mode, ReadRecords() may add events and build IDs.
  const Header& header() const { return builder_.header(); }
  const RecordDecoder& decoder() const { return builder_.decoder(); }

  // Stops at the first error, be it the file's or the handler's. The records before a damaged one
  // are all given. Another call starts over, which a pipe cannot.
  absl::Status ReadRecords(const RecordHandler& handle);

  // The handler may call these. They are final once ReadRecords() has succeeded.
  // Whether the file ends before its data does.
  bool is_cut() const { return is_cut_; }
  uint64_t lost_samples() const { return omissions_.lost_samples(); }
  Progress progress() const;
  // Whether the bytes of the record in hand last as long as the reader.
  bool record_lasts() const { return record_lasts_; }

  // For those who read header() on other threads.
  void CallBeforeHeaderChanges(std::function<void()> call) {
    builder_.CallBeforeChanges(std::move(call));
  }

 private:
  explicit Reader(Warn warn) : warn_(std::move(warn)) {}

  absl::Status OpenPipeMode(std::unique_ptr<Input> input);
  absl::Status OpenFileMode(std::unique_ptr<Input> input, const std::string& path);
  absl::Status ReadPreamble();
  absl::Status Merge(const RecordHandler& handle);
  absl::Status Deliver(const DataFile& file, const RecordHandler& handle);
  absl::Status CheckEnd(const DataFile& file);
  void NoteCut();
  void WarnOfDamagedSections();
  void WarnOfFlaws();

  Warn warn_;
  Tap* tap_ = nullptr;
  std::string name_;
  HeaderBuilder builder_;
  Omissions omissions_;
  HiperfStacks hiperf_stacks_;
  std::vector<std::unique_ptr<DataFile>> files_;
  bool record_lasts_ = false;
  bool is_cut_ = false;
  bool is_unfinished_ = false;  // The file's own header shows the cut.
  bool has_started_ = false;
  bool has_warned_of_sections_ = false;
  bool has_warned_of_flaws_ = false;
  uint64_t newest_sample_ = 0;
  uint64_t late_samples_ = 0;
};

}  // namespace truestack::perf
