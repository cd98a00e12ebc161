#include "generators/recorder/tracing/host_mappings.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "absl/strings/str_replace.h"
#include "generators/recorder/channel.h"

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

std::string WithoutRoot(const std::string& path, const std::string& root) {
  return path.starts_with(root + "/") ? path.substr(root.size()) : path;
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
    mapping.path = WithoutRoot(mapping.path, root);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

}  // namespace

CodeMapping HostMapping::Part(AddressRange within, bool executable) const {
  const uint64_t start = std::max(within.start, range.start);
  const uint64_t end = std::max(start, std::min(within.end, range.end));
  if (path.empty()) return {start, end, start, std::string(kAnonymousPath), executable};
  return {start, end, file_offset + start - range.start, path, executable, stamp};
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

void MappedFiles::ReadIfNeeded() {
  if (std::exchange(is_read_, true)) return;
  by_end_.clear();
  for (HostMapping& mapping : ReadAll()) {
    if (mapping.path.empty()) continue;
    mapping.stamp = StampOfFile(mapping.path);
    by_end_[mapping.range.end] = mapping;
  }
}

void MappedFiles::Map(AddressRange range, int fd, uint64_t file_offset) {
  Unmap(range);
  std::error_code error;
  const std::string link = process_ + "/fd/" + std::to_string(fd);
  const std::string path = std::filesystem::read_symlink(link, error);
  if (error) return Forget();
  if (!path.starts_with('/')) return;
  by_end_[range.end] = {range, file_offset, "", WithoutRoot(path, OuterNameOfRoot(process_)),
                        StampOfFile(link)};
}

void MappedFiles::Unmap(AddressRange range) {
  const auto [first, last] = Overlapping(by_end_, range, &HostMapping::range);
  if (first == last) return;
  HostMapping below = first->second;
  HostMapping above = std::prev(last)->second;
  by_end_.erase(first, last);
  below.range.end = range.start;
  above.file_offset += range.end - above.range.start;
  above.range.start = range.end;
  for (const HostMapping& rest : {below, above}) {
    if (!rest.range.empty()) by_end_[rest.range.end] = rest;
  }
}

std::vector<HostMapping> MappedFiles::In(AddressRange range) {
  ReadIfNeeded();
  std::vector<HostMapping> mappings;
  for (auto [next, last] = Overlapping(by_end_, range, &HostMapping::range); next != last; ++next)
    mappings.push_back(next->second);
  return mappings;
}

AddressRange MappedFiles::WithWholeFiles(AddressRange range) {
  ReadIfNeeded();
  auto [first, last] = Overlapping(by_end_, range, &HostMapping::range);
  if (first == last) return range;
  const auto continues = [&](auto entry) {
    return entry != by_end_.begin() && entry != by_end_.end() &&
           entry->second.path == std::prev(entry)->second.path;
  };
  while (continues(first)) --first;
  while (continues(last)) ++last;
  return range.Hull(first->second.range).Hull(std::prev(last)->second.range);
}

}  // namespace truestack
