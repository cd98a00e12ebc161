// Files with no build ID: which are known to differ from the recorded ones, and which are not.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include <filesystem>

#include "unwind/elf/build_identity.h"
#include "unwind/io/regular_file.h"
#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;
using std::chrono_literals::operator""h;
using testing::HasSubstr;

constexpr uint64_t kPage = 0x1000;

std::string ContentsOf(const std::string& program) {
  return ReadWholeFile(TestProgram(program)).value();
}

class ChangedFiles : public testing::Test {
 protected:
  // The record that this machine's kernel would write for the program's code.
  ChangedFiles() {
    struct stat status {};
    stat(path_.c_str(), &status);
    const ElfFile::Segment& code = file_->segments().front();
    mmap_ = {.start = 0x10000000,
             .size = (code.loaded.bytes.size() + kPage - 1) / kPage * kPage,
             .file_offset = code.file_offset,
             .path = path_,
             .device_major = major(status.st_dev),
             .device_minor = minor(status.st_dev),
             .inode = status.st_ino};
    utsname names = {};
    uname(&names);
    header_.hostname = names.nodename;
    header_.os_release = names.release;
  }

  // "unverified", "found", or the refusal.
  std::string Outcome(const Paths& symfs = {}) {
    FakeRecording recording;
    recording.header().hostname = header_.hostname;
    recording.header().os_release = header_.os_release;
    recording.header().file_digests = header_.file_digests;
    recording.Add(1, 1, mmap_);
    const std::string input = recording.Write();
    fs::last_write_time(input, fs::last_write_time(input) - age_);
    const Inventory::Binary binary =
        TakeInventory({.input = input, .search = {.symfs = symfs}}, [](const auto&) {})
            .value()
            .binaries.at(0);
    if (binary.status == FoundFile::kUnverified) return "unverified";
    return binary.status == FoundFile::kVerified ? "found" : binary.refusal;
  }

  void MoveTime(std::chrono::hours by) {
    fs::last_write_time(path_, fs::last_write_time(path_) + by);
  }

  std::string path_ = perf::WriteTestFile("program", ContentsOf("busy-x86_64"));
  std::unique_ptr<ElfFile> file_ = ElfFile::Open(TestProgram("busy-x86_64")).value();
  perf::Header header_;
  perf::Mmap mmap_;
  std::chrono::hours age_{0};  // Of the recording.
};

TEST_F(ChangedFiles, ADigestGoesByContentsAlone) {
  header_.file_digests[path_] = DigestOf(*file_);
  ++mmap_.inode;
  age_ = 1h;
  EXPECT_EQ(Outcome(), "found");
  perf::WriteTestFile("program", ContentsOf("busy-stripped"));
  EXPECT_EQ(Outcome(), "found");

  const std::string whole = ContentsOf("busy-x86_64");
  for (const size_t place : {size_t{mmap_.file_offset}, whole.rfind("_ZN4shop4WorkEv")}) {
    std::string edited = whole;
    edited[place] ^= 1;
    perf::WriteTestFile("program", edited);
    EXPECT_THAT(Outcome(), HasSubstr("its contents are not those")) << place;
  }
}

TEST_F(ChangedFiles, ADigestFindsACopyAtTheTopOfASymfs) {
  fs::create_directory(perf::TestPath("top"));
  perf::WriteTestFile("top/program", ContentsOf("busy-x86_64"));
  EXPECT_EQ(Outcome({perf::TestPath("top")}), "");
  header_.file_digests[path_] = DigestOf(*file_);
  EXPECT_EQ(Outcome({perf::TestPath("top")}), "found");
}

TEST_F(ChangedFiles, AnotherInodeIsRefusedOnlyOnTheRecordedMachine) {
  EXPECT_EQ(Outcome(), "unverified");
  ++mmap_.inode;
  EXPECT_THAT(Outcome(), HasSubstr("not the inode that was recorded"));
  EXPECT_EQ(Outcome({"/"}), "unverified");
  ++mmap_.device_minor;
  EXPECT_THAT(Outcome(), HasSubstr("not the inode that was recorded"));
  header_.os_release = "of a machine with the same name";
  EXPECT_EQ(Outcome(), "unverified");
  --mmap_.device_minor;
  header_.hostname = "a clone";
  EXPECT_EQ(Outcome(), "unverified");
}

TEST_F(ChangedFiles, ALaterTimeIsRefusedOnlyOnTheRecordedMachine) {
  age_ = 1h;
  EXPECT_THAT(Outcome(), HasSubstr("modified after the recording"));
  EXPECT_EQ(Outcome({"/"}), "unverified");
  mmap_.inode = 0;
  EXPECT_THAT(Outcome(), HasSubstr("modified after the recording"));
  header_.hostname = "board";
  EXPECT_EQ(Outcome(), "unverified");
}

TEST_F(ChangedFiles, AFileDatedAheadOrMerelyRenamedIsNotRefused) {
  MoveTime(1h);
  EXPECT_EQ(Outcome(), "unverified");
  MoveTime(-3h);
  age_ = 1h;
  EXPECT_EQ(Outcome(), "unverified");
}

TEST_F(ChangedFiles, ACopyMustHaveTheSegmentThatTheKernelSawMapped) {
  mmap_.generation = 1;
  EXPECT_EQ(Outcome({"/"}), "unverified");
  mmap_.size += kPage;
  EXPECT_THAT(Outcome({"/"}), HasSubstr("no segment like"));

  const ElfFile::Segment& data = file_->segments().back();
  mmap_.file_offset = 0;
  mmap_.size = (data.loaded.address + data.memory_size + kPage - 1) / kPage * kPage;
  EXPECT_EQ(Outcome({"/"}), "unverified");
}

TEST_F(ChangedFiles, AMappingThatPerfListedNeedOnlyLieInTheFile) {
  mmap_.size += kPage;
  EXPECT_EQ(Outcome({"/"}), "unverified");
  mmap_.size += 1 << 20;
  EXPECT_THAT(Outcome({"/"}), HasSubstr("no segment like"));
}

TEST_F(ChangedFiles, OneRebuiltDuringTheRecordingNamesOnlyItsOwnSamples) {
  FakeRecording recording;
  for (const int32_t pid : {1, 2}) {
    perf::Mmap mmap = mmap_;
    mmap.inode += 2 - pid;
    recording.Add(pid, pid, mmap);
    recording.Sample(pid, mmap.start + file_->entry() - mmap.file_offset);
  }
  EXPECT_THAT(PrintScript(recording.Write(), {.format = ScriptFormat::kFolded}).Lines(),
              testing::ElementsAre(":1;[truncated];[program] 7", ":2;_start 7"));
}

}  // namespace
}  // namespace truestack
