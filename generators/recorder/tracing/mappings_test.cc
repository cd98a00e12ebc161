
#include "generators/recorder/tracing/mappings.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <filesystem>
#include <random>

#include "generators/recorder/channel.h"
#include "unwind/io/descriptor.h"

namespace truestack {
namespace {

constexpr uint64_t kPages = 64;

// This process is the guest, and a part of its own memory the guest's. Only the protections are
// pretended, as QEMU's are.
class MappingTrackerTest : public testing::Test, public GuestSpace, public Machine {
 protected:
  MappingTrackerTest() : Machine(*ArchitectureOfUname("x86_64")) {
    for (const char* name : {"first", "second"}) {
      files_open_.push_back(
          Descriptor::Open((testing::TempDir() + name).c_str(), O_RDWR | O_CREAT, 0600));
    }
  }
  ~MappingTrackerTest() override { munmap(PointerTo(0), kPages * kGuestPageSize); }

  void lock() override {}
  void unlock() override {}
  MappedFiles& files() override { return files_; }
  AddressRange MappingOf(uint64_t /*address*/) override { return {}; }
  AddressRange ProgramCode() override { return {}; }
  uint64_t ReadRegister(int /*gdb_number*/) const override { return 0; }
  Bytes Memory(uint64_t /*address*/, uint64_t /*size*/) const override { return {}; }

  std::vector<GuestCode> CodeIn(AddressRange range) override {
    looked_at_.push_back(range);
    std::vector<GuestCode> code;
    for (const uint64_t page : executable_) {
      if (!range.Contains(page)) continue;
      const AddressRange whole = {page, page + kGuestPageSize};
      const std::vector<HostMapping> file = files_.In(whole);
      code.push_back({(file.empty() ? HostMapping{whole} : file.front()).Part(whole, true)});
    }
    return code;
  }

  uint64_t AddressOf(uint64_t page) const { return base_ + page * kGuestPageSize; }
  void* PointerTo(uint64_t page) const { return reinterpret_cast<void*>(AddressOf(page)); }

  // With an `fd` of -1 the memory is anonymous.
  void Do(Syscall kind, uint64_t page, uint64_t pages, bool executable, int fd = -1,
          uint64_t offset = 0) {
    const uint64_t size = pages * kGuestPageSize;
    const int flags = MAP_FIXED | MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0);
    const SyscallInProgress call = {
        kind,
        {AddressOf(page), size, executable ? uint64_t{PROT_EXEC} : 0, static_cast<uint64_t>(flags),
         static_cast<uint64_t>(fd), kind == Syscall::kMmap2 ? offset : offset * kGuestPageSize}};
    tracker_.BeforeSyscall(call);
    // What is unmapped stays reserved, so that nothing else of this process lands there.
    if (kind != Syscall::kMprotect) {
      ASSERT_EQ(mmap(PointerTo(page), size, PROT_READ, flags, fd, offset * kGuestPageSize),
                PointerTo(page));
    }
    for (uint64_t i = page; i < page + pages; ++i) {
      executable_.erase(AddressOf(i));
      if (executable) executable_.insert(AddressOf(i));
    }
    const bool maps = kind != Syscall::kMprotect && kind != Syscall::kMunmap;
    tracker_.AfterSyscall(*this, call, maps ? static_cast<int64_t>(AddressOf(page)) : 0);
  }

  const uint64_t base_ = reinterpret_cast<uint64_t>(
      mmap(nullptr, kPages* kGuestPageSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::vector<Descriptor> files_open_;
  std::set<uint64_t> executable_;
  std::vector<AddressRange> looked_at_;
  MappedFiles files_{"/proc/self", 0};
  MappingTracker tracker_{*this, /*with_data=*/true};
};

TEST_F(MappingTrackerTest, AnnouncesTheCodeThatTheKernelLists) {
  std::mt19937 random(1);
  std::map<uint64_t, CodeMapping> told;  // By page, as a reader of the recording has it.
  for (int step = 0; step < 1500; ++step) {
    const uint64_t page = random() % kPages;
    const uint64_t pages = 1 + random() % std::min<uint64_t>(kPages - page, 12);
    const auto kind = std::array{Syscall::kMmap, Syscall::kMmap2, Syscall::kMunmap,
                                 Syscall::kMprotect, Syscall::kChangeMappings}[random() % 41 / 10];
    const bool is_file = kind != Syscall::kMunmap && random() % 3 != 0;
    const bool executable = kind != Syscall::kMunmap && random() % 2 == 0;
    const int fd = is_file ? files_open_[random() % 2].get() : -1;
    Do(kind, page, pages, executable, fd, is_file ? random() % 100 : 0);
    if (random() % 3 != 0) continue;

    for (const CodeMapping& added : tracker_.TakeChanges().added) {
      for (uint64_t at = added.start; at < added.end; at += kGuestPageSize) {
        told[at] = added;
        told[at].stamp = 0;  // The kernel's list has none.
      }
    }
    for (const HostMapping& host : files_.ReadAll()) {
      for (auto at = executable_.lower_bound(host.range.start);
           at != executable_.end() && *at < host.range.end; ++at) {
        ASSERT_EQ(told[*at], host.Part({*at, *at + kGuestPageSize}, true)) << "step " << step;
      }
    }
  }
}

TEST_F(MappingTrackerTest, LooksOnlyAtTheLibraryThatWasLoaded) {
  tracker_.TakeChanges();
  Do(Syscall::kMmap, 0, 4, true, files_open_[0].get());
  Do(Syscall::kMmap, 4, 3, false, files_open_[1].get());
  EXPECT_EQ(tracker_.TakeChanges().added.size(), 4U) << "the second file has no code yet";

  looked_at_.clear();
  Do(Syscall::kMmap, 5, 1, true, files_open_[1].get(), 1);
  Do(Syscall::kMmap, 20, 9, false);
  const std::string path = std::filesystem::canonical(testing::TempDir() + "second");
  const auto page = [&](uint64_t number, bool executable) {
    return CodeMapping{
        AddressOf(4 + number), AddressOf(5 + number), number * kGuestPageSize, path, executable,
        StampOfFile(path)};
  };
  EXPECT_EQ(tracker_.TakeChanges().added,
            (std::vector{page(1, true), page(0, false), page(2, false)}));
  EXPECT_EQ(looked_at_, (std::vector<AddressRange>{{AddressOf(4), AddressOf(7)}}));

  Do(Syscall::kMmap, 8, 1, false, files_open_[1].get(), 4);
  EXPECT_EQ(tracker_.TakeChanges().added, std::vector{page(4, false)});
  Do(Syscall::kMunmap, 4, 5, false);
  EXPECT_EQ(tracker_.TakeChanges().gone.size(), 4U);
}

}  // namespace
}  // namespace truestack
