#include "unwind/convert/recording_copy.h"

#include <algorithm>

#include "unwind/convert/converted_attr.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr uint32_t kFirstSimpleperfRecord = 32768;

// The end of perf's start-up records stays behind them, and simpleperf's own stay by their samples.
bool KeepsItsTime(uint32_t type) {
  return type < perf::kFirstToolRecord || type == perf::kRecordFinishedInit ||
         type >= kFirstSimpleperfRecord;
}

}  // namespace

absl::Status RecordingCopy::OnStart(const ByteReader& start, const perf::FileLayout* layout) {
  order_ = start.order();
  packed_ = ByteWriter(order_);
  if (layout == nullptr) return out_.Append(start.At(0).Rest());
  if (const auto found = layout->features.find(perf::kFeatureCompressed);
      found != layout->features.end()) {
    StartCompressing(found->second);
  }
  return frame_.emplace(start, *layout).Begin(out_);
}

// perf expands each record into a buffer of the size that the feature states.
void RecordingCopy::StartCompressing(ByteReader feature) {
  constexpr uint32_t kSmallestBuffer = 4096;
  constexpr uint32_t kHighestLevel = 19;  // Those above take hundreds of megabytes.
  feature.Skip(8);                        // The version and the type.
  const uint32_t level = feature.U32();
  feature.Skip(4);  // The ratio.
  const uint32_t buffer = feature.U32();
  if (buffer < kSmallestBuffer || compressor_) return;
  compressor_.emplace(std::min(level, kHighestLevel),
                      std::min<size_t>(buffer, perf::Compressor::kLargestChunk));
}

std::string RecordingCopy::Converted(const perf::StoredRecord& record) {
  std::string bytes(AsText(record.bytes));
  ByteReader body = record.body;
  if (record.type == perf::kRecordAttr) {
    const size_t size = std::max<size_t>(body.At(4).U32(), perf::kSmallestAttrSize);
    ConvertAttr(bytes, perf::kRecordHeaderSize, size, order_);
  } else if (record.type == perf::kRecordFeature) {
    const uint64_t feature = body.U64();
    if (feature == perf::kFeatureEventDescription)
      ConvertEventDescriptions(bytes, perf::kRecordHeaderSize + body.position(), order_);
    if (feature == perf::kFeatureCompressed) StartCompressing(body);
  }
  return bytes;
}

absl::Status RecordingCopy::OnRecord(const perf::StoredRecord& record, bool is_queued,
                                     perf::RecordSplitter& source) {
  if (is_queued && KeepsItsTime(record.type)) return absl::OkStatus();
  RETURN_IF_ERROR(FlushCompressor());
  const uint64_t place = out_.size();
  RETURN_IF_ERROR(out_.Append(AsBytes(Converted(record))));
  if (record.type == perf::kRecordAuxtrace && frame_) frame_->MoveTrace(record.offset, place);
  return CopyPayload(record, place, source);
}

absl::Status RecordingCopy::CopyPayload(const perf::StoredRecord& record, uint64_t place,
                                        perf::RecordSplitter& source) {
  const uint64_t end_of_record = place + ByteReader(record.bytes, order_).At(6).U16();

  while (true) {
    ASSIGN_OR_RETURN(const Bytes piece, source.NextPayload(record));
    if (piece.empty()) break;
    RETURN_IF_ERROR(out_.Append(piece));
  }
  if (!source.lacks_payload()) return absl::OkStatus();
  // The recording was cut here, but older records are still to come, so say what there is.
  ByteWriter size(order_);
  size.Word(record.type == perf::kRecordAuxtrace ? 8 : 4, out_.size() - end_of_record);
  return out_.Overwrite(place + perf::kRecordHeaderSize, size.bytes());
}

absl::Status RecordingCopy::Add(Bytes record) {
  const uint32_t type = ByteReader(record, order_).U32();
  if (!KeepsItsTime(type)) return absl::OkStatus();
  if (!compressor_ || type >= perf::kFirstToolRecord) {
    RETURN_IF_ERROR(FlushCompressor());
    return out_.Append(record);
  }
  compressor_->Add(record, packed_);
  return WritePacked();
}

absl::Status RecordingCopy::WritePacked() {
  RETURN_IF_ERROR(out_.Append(packed_.bytes()));
  packed_.Clear();
  return absl::OkStatus();
}

absl::Status RecordingCopy::FlushCompressor() {
  if (compressor_) compressor_->Flush(packed_);
  return WritePacked();
}

absl::Status RecordingCopy::End(std::optional<int64_t> written_at) {
  RETURN_IF_ERROR(FlushCompressor());
  if (frame_) RETURN_IF_ERROR(frame_->End(written_at, out_));
  return out_.Finish();
}

}  // namespace truestack
