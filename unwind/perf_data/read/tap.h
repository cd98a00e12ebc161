// Shows a recording as it is stored, with all that a Reader keeps to itself or skips.
#pragma once

#include "unwind/perf_data/read/file_layout.h"
#include "unwind/perf_data/read/record_splitter.h"

namespace truestack::perf {

// An error ends the reading.
class Tap {
 public:
  virtual ~Tap() = default;

  // `start` is the header. In file mode it lasts as long as the reader. In pipe mode `layout` is
  // null.
  virtual absl::Status OnStart(const ByteReader& start, const FileLayout* layout) = 0;
  // Once for each record, before any handler gets it. One that `is_queued` will reach the handler
  // when its time comes. `source` has the payload.
  virtual absl::Status OnRecord(const StoredRecord& record, bool is_queued,
                                RecordSplitter& source) = 0;
  // If so, the reader does not warn of what it skips.
  virtual bool keeps_everything() const { return false; }
};

}  // namespace truestack::perf
