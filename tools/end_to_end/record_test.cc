// `truestack record` and `check`, from the command line.
#include <gmock/gmock.h>

#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "fixtures/matrix/matrix.h"
#include "generators/kernel_model/target.h"
#include "generators/truth/true_stack.h"
#include "generators/truth/truth_file.h"
#include "tools/end_to_end/scratch.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/reader.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/address_space.h"

namespace truestack {
namespace {

// What `truestack record` wrote.
struct Recording {
  perf::Header header;
  RunSummary summary;
  // For each sample: its true frames as offsets in their files, and how many registers it has.
  std::vector<std::vector<uint64_t>> true_offsets;
  std::vector<size_t> registers;
};

std::vector<uint64_t> OffsetsOf(const TrueStack& truth, const AddressSpace& space) {
  std::vector<uint64_t> offsets;
  for (const TrueFrame& frame : truth.frames) {
    const Mapping* mapping = space.Find(frame.address);
    if (mapping == nullptr) throw std::runtime_error("a true frame lies in no mapping");
    offsets.push_back(mapping->OffsetOf(frame.address));
  }
  return offsets;
}

absl::Status LoadInto(const std::string& path, Recording& recording) {
  const auto refuse = [](const std::string& warning) { throw std::runtime_error(warning); };
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(path, refuse));
  ASSIGN_OR_RETURN(const auto truths, TruthReader::Open(TruthPathOf(path)));
  recording = {.header = reader->header(), .summary = truths->summary()};
  AddressSpace space;
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) -> absl::Status {
    if (const auto* mmap = std::get_if<perf::Mmap>(&record.body))
      space.Map({mmap->start, mmap->start + mmap->size, mmap->file_offset, nullptr});
    if (const auto* sample = std::get_if<perf::Sample>(&record.body)) {
      ASSIGN_OR_RETURN(const TrueStack* truth, truths->Next(record.bytes));
      recording.true_offsets.push_back(OffsetsOf(*truth, space));
      recording.registers.push_back(sample->registers.size());
    }
    return absl::OkStatus();
  }));
  return truths->ExpectEnd();
}

// Throws, which fails the test, if the recording or its truth has any flaw.
Recording LoadRecording(const std::string& path) {
  Recording recording;
  if (const absl::Status status = LoadInto(path, recording); !status.ok())
    throw std::runtime_error(status.ToString());
  return recording;
}

using testing::Each;
using testing::HasSubstr;

class Record : public testing::Test, protected Scratch {
 protected:
  using Scratch::Run;

  Recording Load() const { return LoadRecording(PathOf("perf.data")); }
  Recording Recorded(const std::string& flags, const std::string& arch) const {
    Output("truestack record --seed 1 " + flags + " -- " + GuestFor(arch));
    return Load();
  }

  // Each sample's frames as stock perf prints them: offsets in files, return addresses minus one.
  std::vector<std::vector<uint64_t>> PerfStacks() const {
    std::istringstream lines(Output("perf script --no-inline -F tid,ip"));
    std::vector<std::vector<uint64_t>> stacks;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('\t')) {
        stacks.back().push_back(std::stoull(line, nullptr, 16));
      } else if (!line.empty()) {
        stacks.emplace_back();
      }
    }
    return stacks;
  }
};

