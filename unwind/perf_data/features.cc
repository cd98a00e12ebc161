#include "unwind/perf_data/features.h"

#include "unwind/perf_data/event_attr.h"

namespace truestack::perf {
namespace {

constexpr size_t kBuildIdField = 20;

std::string DecodeString(ByteReader& in) { return std::string(in.PaddedString(in.U32())); }

void EncodeString(std::string_view text, ByteWriter& out) {
  ByteWriter padded;
  padded.CString(text).Align(64);
  out.U32(padded.size()).Append(padded.bytes());
}

void DecodeBuildIds(ByteReader& in, Header& header) {
  while (!in.done()) {
    in.Skip(4);
    const uint16_t misc = in.U16();
    ByteReader entry = in.Slice(in.U16() - kRecordHeaderSize);
    entry.Skip(4);
    ByteReader id = entry.Slice(kBuildIdField);
    const size_t stated_size = entry.Slice(4).U8();
    const Bytes bytes = id.Take((misc & kMiscBuildIdSize) ? stated_size : kBuildIdField);
    const std::string path(entry.PaddedString(entry.remaining()));
    if (!entry.ok() || !id.ok()) return in.Fail();
    header.build_ids[path] = AsText(bytes);
  }
}

void EncodeBuildIds(const Header& header, ByteWriter& out) {
  for (const auto& [path, whole_id] : header.build_ids) {
    const std::string_view id = std::string_view(whole_id).substr(0, kBuildIdField);
    ByteWriter name;
    name.CString(path).Align(64);
    out.U32(0).U16(kMiscUser | kMiscBuildIdSize).U16(36 + name.size()).U32(UINT32_MAX);
    out.Append(AsBytes(id)).Zeros(kBuildIdField - id.size()).U8(id.size()).Zeros(3);
    out.Append(name.bytes());
  }
}

void DecodeEventNames(ByteReader& in, Header& header) {
  const uint32_t count = in.U32();
  const uint32_t attr_size = in.U32();
  for (size_t i = 0; i < count && i < header.events.size() && in.ok(); ++i) {
    in.Skip(attr_size);
    const uint32_t ids = in.U32();
    header.events[i].name = DecodeString(in);
    in.TakeArray(ids, 8);
  }
}

void EncodeEventNames(const Header& header, ByteWriter& out) {
  out.U32(header.events.size()).U32(kEncodedAttrSize);
  for (const Event& event : header.events) {
    EncodeEventAttr(event, out);
    out.U32(event.ids.size());
    EncodeString(event.name, out);
    for (const uint64_t id : event.ids) out.U64(id);
  }
}

}  // namespace

bool DecodeFeature(int feature, ByteReader section, Header& header) {
  switch (feature) {
    case kFeatureBuildId:
      DecodeBuildIds(section, header);
      break;
    case kFeatureVersion:
      header.tool_version = DecodeString(section);
      break;
    case kFeatureArch:
      header.arch = DecodeString(section);
      break;
    case kFeatureCpuDescription:
      header.cpu_description = DecodeString(section);
      break;
    case kFeatureCommandLine:
      for (uint32_t left = section.U32(); left > 0 && section.ok(); --left) {
        header.command_line.push_back(DecodeString(section));
      }
      break;
    case kFeatureEventDescription:
      DecodeEventNames(section, header);
      break;
    default:
      break;
  }
  return section.ok();
}

std::map<Feature, ByteWriter> EncodeFeatures(const Header& header) {
  std::map<Feature, ByteWriter> sections;
  const auto section = [&](Feature feature) -> ByteWriter& {
    return sections.try_emplace(feature, header.byte_order).first->second;
  };
  if (!header.build_ids.empty()) EncodeBuildIds(header, section(kFeatureBuildId));
  EncodeString(header.tool_version, section(kFeatureVersion));
  EncodeString(header.arch, section(kFeatureArch));
  section(kFeatureCpuCount).U32(1).U32(1);
  EncodeString(header.cpu_description, section(kFeatureCpuDescription));
  section(kFeatureCommandLine).U32(header.command_line.size());
  for (const std::string& word : header.command_line)
    EncodeString(word, section(kFeatureCommandLine));
  EncodeEventNames(header, section(kFeatureEventDescription));
  return sections;
}

}  // namespace truestack::perf
