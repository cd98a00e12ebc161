#include "unwind/perf_data/features.h"

#include "unwind/perf_data/build_ids.h"
#include "unwind/perf_data/event_attr.h"
#include "unwind/perf_data/private_features.h"
#include "unwind/perf_data/tracepoint_names.h"

namespace truestack::perf {
namespace {

// Far more than execve() passes in practice. It keeps a damaged count from filling memory.
constexpr uint32_t kMaxCommandLineWords = 1 << 18;
constexpr uint32_t kFileDigestsVersion = 1;

std::string DecodeString(ByteReader& in) { return std::string(in.PaddedString(in.U32())); }

void EncodeString(std::string_view text, ByteWriter& out) {
  ByteWriter padded;
  padded.CString(text).Align(64);
  out.U32(padded.size()).Append(padded.bytes());
}

void DecodeEventNames(ByteReader& in, Header& header) {
  const uint32_t count = in.U32();
  const uint32_t attr_size = in.U32();
  for (size_t i = 0; i < count && i < header.events.size() && in.ok(); ++i) {
    in.Skip(attr_size);
    const uint32_t ids = in.U32();
    std::string name = DecodeString(in);
    if (!name.empty()) header.events[i].name = std::move(name);
    in.TakeArray(ids, 8);
  }
}

void DecodeCommandLine(ByteReader& in, Header& header) {
  const uint32_t words = in.U32();
  if (words == in.remaining()) {
    // hiperf writes one string. In a list, the words would take more bytes than there are words.
    header.command_line.assign(words == 0 ? 0 : 1, std::string(in.PaddedString(words)));
    return;
  }
  if (words > kMaxCommandLineWords) return in.Fail();
  header.command_line.clear();
  while (header.command_line.size() < words) {
    std::string word = DecodeString(in);
    if (!in.ok()) return;
    header.command_line.push_back(std::move(word));
  }
}

void DecodeFileDigests(ByteReader& in, Header& header) {
  if (in.U32() != kFileDigestsVersion) return in.Fail();
  while (!in.done()) {
    const std::string path(in.CString());
    const std::string_view digest = AsText(in.Take(in.U8()));
    if (in.ok()) header.file_digests[path] = digest;
  }
}

void EncodeFileDigests(const Header& header, ByteWriter& out) {
  out.U32(kFileDigestsVersion);
  for (const auto& [path, digest] : header.file_digests)
    out.CString(path).U8(digest.size()).Append(AsBytes(digest));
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
  // Old versions of perf leave a section empty when they have nothing to say.
  if (section.done()) return section.ok();
  switch (feature) {
    case kFeatureTracingData:
      return section.ok() && NameTracepoints(section.Rest(), header);
    case kFeatureBuildId:
      DecodeBuildIds(section, header);
      break;
    case kFeatureHostname:
      header.hostname = DecodeString(section);
      break;
    case kFeatureOsRelease:
      header.os_release = DecodeString(section);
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
      DecodeCommandLine(section, header);
      break;
    case kFeatureEventDescription:
      DecodeEventNames(section, header);
      break;
    case kFeatureCompressed:
      header.compressed = true;
      break;
    case kFeatureSimpleperfMetaInfo:
      DecodeSimpleperfMetaInfo(section, header);
      break;
    case kFeatureHiperfFiles:
      DecodeHiperfBuildIds(section, header);
      break;
    case kFeatureFileDigests:
      DecodeFileDigests(section, header);
      break;
    case kFeatureWrittenAt:
      if (const auto time = static_cast<int64_t>(section.U64()); section.ok())
        header.written_at = time;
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
  if (!header.hostname.empty()) EncodeString(header.hostname, section(kFeatureHostname));
  if (!header.os_release.empty()) EncodeString(header.os_release, section(kFeatureOsRelease));
  EncodeString(header.tool_version, section(kFeatureVersion));
  EncodeString(header.arch, section(kFeatureArch));
  section(kFeatureCpuCount).U32(1).U32(1);
  EncodeString(header.cpu_description, section(kFeatureCpuDescription));
  section(kFeatureCommandLine).U32(header.command_line.size());
  for (const std::string& word : header.command_line)
    EncodeString(word, section(kFeatureCommandLine));
  EncodeEventNames(header, section(kFeatureEventDescription));
  if (!header.file_digests.empty()) EncodeFileDigests(header, section(kFeatureFileDigests));
  return sections;
}

}  // namespace truestack::perf
