// Formats, processes over time, and bad input, on made-up recordings that need no binaries.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "unwind/io/descriptor.h"
#include "unwind/io/regular_file.h"
#include "unwind/output/escape.h"
#include "unwind/output/progress_line.h"
#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"

namespace truestack {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// With no description of the architecture, chains come out as written, whatever the engine does.
class Formats : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(root_ + "/tmp");
    Name("1000 100 inner\n0x1100 0x100 outer\n");
    recording_.Add(5, 5, perf::Comm{"app"});
    recording_.Map(5, 0x1000, "//anon");
    recording_.SampleChain(5, perf::kMiscUser, {0x1010, 0x1120});
  }

  void Name(std::string_view map) { perf::WriteTestFile("root/tmp/perf-5.map", map); }

  Printed Print(ScriptOptions options = {}) {
    options.search.symfs = {root_};
    return PrintScript(recording_.Write(), options);
  }

  std::string root_ = perf::TestPath("root");
  FakeRecording recording_{"vax", perf::kSampleCallchain};
};

TEST_F(Formats, PerfTextHasPerfsColumns) {
  const Printed printed = Print();
  EXPECT_EQ(printed.text,
            "app     5     3.000000:          7 cpu-clock: \n"
            "\t            1010 inner+0x10 (/tmp/perf-5.map)\n"
            "\t            1120 outer+0x20 (/tmp/perf-5.map)\n\n");
  EXPECT_THAT(printed.warnings, ElementsAre(HasSubstr("no description of the architecture vax")));
}

TEST_F(Formats, FieldsReplaceOrChangeTheDefault) {
  EXPECT_EQ(Print(WithFields("pid,time")).text, "    5     3.000000: \n");
  EXPECT_EQ(Print(WithFields("+pid,-ip,-period")).text,
            "             app     5/5         3.000000: cpu-clock: \n");
  EXPECT_THAT(FieldChoice::Parse("ip,shoe").status().ToString(), HasSubstr("no field 'shoe'"));
}

TEST_F(Formats, FoldedAddsUpEqualStacksAndMarksWhatIsMissing) {
  recording_.SampleChain(5, perf::kMiscUser, {0x1020, 0x1130});
  recording_.SampleChain(5, perf::kMiscUser, {0x9000, 0x1130});
  EXPECT_THAT(
      Print({.format = ScriptFormat::kFolded}).Lines(),
      ElementsAre("app;[truncated];outer;[gap];[anon] 7", "app;[truncated];outer;[gap];inner 14"));
}

TEST_F(Formats, JsonSaysWhenMaxStackCutIt) {
  EXPECT_EQ(Print({.format = ScriptFormat::kJsonLines, .max_stack = 1}).text,
            R"({"time":3000000000,"pid":5,"tid":5,"comm":"app","event":"cpu-clock","period":7,)"
            R"("complete":false,"stop":"depth-limit","frames":[{"address":"0x1010",)"
            R"("symbol":"inner","module":"/tmp/perf-5.map","method":"sample"}]})"
            "\n");
}

