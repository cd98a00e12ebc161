#include "unwind/convert/file_frame.h"

#include <array>

#include "unwind/convert/converted_attr.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

using perf::kFeaturesField;
using perf::kSectionSize;

}  // namespace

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

}  // namespace truestack
