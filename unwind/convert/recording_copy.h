// Writes a copy of the recording that it taps, in the same mode and compression, with the events
// converted.
#pragma once

#include <optional>

#include "unwind/convert/file_frame.h"
#include "unwind/perf_data/write/compressor.h"

namespace truestack {

// What a tool wrote to describe the recording keeps its order, and goes out as soon as it is read:
// perf acts on such a record at once too. The rest comes back through Add(), in time order.
class RecordingCopy final : public perf::Tap {
 public:
  explicit RecordingCopy(OutputFile& out) : out_(out) {}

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
  std::optional<FileFrame> frame_;  // None in pipe mode.
  std::optional<perf::Compressor> compressor_;
  ByteWriter packed_;
};

}  // namespace truestack
