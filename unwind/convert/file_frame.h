// What lies around the records of a converted file-mode recording: the header and the events
// before them, and the features after.
#pragma once

#include <map>

#include "unwind/io/output_file.h"
#include "unwind/perf_data/read/tap.h"

namespace truestack {

class FileFrame {
 public:
  // The bytes of the original `file` outlive this.
  FileFrame(const ByteReader& file, perf::FileLayout layout)
      : file_(file), layout_(std::move(layout)) {}

  // Append the records to `out` between these two calls.
  absl::Status Begin(OutputFile& out);
  absl::Status End(std::optional<int64_t> written_at, OutputFile& out);

  // An index among the features finds each hardware trace by its place in the file.
  void MoveTrace(uint64_t from, uint64_t to) { trace_places_[from] = to; }

 private:
  void MoveTraces(std::string& index) const;

  ByteReader file_;
  perf::FileLayout layout_;
  uint64_t data_begin_ = 0;
  std::map<uint64_t, uint64_t> trace_places_;
};

}  // namespace truestack
