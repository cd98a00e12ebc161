#include "generators/recorder/plugin/code_mappings.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "absl/strings/str_replace.h"
#include "generators/recorder/plugin/qemu.h"

namespace truestack {
namespace {

std::vector<CodeMapping> ReadHostMappings() {
  std::vector<CodeMapping> mappings;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    CodeMapping mapping{};
    char dash = 0;
    std::string unused;
    fields >> std::hex >> mapping.start >> dash >> mapping.end >> unused >> mapping.file_offset >>
        unused >> unused >> std::ws;
    std::getline(fields, mapping.path);
    absl::StrReplaceAll({{"\\012", "\n"}}, &mapping.path);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

// QEMU splits a region wherever it write-protects a page, which depends on what has run.
std::vector<AddressRange> Ranges(bool of_code) {
  std::vector<AddressRange> ranges;
  for (const auto& [range, executable] : qemu::Regions()) {
    if (executable != of_code) continue;
    if (ranges.empty() || ranges.back().end != range.start) ranges.push_back(range);
    ranges.back().end = range.end;
  }
  return ranges;
}

std::vector<CodeMapping> GuestMappings(const std::vector<CodeMapping>& host_mappings,
                                       bool of_code) {
  const uint64_t base = qemu::HostAddressOf(0);
  std::vector<CodeMapping> mappings;
  for (const AddressRange& range : Ranges(of_code)) {
    for (const CodeMapping& host : host_mappings) {
      const uint64_t start = std::max(range.start + base, host.start);
      const uint64_t end = std::min(range.end + base, host.end);
      if (start >= end) continue;
      CodeMapping mapping = {start - base, end - base, host.file_offset + start - host.start,
                             host.path, of_code};
      if (!mapping.path.starts_with('/')) {
        const bool signal_page =
            AddressRange{mapping.start, mapping.end}.Contains(qemu::SignalPage());
        mapping.path = signal_page ? "[sigpage]" : "//anon";
        mapping.file_offset = signal_page ? 0 : mapping.start;
      }
      mappings.push_back(std::move(mapping));
    }
  }
  return mappings;
}

}  // namespace

std::vector<CodeMapping> ReadCodeMappings(bool with_data) {
  const std::vector<CodeMapping> host_mappings = ReadHostMappings();
  std::vector<CodeMapping> mappings = GuestMappings(host_mappings, /*of_code=*/true);
  if (!with_data) return mappings;
  for (CodeMapping& data : GuestMappings(host_mappings, /*of_code=*/false)) {
    const auto same_file = [&](const CodeMapping& code) { return code.path == data.path; };
    if (data.path != "//anon" && std::ranges::any_of(mappings, same_file))
      mappings.push_back(std::move(data));
  }
  return mappings;
}

}  // namespace truestack
