// `script` prints the same bytes on any number of threads.
#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"

namespace truestack {
namespace {

void ExpectSameOnAnyThreads(const std::string& path, ScriptOptions options) {
  for (const ScriptFormat format :
       {ScriptFormat::kPerf, ScriptFormat::kFolded, ScriptFormat::kJsonLines}) {
    options.format = format;
    options.threads = 1;
    const Printed alone = PrintScript(path, options);
    ASSERT_EQ(alone.error, "");
    for (const uint64_t threads : {2, 7}) {
      options.threads = threads;
      const Printed shared = PrintScript(path, options);
      EXPECT_TRUE(shared.text == alone.text) << path << " on " << threads << " threads";
      EXPECT_EQ(shared.warnings, alone.warnings);
      EXPECT_EQ(shared.error, "");
    }
  }
}

// Processes map, rename and fork between samples, which are unwound long after.
TEST(Threads, SeeEachTaskAsItWasWhenSampled) {
  constexpr int32_t kProcesses = 5;
  constexpr uint64_t kPage = 0x1000;
  struct Process {
    std::string name;
    std::map<uint64_t, std::string> pages;
  };
  std::map<int32_t, Process> processes;
  FakeRecording recording;
  std::vector<std::string> expected;
  std::mt19937 random(1);
  for (int step = 0; step < 30'000; ++step) {
    const auto pid = static_cast<int32_t>(1 + random() % kProcesses);
    Process& process = processes[pid];
    // Some spaces get too large to copy for each change.
    const uint64_t page = kPage * (1 + random() % (50 * pid));
    const uint64_t event = random() % 1000;
    if (process.name.empty() || event < 5) {
      recording.Add(pid, pid, perf::Comm{process.name = absl::StrCat("name", step)});
    } else if (event == 5 && pid > 1 && !processes[1].name.empty()) {
      recording.Add(pid, pid, perf::Fork{1, 1});
      process = processes[1];
    } else if (event < (step < 5000 ? 500 : 7)) {
      recording.Map(pid, page, process.pages[page] = absl::StrCat("[map", step, "]"), kPage);
    } else if (process.pages.contains(page)) {
      recording.Sample(pid, page);
      expected.push_back(absl::StrCat(process.name, ";", process.pages[page]));
    }
  }
  ASSERT_GT(expected.size(), 10'000);
  const std::string path = recording.Write();
  ScriptOptions options = WithFields("comm,ip,dso");
  options.threads = 4;
  std::vector<std::string> printed;
  for (const std::string& line : PrintScript(path, options).Lines()) {
    std::string name;
    std::istringstream(line) >> name;
    const size_t module = line.find('(') + 1;
    printed.push_back(name + ";" + line.substr(module, line.size() - module - 1));
  }
  EXPECT_TRUE(printed == expected);
  ExpectSameOnAnyThreads(path, {});
}

TEST(Threads, WarnOfTheSameMissingFiles) {
  constexpr uint64_t kSize = 0x100000;
  FakeRecording recording;
  for (uint64_t file = 9; file > 0; --file) {
    recording.Map(1, file * kSize, absl::StrCat("/absent/", file));
    for (int count = 0; count < 1000; ++count) recording.Sample(1, file * kSize);
  }
  const std::string path = recording.Write();
  using testing::StartsWith;
  EXPECT_THAT(PrintScript(path, {.threads = 4}).warnings,
              testing::ElementsAre(StartsWith("/absent/1:"), StartsWith("/absent/2:"),
                                   StartsWith("/absent/3:"), StartsWith("/absent/4:"),
                                   StartsWith("/absent/5:"), StartsWith("more binaries")));
  ExpectSameOnAnyThreads(path, {});
}

TEST(Threads, AgreeOnRealRecordings) {
  const char* root = std::getenv("TRUESTACK_CORPUS");
  if (root == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  for (const char* folder : {"/perf-data", "/real-kernel"}) {
    for (const auto& [path, samples] : perf::ReadManifest(root + std::string(folder)))
      ExpectSameOnAnyThreads(path, {{.search = {.symfs = {path.parent_path() / "symfs"}}}});
  }
}

TEST(Threads, PastTheLimitAreRefused) {
  EXPECT_EQ(PrintScript(FakeRecording().Write(), {.threads = 65}).error, "--threads: at most 64");
}

}  // namespace
}  // namespace truestack
