// Child processes, with the descriptors and the temporary directories that depend on them.
#include "unwind/io/child_process.h"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <array>
#include <filesystem>

#include "unwind/io/descriptor.h"
#include "unwind/io/output_file.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {
namespace {

bool IsOpen(int fd) { return fcntl(fd, F_GETFD) >= 0; }

// Returns once every copy of the pipe's other end has closed.
std::string ReadToEnd(Pipe& pipe) {
  pipe.writer.Close();
  std::string text;
  for (char byte = 0; read(pipe.reader.get(), &byte, 1) == 1;) text += byte;
  return text;
}

int SleepForEver() {
  while (true) pause();
}

TEST(Descriptor, IsClosedByItsLastOwner) {
  Descriptor first = Descriptor::Open("/dev/null", O_RDONLY);
  const int fd = first.get();
  EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
  {
    Descriptor second = Descriptor::InMemory("replaced");
    const int replaced = second.get();
    second = std::move(first);
    EXPECT_FALSE(IsOpen(replaced));
    const Descriptor third(second.Release());
    second.Close();
    EXPECT_TRUE(IsOpen(fd));
  }
  EXPECT_FALSE(IsOpen(fd));
}

TEST(Descriptor, LeavesTheCauseOfAFailureInErrno) {
  EXPECT_FALSE(Descriptor::Open((testing::TempDir() + "absent").c_str(), O_RDONLY));
  EXPECT_EQ(errno, ENOENT);
  EXPECT_FALSE(Descriptor::Open("/dev/full", O_WRONLY).Write("text"));
  EXPECT_EQ(errno, ENOSPC);
}

TEST(Descriptor, GivesBytesAPath) {
  const Descriptor file = Descriptor::InMemory("name", "contents");
  EXPECT_EQ(std::filesystem::file_size(file.path()), 8);
}

TEST(ChildProcess, RunsACommandAndKeepsItsStreamsApart) {
  const CommandResult result = RunCommand({"sh", "-c", "cat; echo a; echo b >&2; exit 3"}).value();
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_EQ(result.output, "a\n");
  EXPECT_EQ(result.errors, "b\n");
  EXPECT_EQ(RunCommand({"sh", "-c", "kill -KILL $$"})->exit_code, 128 + SIGKILL);
}

TEST(ChildProcess, IsEmptyIfItCannotStart) {
  ChildProcess child = ChildProcess::Spawn({"no-such-program"});
  EXPECT_EQ(errno, ENOENT);
  EXPECT_FALSE(child);
  EXPECT_TRUE(child.HasExited());
  EXPECT_EQ(RunCommand({"no-such-program"}).status().message(),
            "no-such-program: No such file or directory");
}

TEST(ChildProcess, KeepsItsStatusUntilItIsWaitedFor) {
  ChildProcess child = ChildProcess::Clone(0, [] { return 7; });
  while (!child.HasExited()) usleep(1000);
  EXPECT_EQ(child.Wait(), W_EXITCODE(7, 0));
  EXPECT_FALSE(child);
}

TEST(ChildProcess, IsKilledAndCollectedWhenDropped) {
  ChildProcess child = ChildProcess::Fork(SleepForEver);
  const pid_t pid = child.pid();
  EXPECT_FALSE(child.HasExited());
  child = ChildProcess();
  EXPECT_EQ(waitpid(pid, nullptr, WNOHANG), -1);
}

TEST(ChildProcess, TakesItsGroupWithIt) {
  Pipe pipe = Pipe::Open();
  ChildProcess leader = ChildProcess::Fork([&] {
    setpgid(0, 0);
    const ChildProcess member = ChildProcess::Fork(SleepForEver);
    return pipe.writer.Write("!") ? SleepForEver() : 1;
  });
  char ready = 0;
  ASSERT_EQ(read(pipe.reader.get(), &ready, 1), 1);
  EXPECT_EQ(leader.KillGroup(), SIGKILL);
  EXPECT_EQ(ReadToEnd(pipe), "");
}

TEST(ChildProcess, WhenConfinedInheritsOnlyWhatItIsGiven) {
  Pipe output = Pipe::Open();
  const Descriptor passed = Descriptor::InMemory("passed", "given\n");
  const Descriptor stray(open("/dev/null", O_RDONLY));
  const std::vector<std::string> words = {
      "sh", "-c", "ulimit -c; cat " + passed.path() + "; test ! -e " + stray.path()};
  ChildProcess child = ChildProcess::Fork([&] {
    ConfineThisProcess({.output = output.writer.get()}, std::array{passed.get()});
    return execvp("sh", ExecArray(words).data());
  });
  EXPECT_EQ(ReadToEnd(output), "0\ngiven\n");
  EXPECT_EQ(child.Wait(), 0);
}

TEST(ChildProcess, WhenConfinedDiesWithItsParent) {
  Pipe pipe = Pipe::Open();
  ChildProcess parent = ChildProcess::Fork([&] {
    return ChildProcess::Fork([&] {
             ConfineThisProcess({});
             return pipe.writer.Write("!") ? SleepForEver() : 1;
           })
        .Wait();
  });
  char ready = 0;
  ASSERT_EQ(read(pipe.reader.get(), &ready, 1), 1);
  parent.Kill();
  EXPECT_EQ(ReadToEnd(pipe), "");
}

TEST(TemporaryDirectory, IsRemovedWithItsContents) {
  auto directory = TemporaryDirectory::Create(testing::TempDir()).value();
  const std::string path = directory->path();
  ASSERT_TRUE(WriteWholeFile(path + "/file", "text").ok());
  const ChildProcess holder_of_the_lifeline = ChildProcess::Fork(SleepForEver);
  directory.reset();
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(TemporaryDirectory, IsRemovedWhenItsOwnerIsKilled) {
  Pipe pipe = Pipe::Open();
  const ChildProcess owner = ChildProcess::Fork([&] {
    const auto directory = TemporaryDirectory::Create(testing::TempDir()).value();
    return pipe.writer.Write(directory->path()) ? raise(SIGKILL) : 1;
  });
  const std::string path = ReadToEnd(pipe);
  ASSERT_NE(path, "");
  while (std::filesystem::exists(path)) usleep(1000);
}

TEST(ChildProcess, DoesNotReportSuccessForAChildThatWasCollectedElsewhere) {
  ChildProcess child = ChildProcess::Fork([] { return 0; });
  ASSERT_EQ(waitpid(child.pid(), nullptr, 0), child.pid());
  EXPECT_NE(child.Wait(), 0);
}

TEST(ChildProcess, KeepsItsStreamsApartWhenOursWereClosed) {
  ChildProcess child = ChildProcess::Fork([] {
    closefrom(STDIN_FILENO);
    ReserveStandardStreams();
    const absl::StatusOr<CommandResult> result = RunCommand({"sh", "-c", "echo out; echo err >&2"});
    const bool is_still_closed = write(STDOUT_FILENO, "x", 1) < 0;
    return result.ok() && result->output == "out\n" && result->errors == "err\n" && is_still_closed
               ? 0
               : 1;
  });
  EXPECT_EQ(child.Wait(), 0);
}

}  // namespace
}  // namespace truestack
