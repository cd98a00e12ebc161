#include "generators/recorder/tracing/mappings.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "generators/recorder/channel.h"

namespace truestack {
namespace {

// The same on every supported architecture.
constexpr uint64_t kProtectExecute = 4;
constexpr uint64_t kMapAnonymous = 0x20;
constexpr int64_t kLastError = -4095;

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
    for (size_t at = 0; (at = mapping.path.find("\\012")) != std::string::npos;)
      mapping.path.replace(at, 4, "\n");
    mapping.path = WithoutRoot(mapping.path, root);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

AddressRange PagesOf(uint64_t address, uint64_t size) { return {address, PageEnd(address + size)}; }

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
  CutOut(by_end_, range, &HostMapping::range, [](HostMapping mapping, AddressRange part) {
    mapping.file_offset += part.start - mapping.range.start;
    mapping.range = part;
    return mapping;
  });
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

// Once the pages are free, another thread may map them and tell us before this one returns.
void MappingTracker::BeforeSyscall(const SyscallInProgress& call) {
  const AddressRange pages = PagesOf(call.arguments[0], call.arguments[1]);
  if (call.kind == Syscall::kMunmap && !pages.empty()) space_.files().Unmap(pages);
}

void MappingTracker::AfterSyscall(const Machine& machine, const SyscallInProgress& call,
                                  int64_t result) {
  if (!ChangesMappings(call.kind)) return;
  const bool failed = result < 0 && result >= kLastError;
  const uint64_t address = result & machine.arch().word_mask();
  const AddressRange named = PagesOf(call.arguments[0], call.arguments[1]);
  switch (call.kind) {
    case Syscall::kMunmap:
      return failed ? LookAgainEverywhere() : NoteChange(named, 0);
    case Syscall::kMprotect:
      return NoteChange(named, call.arguments[2]);  // It may have done a part before it failed.
    case Syscall::kMremap: {
      if (failed) return;
      // realloc moves plain memory all the time. Anything else is rare.
      const AddressRange moved = PagesOf(address, call.arguments[2]);
      const bool is_plain = space_.files().In(named).empty() && space_.files().In(moved).empty() &&
                            space_.CodeIn({address, address + kGuestPageSize}).empty();
      if (!is_plain) return LookAgainEverywhere();
      NoteChange(named, 0);
      return NoteChange(moved, 0);
    }
    case Syscall::kChangeMappings:
      return LookAgainEverywhere();
    default:
      if (!failed) AfterMmap(machine, call, address);
  }
}

void MappingTracker::AfterMmap(const Machine& machine, const SyscallInProgress& call,
                               uint64_t address) {
  SyscallArguments arguments = call.arguments;
  for (size_t i = 0; call.kind == Syscall::kOldMmap && i < arguments.size(); ++i)
    arguments[i] = machine.ReadWord(call.arguments[0] + i * machine.arch().word_size).value_or(0);
  const auto [hint, size, protection, flags, fd, offset] = arguments;
  const AddressRange pages = PagesOf(address, size);
  if (flags & kMapAnonymous) {
    space_.files().Unmap(pages);
  } else {
    space_.files().Map(pages, static_cast<int>(fd),
                       call.kind == Syscall::kMmap2 ? offset * kGuestPageSize : offset);
    // A loader may map a file's data after its code has been announced.
    const auto above = announced_.upper_bound(pages.start);
    for (const HostMapping& file : space_.files().In(pages)) {
      if (above != announced_.begin() && std::prev(above)->second.path == file.path)
        LookAgainAt(pages);
    }
  }
  NoteChange(pages, protection);
}

void MappingTracker::NoteChange(AddressRange range, uint64_t protection) {
  space_.NoteChange(range);
  const auto [first, last] = Overlapping(announced_, range, &CodeMapping::range);
  if (first != last || (protection & kProtectExecute)) LookAgainAt(range);
}

void MappingTracker::LookAgainAt(AddressRange range) {
  if (!range.empty()) stale_.insert(range);
}

void MappingTracker::LookAgainEverywhere() {
  space_.files().Forget();
  space_.NoteChange(kEverywhere);
  stale_ = {kEverywhere};
}

MappingTracker::Changes MappingTracker::TakeChanges() {
  Changes changes;
  uint64_t done = 0;
  for (AddressRange range : std::exchange(stale_, {})) {
    if (range.end <= done) continue;
    range = space_.files().WithWholeFiles(range);
    if (const auto [first, last] = Overlapping(announced_, range, &CodeMapping::range);
        first != last) {
      range = range.Hull(first->second.range()).Hull(std::prev(last)->second.range());
    }
    Refresh(range, changes);
    done = range.end;
  }
  return changes;
}

std::vector<CodeMapping> MappingTracker::MappingsIn(AddressRange range) const {
  std::vector<CodeMapping> mappings;
  std::map<uint64_t, AddressRange> code_by_end;
  std::multimap<std::string, AddressRange> images;
  for (const auto& [mapping, image] : space_.CodeIn(range)) {
    mappings.push_back(mapping);
    code_by_end[mapping.end] = mapping.range();
    images.emplace(mapping.path, image);
  }
  if (!with_data_) return mappings;
  for (const HostMapping& file : space_.files().In(range)) {
    const auto [first_image, last_image] = images.equal_range(file.path);
    const auto holds_it = [&](const auto& image) {
      return image.second.Contains(file.range.start);
    };
    if (std::none_of(first_image, last_image, holds_it)) continue;
    const auto add_data = [&](AddressRange part) {
      const CodeMapping data = file.Part(part, /*executable=*/false);
      if (data.end > data.start) mappings.push_back(data);
    };
    // The host joins read-only data to the code beside it.
    uint64_t start = range.start;
    for (auto [code, last] = Overlapping(code_by_end, file.range, std::identity()); code != last;
         ++code) {
      add_data({std::exchange(start, code->second.end), code->second.start});
    }
    add_data({start, range.end});
  }
  return mappings;
}

void MappingTracker::Refresh(AddressRange range, Changes& changes) {
  const auto [first, last] = Overlapping(announced_, range, &CodeMapping::range);
  std::map<uint64_t, CodeMapping> before(first, last);
  announced_.erase(first, last);
  for (const CodeMapping& mapping : MappingsIn(range)) {
    announced_[mapping.end] = mapping;
    if (const auto old = before.find(mapping.end); old != before.end() && old->second == mapping) {
      before.erase(old);
    } else {
      changes.added.push_back(mapping);
    }
  }
  for (const auto& [end, mapping] : before) changes.gone.push_back(mapping);
}

AddressRange MappingTracker::RangeAt(uint64_t address) const {
  const auto [first, last] = Overlapping(announced_, {address, address + 1}, &CodeMapping::range);
  return first == last ? AddressRange() : first->second.range();
}

}  // namespace truestack
