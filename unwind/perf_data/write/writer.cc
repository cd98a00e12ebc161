#include "unwind/perf_data/write/writer.h"

#include <array>

#include "unwind/io/status_macros.h"
#include "unwind/perf_data/event_attr.h"
#include "unwind/perf_data/features.h"

namespace truestack::perf {
namespace {

constexpr uint64_t kAttrEntrySize = kEncodedAttrSize + 16;

// What lies between the file header and the data: the attributes, then their IDs.
ByteWriter EncodeEvents(const Header& header) {
  ByteWriter out(header.byte_order);
  uint64_t ids_offset = kFileHeaderSize + header.events.size() * kAttrEntrySize;
  for (const Event& event : header.events) {
    EncodeEventAttr(event, out);
    out.U64(ids_offset).U64(event.ids.size() * 8);
    ids_offset += event.ids.size() * 8;
  }
  for (const Event& event : header.events) {
    for (const uint64_t id : event.ids) out.U64(id);
  }
  return out;
}

}  // namespace

absl::Status BeginFile(const Header& header, OutputFile& file) {
  return file.Append(
      ByteWriter().Zeros(kFileHeaderSize).Append(EncodeEvents(header).bytes()).bytes());
}

absl::Status EndFile(const Header& header, OutputFile& file) {
  const uint64_t data_offset = kFileHeaderSize + EncodeEvents(header).size();
  const uint64_t data_size = file.size() - data_offset;

  const auto features = EncodeFeatures(header);
  ByteWriter index(header.byte_order);
  std::array<uint64_t, kFeatureLimit / 64> present = {};
  uint64_t offset = file.size() + features.size() * 16;
  for (const auto& [feature, section] : features) {
    present[feature / 64] |= uint64_t{1} << feature % 64;
    index.U64(offset).U64(section.size());
    offset += section.size();
  }
  RETURN_IF_ERROR(file.Append(index.bytes()));
  for (const auto& [feature, section] : features) RETURN_IF_ERROR(file.Append(section.bytes()));

  ByteWriter start(header.byte_order);
  start.U64(kMagic).U64(kFileHeaderSize).U64(kAttrEntrySize);
  start.U64(kFileHeaderSize).U64(header.events.size() * kAttrEntrySize);
  start.U64(data_offset).U64(data_size).Zeros(16);
  for (const uint64_t word : present) start.U64(word);
  return file.Overwrite(0, start.bytes());
}

}  // namespace truestack::perf