TEST_F(Formats, AwkwardNamesBreakNone) {
  Name("1000 100 a;b \"c\"\xff 12\n");
  recording_.Add(5, 5, perf::Comm{"#x\ny"});
  recording_.Map(5, 0x200000, "/my lib;");
  recording_.SampleChain(5, perf::kMiscUser, {0x1010, 0x200010});
  EXPECT_THAT(Print(WithFields("comm,ip,sym,dso")).text,
              EndsWith("\\x23x\\x0ay \n\t            1010 a;b \"c\"\\xff 12 (/tmp/perf-5.map)\n"
                       "\t              10 [unknown] (/my\\x20lib;)\n\n"));
  EXPECT_THAT(Print({.format = ScriptFormat::kFolded}).Lines(),
              Contains("#x\\x0ay;[truncated];[my lib:];[gap];a:b \"c\"\\xff_12 7"));
  EXPECT_THAT(Print({.format = ScriptFormat::kJsonLines}).Lines().back(),
              AllOf(HasSubstr(R"("comm":"#x\ny")"), HasSubstr(R"("a;b \"c\"\ufffd 12")")));
  EXPECT_EQ(Printable("é\xc3(\xed\xa0\x80"), "é\\xc3(\\xed\\xa0\\x80");
}

TEST_F(Formats, ALaterJitLineWinsAndAChildUsesItsParents) {
  Name("1000 200 old\n1008 10 new\n");
  recording_.Add(6, 6, perf::Fork{5, 5});
  recording_.SampleChain(6, perf::kMiscUser, {0x1010, 0x1120});
  EXPECT_THAT(Print({.format = ScriptFormat::kFolded}).Lines(),
              ElementsAre("app;[truncated];old;[gap];new 14"));
}

TEST_F(Formats, AJitMapIsReadHoweverItWasSaved) {
  Name(
      "\xef\xbb\xbf"
      "1000\t100\tinner  one \r\n\r\n  1100 100 outer");
  EXPECT_EQ(Print({.format = ScriptFormat::kFolded}).text,
            "app;[truncated];outer;[gap];inner  one 7\n");
}

TEST_F(Formats, FiltersChooseSamples) {
  recording_.Add(5, 6, perf::Comm{"worker"});
  recording_.Add(5, 6, perf::Sample{});
  recording_.Add(7, 7, perf::Sample{});
  const auto tids = [&](const SampleFilter::Lists& lists) {
    ScriptOptions options = WithFields("tid");
    options.filter = SampleFilter::Parse(lists).value();
    return Print(options).Lines();
  };
  EXPECT_THAT(tids({.pids = "5"}), ElementsAre("    5 ", "    6 "));
  EXPECT_THAT(tids({.tids = "6,7"}), ElementsAre("    6 ", "    7 "));
  EXPECT_THAT(tids({.pids = "5", .comms = "worker,:7"}), ElementsAre("    6 "));
  EXPECT_FALSE(SampleFilter::Parse({.pids = "5,x"}).ok());
}

TEST_F(Formats, TimesAreInSecondsOrInPercentOfTheSamples) {
  for (int count = 0; count < 10; ++count) recording_.Add(5, 5, perf::Sample{});
  const auto seconds = [&](const std::string& times) {
    ScriptOptions options = WithFields("time");
    options.filter = SampleFilter::Parse({.times = times}).value();
    std::vector<int> found;
    for (const std::string& line : Print(options).Lines()) found.push_back(std::stoi(line));
    return found;
  };
  EXPECT_THAT(seconds("4,6.0"), ElementsAre(4, 5, 6));
  EXPECT_THAT(seconds(",3.999999999 12.000000001,"), ElementsAre(3, 13));
  EXPECT_THAT(seconds("20%"), ElementsAre(3, 4));
  EXPECT_THAT(seconds("20%/2,20%/5"), ElementsAre(5, 6, 11, 12, 13));
  EXPECT_THAT(seconds("0%-10%,45%-60%"), ElementsAre(3, 8));
  for (const char* bad :
       {"", "4", "5,4", "1,2,3", "-1,", "1e3,", ".,", "0.0000000001,", "99999999999,", "%", "nan%",
        "10%/0", "10%/11", "10%/", "20%-10%", "1%-2"})
    EXPECT_THAT(SampleFilter::Parse({.times = bad}).status().ToString(), HasSubstr("--time"))
        << bad;
  EXPECT_THAT(
      Print({{.filter = SampleFilter::Parse({.pids = "5", .times = "99,"}).value()}}).warnings,
      ElementsAre("no sample matches --pid and --time"));
}

TEST_F(Formats, TheHeaderIsCommentsWhateverItHolds) {
  recording_.header().command_line = {"perf", "record", "a\nb"};
  EXPECT_THAT(Print({.prints_header = true}).text,
              AllOf(testing::StartsWith("# ========\n# arch : vax\n"),
                    HasSubstr("\n# cmdline : perf record a\\x0ab\n# event : name = cpu-clock, "),
                    HasSubstr("\n# ========\n#\napp ")));
  EXPECT_THAT(Print({.format = ScriptFormat::kFolded, .prints_header = true}).error,
              HasSubstr("--header"));
}

TEST_F(Formats, AddrIsLeftOutWithAWarningIfItWasNotRecorded) {
  const Printed printed = Print(WithFields("tid,addr"));
  EXPECT_EQ(printed.text, "    5 \n");
  EXPECT_THAT(printed.warnings, Contains(HasSubstr("record with -d")));
}

TEST_F(Formats, AClosedPipeIsQuietAndAFullDiskIsNot) {
  const ScriptOptions options = {{.input = recording_.Write()}};
  const auto run = [&](std::FILE* out) {
    const absl::Status status = RunScript(options, out, [](const std::string&) {});
    std::fclose(out);
    return std::string(status.message());
  };
  std::signal(SIGPIPE, SIG_IGN);
  Pipe pipe = Pipe::Open();
  ASSERT_TRUE(pipe);
  pipe.reader.Close();
  EXPECT_EQ(run(fdopen(pipe.writer.Release(), "w")), "");
  EXPECT_EQ(run(std::fopen("/dev/full", "w")), "standard output: No space left on device");
}

TEST_F(Formats, ACutRecordingGivesItsWholeSamples) {
  recording_.SampleChain(5, perf::kMiscUser, {0x1010, 0x0123456789abcdef});
  const std::string whole = ReadWholeFile(recording_.Write()).value();
  const std::string cut =
      perf::WriteTestFile("cut.data", whole.substr(0, whole.find("\xef\xcd\xab")));
  const Printed printed = PrintScript(cut, WithFields("tid"));
  EXPECT_EQ(printed.error, "");
  EXPECT_THAT(printed.Lines(), SizeIs(1));
  EXPECT_THAT(printed.warnings, Contains(HasSubstr("cut short")));
  EXPECT_THAT(PrintInfo(cut, InfoFormat::kJson).text,
              AllOf(HasSubstr(R"("samples": 1,)"), HasSubstr(R"("cut": true)")));
}

TEST_F(Formats, ProgressShowsOnlyOnATerminal) {
  const auto reader = perf::Reader::Open(recording_.Write(), nullptr).value();
  const Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
  if (!screen || unlockpt(screen.get()) != 0) GTEST_SKIP() << "no pseudo-terminal";
  std::FILE* terminal = fdopen(open(ptsname(screen.get()), O_WRONLY | O_NOCTTY), "w");
  std::FILE* file = std::tmpfile();
  {
    ProgressLine shown(terminal);
    ProgressLine hidden(file);
    std::this_thread::sleep_for(std::chrono::milliseconds(510));
    shown.Update(*reader);
    hidden.Update(*reader);
  }
  EXPECT_EQ(std::ftell(file), 0);
  std::fclose(file);
  std::fclose(terminal);
  char text[100] = {};
  EXPECT_GT(read(screen.get(), text, sizeof(text) - 1), 0);
  EXPECT_THAT(text, HasSubstr("read 0 MB ("));
}

TEST(Processes, FollowForkExecAndOverlappingMaps) {
  FakeRecording recording;
  recording.Add(1, 1, perf::Comm{"parent"});
  recording.Map(1, 0x1000, "[a]", 0x3000);
  recording.Add(2, 2, perf::Fork{1, 1});
  recording.Add(3, 3, perf::Fork{1, 1, /*synthesized=*/true});
  recording.Map(1, 0x2000, "[b]", 0x1000);
  recording.Add(1, 1, perf::Mmap{.start = 0x3000, .size = 0x1000, .path = "[vm]", .guest = true});
  recording.Sample(1, 0x2000);
  recording.Sample(1, 0x3000);
  recording.Sample(2, 0x2000);
  recording.Sample(3, 0x2000);
  recording.Add(2, 2, perf::Comm{"child", /*exec=*/true});
  recording.Sample(2, 0x2000);
  recording.Add(1, 1, perf::Exit{});
  recording.Sample(1, 0x2000);
  recording.Add(1, 1, perf::Fork{2, 2});
  recording.Sample(1, 0x2000);
  const auto is = [](const char* comm, const char* module) {
    return AllOf(HasSubstr(comm), EndsWith(module));
  };
  EXPECT_THAT(PrintScript(recording.Write(), WithFields("comm,ip,dso")).Lines(),
              ElementsAre(is("parent", "([b])"), is("parent", "([a])"), is("parent", "([a])"),
                          is("parent", "([unknown])"), is("child", "([unknown])"),
                          is("parent", "([b])"), is("child", "([unknown])")));
}

TEST(Processes, AreDroppedAfterTheirLastThreadExits) {
  const perf::Header header;
  TaskTable tasks(header, {}, nullptr);
  EXPECT_TRUE(
      tasks.Apply({1, 1, 0, perf::Mmap{.start = 0x1000, .size = 0x1000, .path = "[a]"}}).ok());
  EXPECT_TRUE(tasks.Apply({1, 2, 0, perf::Fork{1, 1}}).ok());
  EXPECT_TRUE(tasks.Apply({1, 1, 0, perf::Exit{}}).ok());
  for (int32_t pid = 10; pid < 30'000; pid += 3) {
    EXPECT_TRUE(tasks.Apply({pid, pid, 0, perf::Fork{1, 2}}).ok());
    EXPECT_TRUE(tasks.Apply({pid, pid + 1, 0, perf::Fork{pid, pid}}).ok());
    EXPECT_TRUE(tasks.Apply({pid, pid, 0, perf::Comm{"child", /*exec=*/true}}).ok());
    tasks.Find({pid + 2, pid + 2, 0, perf::Sample{}});
    EXPECT_TRUE(tasks.Apply({pid, pid, 0, perf::Exit{}}).ok());
  }
  EXPECT_EQ(tasks.size(), 2 * (TaskTable::kExitedTasksKept + 1));
  EXPECT_NE(tasks.Find({1, 2}).user.Find(0x1000), nullptr);
}

TEST(Processes, OutliveTheirExitIfTimeOffTheCpuIsRecorded) {
  for (const bool is_off_cpu : {false, true}) {
    const perf::Header header = {.events = {{.name = is_off_cpu ? "offcpu-time" : "bpf-output",
                                             .type = perf::kTypeSoftware,
                                             .config = perf::kSoftwareBpfOutput}}};
    TaskTable tasks(header, {}, nullptr);
    for (int32_t pid = 1; pid < 2 * static_cast<int32_t>(TaskTable::kExitedTasksKept); ++pid) {
      EXPECT_TRUE(tasks.Apply({pid, pid, 0, perf::Comm{"brief"}}).ok());
      EXPECT_TRUE(tasks.Apply({pid, pid, 0, perf::Exit{}}).ok());
    }
    EXPECT_EQ(tasks.Find({1, 1}).name, is_off_cpu ? "brief" : ":1");
  }
}

TEST(Chains, AreShownAsWrittenWhereThereAreNoFrameRecords) {
  FakeRecording recording("s390x", perf::kSampleCallchain);
  recording.Map(1, 0x1000, "/absent");
  recording.SampleChain(1, perf::kMiscUser, {0x1010, 0x1020, 0x1030});
  EXPECT_THAT(PrintScript(recording.Write(), {.format = ScriptFormat::kJsonLines}).text,
              testing::AllOf(testing::HasSubstr("0x1030"), testing::HasSubstr("end-of-chain")));
}

TEST(Processes, TakeTheirArchitectureFromTheRegisterAbi) {
  const perf::Header header = {.arch = "aarch64"};
  TaskTable tasks(header, {}, nullptr);
  EXPECT_EQ(tasks.Find({1, 1, 0, perf::Sample{.register_abi = perf::kAbi32}}).arch, &Armv7());
  EXPECT_EQ(tasks.Find({2, 2, 0, perf::Sample{.register_abi = perf::kAbi64}}).arch, &Aarch64());
}

TEST(MissingFiles, GiveFewWarningsUnlessVerbose) {
  FakeRecording recording;
  for (int index = 0; index < 50; ++index) {
    recording.Map(1, 0x1000, index == 0 ? "[sigpage]" : "/absent/" + std::to_string(100 + index));
    recording.Sample(1, 0x1000);
  }
  const Printed printed = PrintScript(recording.Write());
  EXPECT_THAT(printed.Lines(), SizeIs(50));
  ASSERT_THAT(printed.warnings, SizeIs(6));
  EXPECT_THAT(printed.warnings[0], HasSubstr("/absent/101: not found"));
  EXPECT_THAT(PrintScript(recording.Write(), {{.search = {.symfs = {"/absent"}, .verbose = true}}})
                  .warnings,
              Contains("/absent/149: tried /absent/absent/149"));
}

TEST(BadInput, IsOneErrorAndNoOutput) {
  const std::string path = perf::WriteTestFile("text.data", "This is no recording at all.");
  for (const Printed& printed : {PrintScript(path), PrintInfo(path, InfoFormat::kText)}) {
    EXPECT_THAT(printed.error, HasSubstr("text.data: offset 0: "));
    EXPECT_THAT(printed.text, IsEmpty());
  }
  EXPECT_THAT(PrintScript(FakeRecording().Write()).warnings,
              ElementsAre("the recording has no samples"));
}

}  // namespace
}  // namespace truestack
