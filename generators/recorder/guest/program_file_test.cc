#include "generators/recorder/guest/program_file.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "absl/strings/str_join.h"
#include "generators/recorder/guest/bundle.h"
#include "unwind/io/child_process.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class ProgramFiles : public testing::Test {
 protected:
  std::string Write(const std::string& name, const std::string& text) const {
    std::string path = directory_->path() + "/" + name;
    fs::create_directories(fs::path(path).parent_path());
    std::ofstream(path) << text;
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }

  const std::unique_ptr<TemporaryDirectory> directory_ =
      TemporaryDirectory::Create(testing::TempDir()).value();
};

// The interpreter prints the arguments that the kernel gave it.
TEST_F(ProgramFiles, ReadAnyInterpreterLineAsTheKernelDoes) {
  fs::current_path(directory_->path());
  Write("show", "#!/bin/sh\nprintf '%s|' \"$0\" \"$@\"\n");
  const std::string pieces[] = {
      " ", "\t", "./show", "./show ", "a", "\r", "\n", {'\0'}, std::string(120, 'x')};
  std::mt19937 random(1);
  int runs = 0;
  for (int round = 0; round < 400; ++round) {
    std::string line = round % 2 == 0 ? "#!" : "#!./show ";
    for (size_t count = random() % 6; count > 0; --count)
      line += pieces[random() % std::size(pieces)];
    Write("script", line);
    const absl::StatusOr<CommandResult> native = RunCommand({"./script", "last"});
    const absl::StatusOr<ProgramFile> program = ResolveProgram({"./script"});
    ASSERT_EQ(program.ok(), native.ok()) << testing::PrintToString(line);
    if (!native.ok()) continue;
    ++runs;
    EXPECT_EQ(absl::StrJoin(program->ArgumentsFor({"first", "last"}), "|") + "|",
              "/bin/sh|" + native->output)
        << testing::PrintToString(line);
  }
  EXPECT_GT(runs, 100);
  fs::current_path(std::getenv("TEST_SRCDIR") + std::string("/truestack"));
}

TEST_F(ProgramFiles, NestAsDeeplyAsInTheKernel) {
  std::string path = "/bin/sh";
  for (int depth = 1; depth <= 7; ++depth) {
    path = Write(std::to_string(depth), absl::StrCat("#!", path, "\n"));
    EXPECT_EQ(ResolveProgram({path}).ok(), RunCommand({path}).ok()) << depth;
  }
}

TEST_F(ProgramFiles, SayWhichInterpreterIsMissing) {
  EXPECT_THAT(ResolveProgram({Write("script", "#!/bin/sh\r\n")}).status().message(),
              HasSubstr("script: its interpreter /bin/sh\r: No such file"));
}

TEST_F(ProgramFiles, AreFoundAsAGuestWouldFindThem) {
  const std::string inside = Write("root/bin/only-here", "#!/proc/self/exe\n");
  const PathView view = {.program = "/bin/sh", .sysroot = directory_->path() + "/root"};
  const ProgramFile program = ResolveProgram({"/bin/only-here"}, view).value();
  EXPECT_EQ(program.real_path, fs::canonical("/bin/sh"));
  EXPECT_EQ(program.task_name, "only-here");
  EXPECT_EQ(program.arch, HostArchitecture());
  EXPECT_TRUE(program.only_guest_finds_it);

  const Descriptor folder = Descriptor::Open(fs::path(inside).parent_path().c_str(), O_RDONLY);
  EXPECT_THAT(
      ResolveProgram({"only-here", folder.get()}, view)->ArgumentsFor({}),
      ElementsAre("/proc/self/exe", "/dev/fd/" + std::to_string(folder.get()) + "/only-here"));
  EXPECT_FALSE(ResolveProgram({"/bin/sh", AT_FDCWD, AT_REMOVEDIR}).ok());
}

TEST(SystemPrograms, AreOnlyThoseInItsOwnFolders) {
  for (const char* path : {"/bin/sh", "/usr/lib/gcc/cc1", "/usr/local/bin/cmake"})
    EXPECT_TRUE(IsSystemProgram(path)) << path;
  for (const char* path : {"/usr/src/app/test", "/library/test", "/home/me/bin/test"})
    EXPECT_FALSE(IsSystemProgram(path)) << path;
}

}  // namespace
}  // namespace truestack
