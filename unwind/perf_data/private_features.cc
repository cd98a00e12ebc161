#include "unwind/perf_data/private_features.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace truestack::perf {
namespace {

// One line of "NAME,TYPE,CONFIG" for each event, in order.
void NameEvents(std::string_view lines, Header& header) {
  for (Event& event : header.events) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const std::string_view name = line.substr(0, line.find(','));
    if (!name.empty()) event.name = name;
  }
}

}  // namespace

void DecodeSimpleperfMetaInfo(ByteReader& in, Header& header) {
  while (!in.done()) {
    const std::string_view key = in.CString();
    const std::string_view value = in.CString();
    if (key == "event_type_info") NameEvents(value, header);
    if (key == "simpleperf_version") header.tool_version = "simpleperf " + std::string(value);
    if (key == "kernel_version" && header.os_release.empty()) header.os_release = value;
  }
}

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

}  // namespace truestack::perf
