// Writes a copy of the recording that it taps, in the same mode and compression, with the events
// converted.
#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <string>

#include "unwind/io/output_file.h"
#include "unwind/perf_data/read/tap.h"
#include "unwind/perf_data/records.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack {

// Why the event's samples have to be copied as they are, though it has a call graph: perf finds
// more of a stack in them than we do.
std::optional<std::string_view> ReasonToKeep(const perf::Event& event);

inline bool IsConverted(const perf::Event& event) {
  return event.has_call_graph() && !ReasonToKeep(event);
}

class FileFrame;

// What a tool wrote to describe the recording keeps its order, and goes out as soon as it is read:
// perf acts on such a record at once too. The rest comes back through Add(), in time order.
class RecordingCopy final : public perf::Tap {
 public:
  explicit RecordingCopy(OutputFile& out);
  ~RecordingCopy() override;

  absl::Status OnStart(const ByteReader& start, const perf::FileLayout* layout) override;
  absl::Status OnRecord(const perf::StoredRecord& record, bool is_queued,
                        perf::RecordSplitter& source) override;
  bool keeps_everything() const override { return true; }

  // For each record that the reader gives, or what takes its place.
  absl::Status Add(Bytes record);
  // In file mode, `written_at` is stored if it is given.
  absl::Status End(std::optional<int64_t> written_at);

 private:
  void StartCompressing(ByteReader feature);
  std::string Converted(const perf::StoredRecord& record);
  absl::Status CopyPayload(const perf::StoredRecord& record, uint64_t place,
                           perf::RecordSplitter& source);
  absl::Status WritePacked();
  absl::Status FlushCompressor();

  OutputFile& out_;
  std::endian order_ = std::endian::little;
  std::unique_ptr<FileFrame> frame_;  // Null in pipe mode.
  std::optional<perf::Compressor> compressor_;
  ByteWriter packed_;
};

}  // namespace truestack