class RecordOn : public Record, public testing::WithParamInterface<std::string> {
 protected:
  const std::string guest_ = GuestFor(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Architectures, RecordOn,
                         testing::ValuesIn(ArchitectureNamesToRun({"x86_64", "armv7", "s390x"})),
                         [](const auto& info) { return info.param; });

TEST_P(RecordOn, CompressedHasTheSameSamplesInATenthOfTheRoom) {
  Output("truestack record --seed 1 -o plain -- " + guest_);
  Output("truestack record --seed 1 -z -o packed -- " + guest_);
  Output("(($(stat -c %s packed) * 10 < $(stat -c %s plain)))");
  EXPECT_EQ(Output("truestack check -i packed"), Output("truestack check -i plain"));
  Output("cmp <(truestack script -i packed) <(truestack script -i plain)");
  const std::string by_perf = Output("perf script -i plain -F tid,time");
  EXPECT_GT(by_perf.size(), 10'000);
  EXPECT_TRUE(Output("perf script -i packed -F tid,time") == by_perf);
}

TEST_P(RecordOn, GivesTheSameBytesEveryTime) {
  const std::string record = "truestack record --seed 1 --call-graph dwarf,2048 -o ";
  const auto expect_same = [&](const std::string& first, const std::string& second) {
    Output(record + "a -- " + guest_ + first);
    Output("NOISE=1 " + record + "b -- " + guest_ + second);
    const CommandResult compared = Run("cmp a b && cmp a.truth b.truth");
    EXPECT_EQ(compared.exit_code, 0) << first << ": " << compared.output;
  };
  expect_same(" | cat", " | cat");
  Output("echo earlier >old");
  expect_same(" >new", " >>old 7</dev/null");
  EXPECT_EQ(Output("cat new"), "0 to 399\n");
}

TEST_P(RecordOn, KeepsTheSamplesOfAGuestThatCrashes) {
  const CommandResult result = Run("truestack record --call-graph fp -- " + guest_ + " crash");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors, HasSubstr("ended by signal 11"));
  EXPECT_THAT(Output("truestack script --format jsonl | tail -1"), HasSubstr("\"Crash\""));
}

TEST_P(RecordOn, SamplesEveryNthInstruction) {
  const Recording every_50th = Recorded("--call-graph fp -c 50", GetParam());
  const Recording every_100th = Recorded("--call-graph fp -c 100", GetParam());
  ASSERT_GT(every_50th.summary.instructions, 10000U);
  ASSERT_EQ(every_50th.true_offsets.size(), every_50th.summary.instructions / 50);
  ASSERT_EQ(every_100th.true_offsets.size(), every_50th.true_offsets.size() / 2);
  for (size_t i = 0; i < every_100th.true_offsets.size(); ++i)
    ASSERT_EQ(every_100th.true_offsets[i], every_50th.true_offsets[2 * i + 1]) << i;
}

TEST_P(RecordOn, ChecksARecordingAsItChecksAStream) {
  const std::string program = " --seed 1 --call-graph dwarf,512 -- " + guest_;
  Output("truestack record" + program);
  const CommandResult streamed = Run("truestack check --json" + program);
  const CommandResult from_file = Run("truestack check --json -i perf.data");
  EXPECT_THAT(streamed.output, HasSubstr("\"" + GetParam() + "\""));
  EXPECT_THAT(streamed.errors, HasSubstr("0 to 399"));
  EXPECT_EQ(streamed.output, from_file.output);
  EXPECT_EQ(streamed.exit_code, from_file.exit_code);
}

TEST_P(RecordOn, StockPerfReadsEverySample) {
  const Recording recording = Recorded("--call-graph fp -c 100", GetParam());
  const auto stacks = PerfStacks();
  ASSERT_EQ(stacks.size(), recording.true_offsets.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    if (!TargetOf(*ArchitectureNamed(GetParam())).walks()) {
      ASSERT_THAT(stacks[i], testing::IsEmpty()) << "its kernel writes no chain";
    } else {
      ASSERT_EQ(stacks[i].at(0), recording.true_offsets[i].at(0)) << i;
    }
  }

  const size_t samples = Recorded("-c 1000", GetParam()).true_offsets.size();
  EXPECT_EQ(std::stoul(Output("perf script --hide-call-graph -F tid,ip | wc -l")), samples);
}

TEST_F(Record, StockPerfUnwindsX86_64) {
  if (Output("uname -m") != "x86_64\n") GTEST_SKIP() << "perf unwinds only its own architecture";
  const Recording recording = Recorded("-c 100", "x86_64");
  auto stacks = PerfStacks();
  ASSERT_EQ(stacks.size(), recording.true_offsets.size());
  size_t exact = 0;
  for (size_t i = 0; i < stacks.size(); ++i) {
    for (size_t depth = 1; depth < stacks[i].size(); ++depth) ++stacks[i][depth];
    exact += stacks[i] == recording.true_offsets[i] ? 1 : 0;
  }
  EXPECT_GT(exact, stacks.size() * 9 / 10);
}

TEST_F(Record, NamesWhatItRanOn) {
  Recorded("-c 1000 --cpu cortex-a72 --seed 77 --env COLOUR=blue", "aarch64");
  const std::string header = Output("perf report --header-only");
  for (const std::string& fact : {Output("qemu-aarch64 -version | sed -n 1p | tr -d '\\n'"),
                                  {"CPU model cortex-a72"},
                                  {"--seed 77"},
                                  {"--env COLOUR=blue"},
                                  {"--env LC_ALL=C"}}) {
    EXPECT_THAT(header, HasSubstr(fact));
  }
}

TEST_F(Record, DrawsRandomBytesFromTheSeed) {
  Output("truestack record -c 1000 -o a --seed 1 -- " + GuestFor("aarch64"));
  Output("truestack record -c 1000 -o b --seed 2 -- " + GuestFor("aarch64"));
  // A truth file holds a hash of each sample, and no header that would name the seed.
  EXPECT_EQ(Run("cmp a.truth b.truth").exit_code, 1);
}

TEST_F(Record, GivesRealRandomBytesUnlessRunsAreCompared) {
  const auto repeats = [&](const std::string& command) {
    const std::string run = "truestack " + command + " -c 1000 -- " + GuestFor("aarch64") +
                            " random 2>&1 | grep ^random";
    const std::string first = Output(run);
    const std::string second = Output(run);
    // One line is from getrandom, and one from the auxiliary vector.
    EXPECT_EQ(first.substr(0, first.find('\n')) == second.substr(0, second.find('\n')),
              first.substr(first.find('\n')) == second.substr(second.find('\n')));
    return first == second;
  };
  EXPECT_FALSE(repeats("record"));
  EXPECT_FALSE(repeats("check"));
  EXPECT_TRUE(repeats("check --seed 0"));
  EXPECT_TRUE(repeats("check --write-baseline base"));
  EXPECT_TRUE(repeats("check --baseline base"));
}

TEST_F(Record, FindsQemuWithNoPath) {
  EXPECT_EQ(Output("env -u PATH \"$DATA\"/truestack record -c 1000 -- echo found"), "found\n");
}

TEST_F(Record, KeepsTheRegistersAskedFor) {
  const std::pair<std::string, uint64_t> masks[] = {{"", 1 << 30},
                                                    {"--user-regs=none", 0},
                                                    {"--user-regs=x29,sp", 0xe0000000},
                                                    {"--user-regs=all", 0x1ffffffff}};
  for (const auto& [flag, mask] : masks) {
    const Recording recording = Recorded("-c 1000 --call-graph fp " + flag, "aarch64");
    EXPECT_EQ(recording.header.events.front().user_registers, mask) << flag;
    EXPECT_THAT(recording.registers,
                testing::AllOf(testing::Not(testing::IsEmpty()), Each(std::popcount(mask))));
  }
}

TEST_F(Record, StopsAGuestThatHangs) {
  const CommandResult result =
      Run("truestack record -c 100 --timeout 2 -- " + GuestFor("armv7") + " hang");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors, HasSubstr("stopped by the timeout"));
  EXPECT_FALSE(Load().true_offsets.empty());
}

// QEMU holds the pipe open, so `cat` ends only once QEMU has.
TEST_F(Record, LeavesNothingBehindWhenKilled) {
  for (const std::string signal : {"KILL", "TERM"}) {
    EXPECT_EQ(Output("mkfifo pipe; truestack record -c 1000 -- " + GuestFor("i686") +
                     " hang >pipe & exec <pipe; read -r line && kill -" + signal +
                     " $! && timeout 30 cat && rm pipe && ls -A && echo $line"),
              "0 to 399\n");
  }
}

TEST_F(Record, ChecksAProgramOfTheHost) {
  const CommandResult result = Run("touch a-file; truestack check --json -- /bin/ls");
  EXPECT_EQ(result.exit_code, 0) << result.output << result.errors;
  EXPECT_THAT(result.output, testing::ContainsRegex("\"exact\": ?[0-9]{5}"));
  EXPECT_EQ(result.errors, "a-file\n");
  EXPECT_EQ(Output("ls -A"), "a-file\n");
}

}  // namespace

}  // namespace truestack
