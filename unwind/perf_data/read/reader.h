// Reads a recording: its header, then its records in time order.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/perf_data/records.h"

namespace truestack {

// Receives one line about input that is flawed but usable.
using Warn = std::function<void(const std::string&)>;

}  // namespace truestack

namespace truestack::perf {

class RecordDecoder;
class Tap;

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

  virtual ~Reader() = default;

  // Has at least one event. In pipe mode, ReadRecords() may add events and build IDs.
  virtual const Header& header() const = 0;
  virtual const RecordDecoder& decoder() const = 0;

  // Stops at the first error, be it the file's or the handler's. The records before a damaged one
  // are all given. Another call starts over, which a pipe cannot.
  virtual absl::Status ReadRecords(const RecordHandler& handle) = 0;

  // The handler may call these. They are final once ReadRecords() has succeeded.
  // Whether the file ends before its data does.
  virtual bool is_cut() const = 0;
  virtual uint64_t lost_samples() const = 0;
  virtual Progress progress() const = 0;
  // Whether the bytes of the record in hand last as long as the reader.
  virtual bool record_lasts() const = 0;

  // For those who read header() on other threads.
  virtual void CallBeforeHeaderChanges(std::function<void()> call) = 0;
};

}  // namespace truestack::perf
