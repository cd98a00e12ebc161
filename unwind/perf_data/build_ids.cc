#include "unwind/perf_data/build_ids.h"

namespace truestack::perf {
namespace {

constexpr size_t kBuildIdField = 20;

// Before Linux 2.6.35 an entry had no PID. The kernel's entry comes first, so its path tells.
bool LacksPids(const ByteReader& section) {
  return section.At(kRecordHeaderSize + 24).CString() == "[kernel.kallsyms]";
}

}  // namespace

bool BuildIdMatches(std::string_view recorded, std::string_view actual) {
  if (actual.empty() || recorded == actual) return !actual.empty();
  if (recorded.size() != kBuildIdField) return false;
  actual = actual.substr(0, kBuildIdField);
  return recorded.starts_with(actual) &&
         recorded.find_first_not_of('\0', actual.size()) == std::string_view::npos;
}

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

}  // namespace truestack::perf
