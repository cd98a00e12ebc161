#include "generators/recorder/tracing/host_mappings.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/str_replace.h"

namespace truestack {
namespace {

// QEMU has a mount namespace of its own. Seen from a chroot, its files then have the chroot's
// directory before their names.
std::string OuterNameOfRoot(const std::string& task) {
  const std::string link = task + "/root";
  std::error_code error;
  if (!std::filesystem::equivalent(link, "/", error)) return "";
  const std::string name = std::filesystem::read_symlink(link, error);
  return name == "/" ? "" : name;
}

std::vector<HostMapping> ReadMaps(const std::string& task, uint64_t guest_base) {
  std::vector<HostMapping> mappings;
  const std::string root = OuterNameOfRoot(task);
  std::ifstream maps(task + "/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    HostMapping mapping;
    auto& [start, end] = mapping.range;
    char dash = 0;
    std::string unused;
    fields >> std::hex >> start >> dash >> end >> mapping.permissions >> mapping.file_offset >>
        unused >> unused >> std::ws;
    if (end <= guest_base) continue;
    start = std::max(start, guest_base) - guest_base;
    end -= guest_base;
    if (fields.peek() == '/') std::getline(fields, mapping.path);
    absl::StrReplaceAll({{"\\012", "\n"}}, &mapping.path);
    if (mapping.path.starts_with(root + "/")) mapping.path.erase(0, root.size());
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

}  // namespace

CodeMapping HostMapping::Part(AddressRange within, bool executable) const {
  const uint64_t start = std::max(within.start, range.start);
  const uint64_t end = std::max(start, std::min(within.end, range.end));
  if (path.empty()) return {start, end, start, std::string(kAnonymousPath), executable};
  return {start, end, file_offset + start - range.start, path, executable};
}

std::vector<HostMapping> ReadHostMappings(const std::string& process, uint64_t guest_base) {
  std::vector<HostMapping> mappings = ReadMaps(process, guest_base);
  if (!mappings.empty()) return mappings;
  // Once the first thread has exited, only the others show any.
  std::error_code error;
  for (std::filesystem::directory_iterator task(process + "/task", error), end;
       task != end && mappings.empty(); task.increment(error)) {
    mappings = ReadMaps(task->path(), guest_base);
  }
  return mappings;
}

}  // namespace truestack
