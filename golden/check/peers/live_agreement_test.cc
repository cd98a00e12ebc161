// A replay must give what the unwinder gives in the process itself. The guest unwinds itself from a
// timer's handler, and each of those stacks is compared with the replay of a sample at that place.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "golden/check/grade/check.h"
#include "golden/check/peers/in_process_libraries.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

struct Unwound {
  bool has_crashed;
  std::vector<uint64_t> callers;  // From the call of Mark on.

  bool operator==(const Unwound&) const = default;
  friend void PrintTo(const Unwound& one, std::ostream* out) {
    *out << (one.has_crashed ? "crashed after" : "") << std::hex;
    for (const uint64_t address : one.callers) *out << ' ' << address;
  }
};

Unwound From(uint64_t call, bool has_crashed, std::vector<uint64_t> frames) {
  frames.erase(frames.begin(), std::ranges::find(frames, call));
  std::erase(frames, 0);
  // The two may give up on a loop at different depths.
  frames.resize(std::min<size_t>(frames.size(), 100));
  return {has_crashed, frames};
}

bool IsInMark(const Task& task, uint64_t pc) {
  const Mapping* mapping = task.user.Find(pc);
  const auto name = NameAt(mapping->module, mapping->OffsetOf(pc));
  return name && name->symbol == "Mark";
}

// Replays no other sample, which would take ten times as long.
class OnlyInMark final : public Peer {
 public:
  explicit OnlyInMark(std::unique_ptr<Peer> peer) : peer_(std::move(peer)) {}

  absl::Status Unwind(const perf::Record&, const Task&, PeerStack&) override { std::abort(); }
  absl::Status UnwindLive(const perf::Record& record, const Task& task, const LiveThread& thread,
                          PeerStack& stack) override {
    if (!IsInMark(task, std::get<perf::Sample>(record.body).ip)) return absl::OkStatus();
    absl::Status status = peer_->UnwindLive(record, task, thread, stack);
    report_ = peer_->report();
    return status;
  }

 private:
  std::unique_ptr<Peer> peer_;
};

using Case = std::tuple<const Architecture*, KnownLibrary>;

class LiveAgreement : public testing::TestWithParam<Case> {};

TEST_P(LiveAgreement, ReplayGivesTheSameStacksAndCrashes) {
  const Architecture& arch = *std::get<0>(GetParam());
  const KnownLibrary& library = std::get<1>(GetParam());
  const absl::StatusOr<FoundLibrary> found = FindKnownLibrary(library, arch);
  if (!found.ok() && library.package != nullptr) GTEST_SKIP() << found.status();

  const std::string printed = testing::TempDir() + "live";
  RecorderOptions program = {
      .guest = {.command = {fmt::format("golden/check/peers/in_process/self_unwinding.{}",
                                        arch.name),
                            library.interface, found.value().path, printed},
                .environment = {"LD_LIBRARY_PATH=" + found->search_path}},
      .skip_loader = true};
  if (!found->sysroot.empty()) program.guest.sysroots = {found->sysroot};
  const auto start = [&](const PeerInput& input) {
    return std::make_unique<OnlyInMark>(StartKnownLibrary(library, input, Seconds(30)));
  };
  std::map<uint64_t, std::vector<Unwound>> replays;
  const auto observe = [&](const GradedSample& sample) {
    if (sample.stack.frames.empty()) return;
    std::vector<uint64_t> frames;
    for (const Frame& frame : sample.stack.frames) frames.push_back(frame.address);
    const uint64_t call = sample.truth.frames[1].address;
    replays[call].push_back(From(call, !sample.accident.empty(), frames));
  };
  const absl::StatusOr<CheckResult> result = CheckProgram(
      program, {.observe = observe, .unwinders = {{.start_peer = start, .runs_in_process = true}}},
      [](const std::string& warning) { ADD_FAILURE() << warning; });
  ASSERT_TRUE(result.ok()) << result.status();
  EXPECT_EQ(result->unwinders[0].message, "");

  std::ifstream lines(printed);
  std::set<std::vector<uint64_t>> interrupted;
  size_t count = 0;
  bool is_spoilt = false;
  for (std::string line; std::getline(lines, line); ++count) {
    if (is_spoilt) continue;
    std::istringstream in(line);
    uint64_t call = 0;
    bool has_crashed = false;
    in >> std::hex >> call >> has_crashed;
    call &= arch.code_address_mask;
    std::vector<uint64_t> frames;
    for (uint64_t address = 0; in >> address;) frames.push_back(address & arch.code_address_mask);
    const Unwound live = From(call, has_crashed, frames);
    // The middle one is in Mark's body, as the call of the unwinder is.
    ASSERT_FALSE(replays[call].empty()) << line;
    EXPECT_EQ(replays[call][replays[call].size() / 2], live) << line;
    // The guest lives on after a crash, with Abseil's guard against recursion still set.
    is_spoilt = has_crashed && library.name == std::string_view("absl");
    if (live.callers.size() > 2) interrupted.emplace(live.callers.begin() + 2, live.callers.end());
  }
  EXPECT_EQ(count, 64);
  // It gets past the handler, unless it needs a vDSO for that.
  if (library.package == nullptr && !arch.back_chain) {
    EXPECT_GT(interrupted.size(), 8);
  }
}

INSTANTIATE_TEST_SUITE_P(All, LiveAgreement,
                         testing::Combine(testing::ValuesIn(Architectures()),
                                          testing::ValuesIn(kKnownLibraries)),
                         [](const testing::TestParamInfo<Case>& info) {
                           std::string name = fmt::format("{}_{}", std::get<0>(info.param)->name,
                                                          std::get<1>(info.param).name);
                           std::ranges::replace_if(
                               name, [](char c) { return c == '-' || c == '@'; }, '_');
                           return name;
                         });

}  // namespace
}  // namespace truestack
