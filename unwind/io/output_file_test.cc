#include "unwind/io/output_file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <sstream>

#include "unwind/io/input_files.h"
#include "unwind/io/regular_file.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class OutputFileTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(directory_);
    fs::create_directory(directory_);
    ASSERT_TRUE(WriteWholeFile(path_, "good").ok());
  }

  std::string Contents() const {
    return (std::ostringstream() << std::ifstream(path_).rdbuf()).str();
  }

  void ExpectOnlyTheGoodFile() const {
    EXPECT_EQ(Contents(), "good");
    EXPECT_EQ(std::distance(fs::directory_iterator(directory_), {}), 1);
  }

  const std::string directory_ = testing::TempDir() + "output";
  const std::string path_ = directory_ + "/file";
  const std::string large_ = std::string(3 << 20, 'x');
};

TEST_F(OutputFileTest, ReplacesAFileOnlyWhenPublished) {
  const auto file = OutputFile::Create(path_).value();
  ASSERT_TRUE(file->Append(AsBytes(large_)).ok());
  ASSERT_TRUE(file->Append(AsBytes("end")).ok());
  ASSERT_TRUE(file->Overwrite(0, AsBytes("start")).ok());
  ASSERT_TRUE(file->Finish().ok());
  EXPECT_EQ(Contents(), "good");
  ASSERT_TRUE(file->Publish().ok());
  EXPECT_TRUE(Contents() == "start" + large_.substr(5) + "end");
}

TEST_F(OutputFileTest, LeavesNothingWhenAbandoned) {
  for (const bool finish : {false, true}) {
    auto file = OutputFile::Create(path_).value();
    ASSERT_TRUE(file->Append(AsBytes(large_)).ok());
    ASSERT_TRUE(!finish || file->Finish().ok());
    file.reset();
    ExpectOnlyTheGoodFile();
  }
}

TEST_F(OutputFileTest, KeepsTheGoodFileWhenKilled) {
  const auto write_and_die = [&] {
    const auto file = OutputFile::Create(path_).value();
    if (file->Append(AsBytes(large_)).ok()) std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(Contents(), "good");
}

TEST_F(OutputFileTest, KeepsTheGoodFileWhenAWriteFails) {
  const auto write_past_the_limit = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit = {4096, 4096};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::_Exit(WriteWholeFile(path_, large_).ok() ? 0 : 1);
  };
  EXPECT_EXIT(write_past_the_limit(), testing::ExitedWithCode(1), "");
  ExpectOnlyTheGoodFile();
}

TEST_F(OutputFileTest, IsPrivateUnlessItIsForAnyone) {
  umask(022);
  const auto mode_after = [&](const std::string& name, Readers readers) {
    EXPECT_TRUE(WriteWholeFile(directory_ + name, "new", readers).ok());
    return static_cast<int>(fs::status(directory_ + name).permissions());
  };
  EXPECT_EQ(mode_after("/report", Readers::kAnyone), 0644);
  EXPECT_EQ(mode_after("/report", Readers::kOwner), 0600);
  EXPECT_EQ(mode_after("/report", Readers::kAnyone), 0600) << "what was hidden stays so";
}

TEST_F(OutputFileTest, WritesThroughLinksWhetherOrNotTheirFileExists) {
  fs::create_symlink("file", directory_ + "/near");
  fs::create_symlink(directory_ + "/near", directory_ + "/far");
  for (const char* text : {"to a file", "to none"}) {
    ASSERT_TRUE(WriteWholeFile(directory_ + "/far", text).ok());
    EXPECT_EQ(Contents(), text);
    EXPECT_TRUE(fs::is_symlink(directory_ + "/far") && fs::is_symlink(directory_ + "/near"));
    fs::remove(path_);
  }
  fs::create_symlink("far", path_);
  EXPECT_THAT(WriteWholeFile(path_, "").message(), HasSubstr("Too many levels"));
}

TEST_F(OutputFileTest, WritesIntoAPipe) {
  const std::string fifo = directory_ + "/fifo";
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  EXPECT_THAT(WriteWholeFile(fifo, "new").message(), HasSubstr("nothing reads this pipe"));
  auto read =
      std::async([&] { return (std::ostringstream() << std::ifstream(fifo).rdbuf()).str(); });
  EXPECT_TRUE(WriteWholeFile(fifo, large_).ok());
  EXPECT_TRUE(read.get() == large_);
  EXPECT_TRUE(fs::is_fifo(fifo));
}

TEST_F(OutputFileTest, WritesAtADescriptorsPlaceInItsFile) {
  const Descriptor inherited(open(path_.c_str(), O_WRONLY));
  const int fd = inherited.get();
  lseek(fd, 0, SEEK_END);
  const auto file = OutputFile::Create("/dev/fd/" + std::to_string(fd)).value();
  ASSERT_TRUE(file->Append(AsBytes(", ???")).ok() && file->Overwrite(2, AsBytes("new")).ok());
  ASSERT_TRUE(file->Finish().ok() && file->Publish().ok());
  ASSERT_EQ(write(fd, ", last", 6), 6);
  EXPECT_EQ(Contents(), "good, new, last");
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  EXPECT_FALSE(WriteWholeFile("/dev/fd/" + std::to_string(fd), "").ok()) << "it is our own";
}

TEST_F(OutputFileTest, NeverReplacesAProgram) {
  ASSERT_TRUE(WriteWholeFile(path_, "\177ELF").ok());
  EXPECT_THAT(WriteWholeFile(path_, "new").message(), HasSubstr("is a program or library"));
}

TEST_F(OutputFileTest, NeverReplacesAFileThatIsReadEvenLater) {
  fs::create_hard_link(path_, directory_ + "/alias");
  const auto read_while_writing = [&] {
    ProtectInputs();
    const auto file = OutputFile::Create(path_).value();
    ReadWholeFile(directory_ + "/alias").IgnoreError();
    std::_Exit(file->Finish().ok() || OutputFile::Create(path_).ok() ? 0 : 1);
  };
  EXPECT_EXIT(read_while_writing(), testing::ExitedWithCode(1), "");
}

}  // namespace
}  // namespace truestack
