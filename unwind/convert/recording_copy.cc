#include "unwind/convert/recording_copy.h"

#include <algorithm>
#include <array>
#include <map>

#include "unwind/io/byte_writer.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/events.h"

namespace truestack {
namespace {

using perf::kFeaturesField;
using perf::kSectionSize;

// Places in struct perf_event_attr.
constexpr size_t kSampleType = 24;
constexpr size_t kFlags = 40;
constexpr size_t kUserRegistersAndStack = 80;
constexpr size_t kEndOfUserStack = 92;

constexpr uint32_t kFirstSimpleperfRecord = 32768;

// The end of perf's start-up records stays behind them, and simpleperf's own stay by their samples.
bool KeepsItsTime(uint32_t type) {
  return type < perf::kFirstToolRecord || type == perf::kRecordFinishedInit ||
         type >= kFirstSimpleperfRecord;
}

// This and the next change `bytes` in place, from `offset` on. The attribute may be of any version.
// An event that is not converted stays as it is, with any registers.
void ConvertAttr(std::string& bytes, size_t offset, size_t size, std::endian order) {
  const ByteReader attr = ByteReader(AsBytes(bytes), order).At(offset).Slice(size);
  const uint64_t fields = attr.At(kSampleType).U64();
  if (attr.remaining() < perf::kSmallestAttrSize || !IsConverted(perf::DecodeEventAttr(attr)))
    return;
  const auto put = [&](size_t place, uint64_t word) {
    bytes.replace(offset + place, 8, AsText(ByteWriter(order).U64(word).bytes()));
  };
  // A big-endian compiler fills bit fields from the top bit down.
  constexpr int kExclusion = std::countr_zero<uint64_t>(perf::kFlagExcludeUserCallchain);
  const int exclusion = order == std::endian::little ? kExclusion : 63 - kExclusion;
  put(kFlags, attr.At(kFlags).U64() & ~(uint64_t{1} << exclusion));
  put(kSampleType,
      (fields | perf::kSampleCallchain) & ~(perf::kSampleRegsUser | perf::kSampleStackUser));
  for (size_t place = kUserRegistersAndStack; place < std::min(size, kEndOfUserStack); ++place)
    bytes[offset + place] = 0;
}

// For the EVENT_DESC feature.
void ConvertEventDescriptions(std::string& bytes, size_t offset, std::endian order) {
  const std::string original = bytes;
  ByteReader in = ByteReader(AsBytes(original), order).At(offset);
  const uint32_t events = in.U32();
  const uint32_t attr_size = in.U32();
  for (uint32_t event = 0; event < events && in.ok(); ++event) {
    ConvertAttr(bytes, in.position(), attr_size, order);
    in.Skip(attr_size);
    const uint32_t ids = in.U32();
    in.Skip(in.U32());
    in.TakeArray(ids, 8);
  }
}

}  // namespace

std::optional<std::string_view> ReasonToKeep(const perf::Event& event) {
  if (!event.has_call_graph()) return std::nullopt;
  if (event.flags & perf::kFlagDeferCallchain) return "its user callchains are deferred";
  if (event.has_chain_in_raw()) return "its callchains are in its raw data";
  const uint64_t branches =
      (event.sample_fields & perf::kSampleBranchStack) ? event.branch_sample_type : 0;
  if (branches & perf::kBranchCallStack) return "its call stacks are in its branch records";
  // A later flag of either kind may add a field, and move those that would be rewritten.
  const uint64_t counters = (event.sample_fields & perf::kSampleRead) ? event.read_format : 0;
  if (branches >= 2 * perf::kBranchCounters || counters >= 2 * perf::kReadLost)
    return "the layout of its samples is newer than this truestack";
  return std::nullopt;
}

// What lies around the records of a file-mode recording: the header and the events before them,
// and the features after.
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

// The order is perf's: IDs, attributes, event types.
absl::Status FileFrame::Begin(OutputFile& out) {
  const std::string_view header = AsText(file_.At(0).Rest());
  if (header.find_first_not_of('\0', perf::kFileHeaderSize) != std::string_view::npos) {
    return absl::UnimplementedError(
        "the recording's header has fields that are newer than this truestack, and would be lost");
  }
  ByteWriter ids;
  ByteWriter attrs(file_.order());
  for (const auto& [attr, its_ids] : layout_.attrs_and_ids) {
    std::string converted(AsText(attr));
    ConvertAttr(converted, 0, converted.size(), file_.order());
    attrs.Append(AsBytes(converted)).U64(perf::kFileHeaderSize + ids.size()).U64(its_ids.size());
    ids.Append(its_ids);
  }
  const uint64_t attrs_begin = perf::kFileHeaderSize + ids.size();
  const uint64_t types_begin = attrs_begin + attrs.size();
  const Bytes types = layout_.event_types;
  data_begin_ = types_begin + types.size();

  ByteWriter start(file_.order());
  start.Append(file_.At(0).Take(8)).U64(perf::kFileHeaderSize);
  start.U64(attrs.size() / layout_.attrs_and_ids.size()).U64(attrs_begin).U64(attrs.size());
  start.U64(data_begin_).U64(0).U64(types.empty() ? 0 : types_begin).U64(types.size());
  start.Zeros(perf::kFeatureLimit / 8).Append(ids.bytes()).Append(attrs.bytes()).Append(types);
  return out.Append(start.bytes());
}

// perf's index opens with a count, and simpleperf's does not.
void FileFrame::MoveTraces(std::string& index) const {
  for (size_t entry = index.size() % kSectionSize; entry < index.size(); entry += kSectionSize) {
    const auto moved =
        trace_places_.find(ByteReader(AsBytes(index), file_.order()).At(entry).U64());
    if (moved == trace_places_.end()) continue;
    index.replace(entry, 8, AsText(ByteWriter(file_.order()).U64(moved->second).bytes()));
  }
}

absl::Status FileFrame::End(std::optional<int64_t> written_at, OutputFile& out) {
  constexpr uint64_t kDataSizeField = 48;
  const ByteWriter data_size = ByteWriter(file_.order()).U64(out.size() - data_begin_);
  RETURN_IF_ERROR(out.Overwrite(kDataSizeField, data_size.bytes()));

  // The files of a directory have become one.
  const size_t dropped = std::erase_if(layout_.features, [](const auto& feature) {
    return feature.first == perf::kFeatureDirectory || !feature.second.ok();
  });
  const ByteWriter time = ByteWriter(file_.order()).U64(written_at.value_or(0));
  if (written_at)
    layout_.features[perf::kFeatureWrittenAt] = ByteReader(time.bytes(), file_.order());
  std::array<uint64_t, perf::kFeatureLimit / 64> present = {};
  ByteWriter index(file_.order());
  uint64_t offset = out.size() + layout_.features.size() * kSectionSize;
  for (const auto& [feature, section] : layout_.features) {
    present[feature / 64] |= uint64_t{1} << feature % 64;
    index.U64(offset).U64(section.remaining());
    offset += section.remaining();
  }
  RETURN_IF_ERROR(out.Append(index.bytes()));
  for (auto [feature, section] : layout_.features) {
    std::string bytes(AsText(section.Rest()));
    if (feature == perf::kFeatureEventDescription)
      ConvertEventDescriptions(bytes, 0, file_.order());
    if (feature == perf::kFeatureAuxtraceIndex) MoveTraces(bytes);
    RETURN_IF_ERROR(out.Append(AsBytes(bytes)));
  }

  // The original is in the longs of the machine that wrote it, which may have 32 bits.
  if (dropped == 0 && !written_at && !layout_.features.empty())
    return out.Overwrite(kFeaturesField, file_.At(kFeaturesField).Take(sizeof(present)));
  ByteWriter bitmap(file_.order());
  for (const uint64_t word : present) bitmap.U64(word);
  return out.Overwrite(kFeaturesField, bitmap.bytes());
}

RecordingCopy::RecordingCopy(OutputFile& out) : out_(out) {}
RecordingCopy::~RecordingCopy() = default;

absl::Status RecordingCopy::OnStart(const ByteReader& start, const perf::FileLayout* layout) {
  order_ = start.order();
  packed_ = ByteWriter(order_);
  if (layout == nullptr) return out_.Append(start.At(0).Rest());
  if (const auto found = layout->features.find(perf::kFeatureCompressed);
      found != layout->features.end()) {
    StartCompressing(found->second);
  }
  frame_ = std::make_unique<FileFrame>(start, *layout);
  return frame_->Begin(out_);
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
