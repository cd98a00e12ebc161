#include "unwind/perf_data/features.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "unwind/perf_data/events.h"

namespace truestack::perf {
namespace {

constexpr size_t kBuildIdField = 20;
// Far more than execve() passes in practice. It keeps a damaged count from filling memory.
constexpr uint32_t kMaxCommandLineWords = 1 << 18;
constexpr uint32_t kFileDigestsVersion = 1;

// Before Linux 2.6.35 an entry had no PID. The kernel's entry comes first, so its path tells.
bool LacksPids(const ByteReader& section) {
  return section.At(kRecordHeaderSize + 24).CString() == "[kernel.kallsyms]";
}

// `in` is the feature section, or one record of a pipe: they have the same layout.
void DecodeBuildIds(ByteReader& in, Header& header) {
  const size_t pid_size = LacksPids(in) ? 0 : 4;
  while (!in.done()) {
    in.Skip(4);
    const uint16_t misc = in.U16();
    ByteReader entry = in.Slice(in.U16() - kRecordHeaderSize);
    entry.Skip(pid_size);
    ByteReader field = entry.Slice(kBuildIdField);
    const size_t stated_size = entry.Slice(4).U8();
    const std::string_view id =
        AsText(field.Take((misc & kMiscBuildIdSize) ? stated_size : kBuildIdField));
    const std::string path(entry.PaddedString(entry.remaining()));
    if (!entry.ok() || !field.ok()) return in.Fail();
    const bool is_known = id.find_first_not_of('\0') != std::string_view::npos;
    if (is_known && !IsGuest(misc)) header.build_ids[path] = id;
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

// One line of "NAME,TYPE,CONFIG" for each event, in order.
void NameEvents(std::string_view lines, Header& header) {
  for (Event& event : header.events) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const std::string_view name = line.substr(0, line.find(','));
    if (!name.empty()) event.name = name;
  }
}

// Only simpleperf (Android) writes this section, and only hiperf (OpenHarmony) the next.
void DecodeSimpleperfMetaInfo(ByteReader& in, Header& header) {
  while (!in.done()) {
    const std::string_view key = in.CString();
    const std::string_view value = in.CString();
    if (key == "event_type_info") NameEvents(value, header);
    if (key == "simpleperf_version") header.tool_version = "simpleperf " + std::string(value);
    if (key == "kernel_version" && header.os_release.empty()) header.os_release = value;
  }
}

// Takes the build IDs from hiperf's table of files and their symbols.
void DecodeHiperfBuildIds(ByteReader& in, Header& header) {
  for (uint32_t files = in.U32(); files > 0 && in.ok(); --files) {
    const std::string path(in.PaddedString(in.U32()));
    in.Skip(20);  // The kind of file, and the address and offset of its code.
    const std::string hex(in.PaddedString(in.U32()));
    for (uint32_t symbols = in.U32(); symbols > 0 && in.ok(); --symbols) {
      in.Skip(12);  // The address and the size.
      in.Skip(in.U32());
    }
    if (!hex.empty() && hex.size() % 2 == 0 && std::ranges::all_of(hex, absl::ascii_isxdigit)) {
      header.build_ids.try_emplace(path, absl::HexStringToBytes(hex));
    }
  }
}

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

// If any member of a group counts events at its branches, every member's samples have the counts.
void DecodeGroups(ByteReader& in, Header& header) {
  size_t end = 0;
  for (uint32_t left = in.U32(); left > 0 && in.ok(); --left) {
    in.Skip(in.U32());  // Its name.
    const size_t first = in.U32();
    if (first < end) return in.Fail();
    end = std::min<uint64_t>(uint64_t{first} + in.U32(), header.events.size());
    uint64_t counts = 0;
    for (size_t i = first; i < end; ++i)
      counts |= header.events[i].branch_sample_type & kBranchCounters;
    for (size_t i = first; i < end; ++i) header.events[i].branch_sample_type |= counts;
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

bool BuildIdMatches(std::string_view recorded, std::string_view actual) {
  if (actual.empty() || recorded == actual) return !actual.empty();
  if (recorded.size() != kBuildIdField) return false;
  actual = actual.substr(0, kBuildIdField);
  return recorded.starts_with(actual) &&
         recorded.find_first_not_of('\0', actual.size()) == std::string_view::npos;
}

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
    case kFeatureGroups:
      DecodeGroups(section, header);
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
  // Without this one, a perf of the other byte order ignores them all.
  EncodeString(header.hostname, section(kFeatureHostname));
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
