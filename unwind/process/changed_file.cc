#include "unwind/process/changed_file.h"

#include <fmt/format.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "unwind/io/regular_file.h"

namespace truestack {
namespace {

// A recording does not say which its machine had.
constexpr std::array<uint64_t, 3> kPageSizes = {4 << 10, 16 << 10, 64 << 10};

// 0 if the file system does not tell.
uint32_t GenerationOf(const std::string& path) {
  const absl::StatusOr<Descriptor> file = OpenRegularFile(path);
  if (!file.ok()) return 0;
  std::array<uint32_t, 2> answer = {};  // The request is for a long, but is answered with an int.
  const bool is_known = ioctl(file->get(), FS_IOC_GETVERSION, answer.data()) == 0;
  return is_known ? answer[0] : 0;
}

// Two machines may share a name, such as "localhost", and one machine's containers do not. The
// device alone will not do, as btrfs and overlayfs give stat() another than they give perf.
bool WasRecordedHere(const perf::Header& header, const ModuleIdentity& recorded,
                     const struct stat& status) {
  const bool on_same_device = recorded.inode != 0 && recorded.device == status.st_dev;
  if (on_same_device && (recorded.inode == status.st_ino || header.hostname.empty())) return true;
  utsname names = {};
  return uname(&names) == 0 && header.hostname == names.nodename &&
         (on_same_device || header.os_release == names.release);
}

// A linker makes a new file, which often gets the old one's inode but not its generation.
bool WasReplaced(const ModuleIdentity& recorded, const struct stat& status) {
  if (recorded.inode != 0 && recorded.inode != status.st_ino) return true;
  const uint32_t generation = recorded.generation == 0 ? 0 : GenerationOf(recorded.path);
  return generation != 0 && generation != recorded.generation;
}

// Neither time will do alone: Bazel dates its own files years ahead, and chmod moves the other.
bool WasModified(int64_t written_at, const struct stat& status) {
  const auto is_later = [&](const timespec& time) {
    constexpr int64_t kSecond = 1'000'000'000;
    return std::tuple<int64_t, int64_t>(time.tv_sec, time.tv_nsec) >
           std::tuple(written_at / kSecond, written_at % kSecond);
  };
  return is_later(status.st_mtim) && is_later(status.st_ctim);
}

// What a loader would map of a file, on a machine with one size of page.
class Layout {
 public:
  Layout(const ElfFile& file, uint64_t page) : segments_(file.segments()), page_(page) {}

  // It first maps the whole image, bss included, and then each segment over that.
  bool IsWholeImage(FileRange range) const {
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (const ElfFile::Segment& segment : segments_) {
      start = std::min(start, segment.loaded.address);
      end = std::max(end, segment.loaded.address + segment.memory_size);
    }
    return range.size == Up(end) - Down(start);
  }

  // Android's loader extends a segment up to the next.
  bool IsSegment(FileRange range) const {
    return std::ranges::any_of(segments_, [&](const ElfFile::Segment& segment) {
      const uint64_t end = Down(segment.loaded.address) + range.size;
      return range.offset == Down(segment.file_offset) &&
             (end == Up(segment.loaded.address + segment.loaded.bytes.size()) ||
              end == Down(StartOfNext(segment)));
    });
  }

  uint64_t Down(uint64_t value) const { return value & -page_; }
  uint64_t Up(uint64_t value) const { return Down(value + page_ - 1); }

 private:
  uint64_t StartOfNext(const ElfFile::Segment& segment) const {
    uint64_t start = UINT64_MAX;
    for (const ElfFile::Segment& other : segments_) {
      if (other.loaded.address > segment.loaded.address)
        start = std::min(start, other.loaded.address);
    }
    return start;
  }

  const std::vector<ElfFile::Segment>& segments_;
  uint64_t page_;
};

bool FitsItsMapping(const Module& module, const ElfFile& file, uint64_t file_size,
                    bool is_as_loaded) {
  // Comparing segments takes the square of their number. No linker makes so many.
  constexpr size_t kMostSegments = 1024;
  if (file.segments().size() > kMostSegments) return true;
  const FileRange range = module.first_mapping();
  // A tool that writes MMAP records itself may map any size from the start of a file.
  if (range.size == 0 || (range.offset | range.size) % kPageSizes.front() != 0 ||
      (range.offset == 0 && module.identity().inode == 0)) {
    return true;
  }
  return std::ranges::any_of(kPageSizes, [&](uint64_t page) {
    if ((range.offset | range.size) % page != 0) return false;
    const Layout layout(file, page);
    const uint64_t end = range.offset + range.size;
    return layout.IsWholeImage(range) || layout.IsSegment(range) ||
           (is_as_loaded ? range.offset == 0 && end == layout.Up(file_size)
                         : end <= layout.Up(file_size));
  });
}

}  // namespace

std::optional<std::string> SignOfChange(const perf::Header& header, const Module& module,
                                        const ElfFile& file, bool is_copy) {
  struct stat status {};
  if (stat(file.path().c_str(), &status) != 0) return std::nullopt;
  const ModuleIdentity& recorded = module.identity();
  bool is_same_inode = false;
  if (!is_copy && WasRecordedHere(header, recorded, status)) {
    constexpr char kWayOut[] = " (if it is the same build, give --symfs /)";
    if (WasReplaced(recorded, status))
      return std::string("it is not the inode that was recorded") + kWayOut;
    if (header.written_at && WasModified(*header.written_at, status))
      return std::string("it was modified after the recording") + kWayOut;
    is_same_inode = recorded.inode != 0 && header.written_at;
  }
  // Only the kernel gives a generation, and it does so as the mapping is made: later it may have
  // been split. The very file that was recorded is not held to that, in case its loader is unusual.
  const bool is_as_loaded = recorded.generation != 0 && !is_same_inode;
  if (FitsItsMapping(module, file, status.st_size, is_as_loaded)) return std::nullopt;
  return fmt::format("it has no segment like the {:#x} bytes that were mapped from offset {:#x}",
                     module.first_mapping().size, module.first_mapping().offset);
}

}  // namespace truestack
