#include "unwind/perf_data/output_file.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace truestack {
namespace {

namespace fs = std::filesystem;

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

TEST_F(OutputFileTest, WritesThroughALinkAndSparesAFifo) {
  fs::create_symlink(path_, directory_ + "/link");
  ASSERT_TRUE(WriteWholeFile(directory_ + "/link", "new").ok());
  EXPECT_EQ(Contents(), "new");

  const std::string fifo = directory_ + "/fifo";
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  EXPECT_FALSE(WriteWholeFile(fifo, "new").ok());
  EXPECT_TRUE(fs::is_fifo(fifo));
}

}  // namespace
}  // namespace truestack
