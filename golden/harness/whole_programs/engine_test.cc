// What the engine must do over whole programs, beyond any one fixture.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "fixtures/matrix/matrix.h"
#include "golden/check/blame/mismatch.h"
#include "golden/check/grade/check.h"
#include "unwind/arch/decoder.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/record_decoder.h"

namespace {
size_t allocations = 0;
}  // namespace

void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
// A sanitizer has its own, which would not go through the one above.
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace truestack {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

void Unexpected(const std::string& warning) { ADD_FAILURE() << warning; }

class EngineTest : public testing::TestWithParam<const Architecture*> {
 protected:
  static RecorderOptions Fixture(const std::string& name, const std::string& variant,
                                 const std::string& call_graph) {
    return {.guest = {.command = {"fixtures/" + name + "." + std::string(GetParam()->name) + "." +
                                  variant}},
            .capture = {.call_graph = call_graph}};
  }

  // No sample may be wrong or silent.
  static Score Check(const RecorderOptions& program, GraderOptions options = {},
                     const Warn& warn = Unexpected) {
    int shown = 0;
    options.observe = [&, observe = options.observe](const GradedSample& sample) {
      if (observe) observe(sample);
      if (IsFailure(sample.verdict) && shown++ < 3) ADD_FAILURE() << DescribeMismatch(sample);
    };
    return CheckProgram(program, options, warn).value().score;
  }
};

// A run, kept so that its samples can be unwound again.
class Replay {
 public:
  explicit Replay(const RecorderOptions& program)
      : recorder_(Recorder::Prepare(program).value()), tasks_(recorder_.header(), {}, Unexpected) {
    const auto keep = [&](const perf::Record& record, const TrueStack* truth) {
      if (!std::holds_alternative<perf::Exit>(record.body)) RETURN_IF_ERROR(tasks_.Apply(record));
      if (truth != nullptr) bytes_.emplace_back(AsText(record.bytes));
      return absl::OkStatus();
    };
    EXPECT_TRUE(recorder_.Run(keep).ok());
    EXPECT_GT(bytes_.size(), 100) << "a test of each sample needs samples";
    const perf::RecordDecoder decoder(recorder_.header());
    for (const std::string& bytes : bytes_)
      samples.push_back(decoder.Decode(AsBytes(bytes)).value());
  }

  void Unwind(Unwinder& unwinder, const perf::Record& record, Stack& stack,
              std::vector<WalkStep>* steps = nullptr) {
    unwinder.Unwind(tasks_.Find(record), std::get<perf::Sample>(record.body), stack, steps);
  }

  std::string Describe(Unwinder& unwinder, const perf::Record& record,
                       std::vector<WalkStep>* steps = nullptr) {
    Stack stack;
    Unwind(unwinder, record, stack, steps);
    std::string text(NameOf(stack.stop));
    for (const Frame& frame : stack.frames) {
      text.append(" ").append(std::to_string(frame.address)).append(NameOf(frame.method));
      text.append(std::to_string(frame.file_offset)).append(frame.after_gap ? "?" : "");
    }
    return text;
  }

  std::vector<perf::Record> samples;

 private:
  Recorder recorder_;
  TaskTable tasks_;
  std::vector<std::string> bytes_;
};

bool IsSampledIn(const GradedSample& sample, std::string_view part_of_path) {
  const Module* module = sample.stack.frames.front().module;
  return module != nullptr && module->path().find(part_of_path) != std::string::npos;
}

TEST_P(EngineTest, IsExactThroughTheLoaderAndLibraries) {
  int in_loader = 0;
  int in_libc = 0;
  int misses = 0;
  const auto observe = [&](const GradedSample& sample) {
    in_loader += IsSampledIn(sample, "/ld") ? 1 : 0;
    in_libc += IsSampledIn(sample, "/libc.") ? 1 : 0;
    const bool is_whole = sample.verdict == Verdict::kExact && sample.stack.complete();
    if (!is_whole && misses++ < 3) ADD_FAILURE() << DescribeMismatch(sample);
  };
  const Score score = Check(Fixture("leaf", "O2-nofp", "dwarf"), {.observe = observe});
  EXPECT_GT(in_loader, 5000);
  EXPECT_GT(in_libc, 300);
  EXPECT_LE(score.samples.incomplete() * 50, score.samples.graded());
}

// An engine that gave only the sampled PC would be honest too.
TEST_P(EngineTest, IsHonestThroughThemWithFramePointers) {
  size_t deepest = 0;
  const auto observe = [&](const GradedSample& sample) {
    const std::vector<Frame>& frames = sample.stack.frames;
    deepest = std::max<size_t>(deepest, std::ranges::find_if(frames, AdmitsGap) - frames.begin());
  };
  const Score score = Check(Fixture("leaf", "O2-fp", "fp"), {.observe = observe});
  EXPECT_GT(score.samples.graded(), 9000);
  if (GetParam()->frame_record.exists() || GetParam()->back_chain) {
    EXPECT_GE(deepest, 4) << "with no gap, from the fixture's functions to libc";
  }
  // Only there does libc keep frame pointers.
  if (GetParam() == &Aarch64()) {
    EXPECT_GE(score.samples.exact() * 100, score.samples.graded() * 96);
  }
}

// i686's start-up code calls a helper that lies inside its table, which says there is no caller.
TEST_P(EngineTest, IsHonestWithFramePointersInADump) {
  RecorderOptions program = Fixture("leaf", "O2-fp", "dwarf");
  program.skip_loader = true;
  const MethodSet methods = {Method::kFramePointer, Method::kLinkRegister, Method::kInferred};
  EXPECT_GT(Check(program, {.engine = {.methods = methods}}).samples.graded(), 300);
}

// On x86_64 the chain ends in libc, so the engine admits a cut, which must not cover for this.
TEST(EngineThatHidesAGap, IsSilentThoughItsStacksAreCut) {
  const auto hide_gap = [](FrameLinks& links) {
    if (links.frame_pointer == FrameLinks::kInherited) links.frame_pointer = FrameLinks::kOwnRecord;
  };
  int silent_and_cut = 0;
  const auto observe = [&](const GradedSample& sample) {
    if (sample.verdict == Verdict::kSilent && sample.stack.stop != Stop::kOutermost)
      ++silent_and_cut;
  };
  ASSERT_TRUE(CheckProgram({.guest = {.command = {"fixtures/leaf.x86_64.O2-fp"}},
                            .capture = {.call_graph = "fp"},
                            .skip_loader = true},
                           {.engine = {.alter_links = hide_gap}, .observe = observe}, Unexpected)
                  .ok());
  EXPECT_GT(silent_and_cut, 0);
}

// Nothing shows whether the function at an unmapped PC has a frame record.
TEST(UncheckedChain, AdmitsAGapAtEachLink) {
  const AddressSpace nothing;
  const perf::Event event = {.sample_fields = perf::kSampleCallchain};
  const std::vector<uint64_t> chain = {perf::kContextUser, 0x10, 0x30, 0x50};
  const TrueStack truth = {{{0x10}, {0x20}, {0x30}, {0x40}, {0x50}}};
  std::vector<const Architecture*> architectures(Architectures().begin(), Architectures().end());
  architectures.push_back(nullptr);
  for (const Architecture* arch : architectures) {
    Stack stack;
    Unwinder().Unwind({"", arch, nothing, nothing},
                      {.event = &event, .ip = 0x10, .callchain = perf::Words(chain)}, stack);
    EXPECT_EQ(Grade(truth, stack), Verdict::kGap);
  }
}

TEST_P(EngineTest, RefusesAFileOfAnotherBuild) {
  namespace fs = std::filesystem;
  RecorderOptions program = Fixture("leaf", "O2-nofp", "dwarf");
  program.skip_loader = true;
  const fs::path symfs = testing::TempDir() + std::string(GetParam()->name);
  const fs::path moved = symfs.string() + ".program";
  const fs::path impostor = symfs / moved.relative_path();
  fs::create_directories(impostor.parent_path());
  fs::copy_file(program.guest.command[0], moved);
  fs::copy_file(Fixture("leaf", "O2-fp", "dwarf").guest.command[0], impostor);
  program.guest.command = {moved};
  std::vector<std::string> warnings;
  // The symfs has no libc either, so that stacks are incomplete shows nothing.
  int in_program = 0;
  const auto observe = [&](const GradedSample& sample) {
    if (!IsSampledIn(sample, moved.string())) return;
    ++in_program;
    EXPECT_EQ(sample.stack.frames.size(), 1);
    EXPECT_EQ(sample.stack.stop, Stop::kMissingFile);
  };
  Check(program, {.search = {.symfs = {symfs}}, .observe = observe},
        [&](const std::string& text) { warnings.push_back(text); });
  EXPECT_THAT(warnings, Contains(AllOf(HasSubstr(impostor.string()), HasSubstr("build"))));
  EXPECT_GT(in_program, 50);
}

using EngineCaches = EngineTest;

TEST_P(EngineCaches, GiveTheSameStacksColdWarmAndInAnyOrder) {
  for (const char* call_graph : {"dwarf,2048", "fp"}) {
    RecorderOptions program =
        Fixture("signed_returns", GetParam() == &Aarch64() ? "O2-fp-pac" : "O2-fp", call_graph);
    Replay replay(program);
    std::map<uint64_t, std::string> in_order;
    Unwinder warm;
    for (const perf::Record& sample : replay.samples)
      in_order[sample.time] = replay.Describe(warm, sample);

    std::shuffle(replay.samples.begin(), replay.samples.end(), std::mt19937(1));
    Unwinder shuffled;
    for (size_t i = 0; i < replay.samples.size(); ++i) {
      const perf::Record& sample = replay.samples[i];
      ASSERT_EQ(replay.Describe(shuffled, sample), in_order[sample.time]);
      ASSERT_EQ(replay.Describe(warm, sample), in_order[sample.time]);
      if (i >= 20) continue;
      Unwinder cold;
      ASSERT_EQ(replay.Describe(cold, sample), in_order[sample.time]);
    }
  }
}

// A walk that reports its steps takes no shortcuts.
TEST_P(EngineCaches, ShortcutsChangeNoStackEvenInDamagedSamples) {
  std::mt19937 random(1);
  const size_t word_size = GetParam()->word_size;
  for (const auto& [name, variant, call_graph] :
       {std::tuple("signals", "O2-nofp", "dwarf,4096"), std::tuple("leaf", "O2-fp", "dwarf,1024"),
        std::tuple("leaf", "O2-fp", "fp")}) {
    Replay replay(Fixture(name, variant, call_graph));
    Unwinder unwinder;
    std::vector<WalkStep> steps;
    for (perf::Record record : replay.samples) {
      ASSERT_EQ(replay.Describe(unwinder, record), replay.Describe(unwinder, record, &steps));
      // Another word of the same sample is likelier than noise to pass for a frame.
      auto& sample = std::get<perf::Sample>(record.body);
      std::string bytes(AsText(sample.stack.empty() ? sample.callchain.bytes() : sample.stack));
      const size_t words = std::min<size_t>(bytes.size() / word_size, 64);
      for (size_t count = 0; count < words / 4; ++count)
        std::memmove(&bytes[random() % words * word_size], &bytes[random() % words * word_size],
                     word_size);
      if (sample.stack.empty()) {
        sample.callchain = {AsBytes(bytes), sample.callchain.order()};
      } else {
        sample.stack = AsBytes(bytes).first(random() % bytes.size());
      }
      ASSERT_EQ(replay.Describe(unwinder, record), replay.Describe(unwinder, record, &steps));
    }
  }
}

TEST_P(EngineTest, AllocatesNothingOnceWarm) {
  RecorderOptions program = Fixture("signals", "O2-nofp", "dwarf");
  program.skip_loader = true;
  Replay replay(program);
  Unwinder unwinder;
  Stack stack;
  const auto allocations_in_a_pass = [&] {
    const size_t before = allocations;
    for (const perf::Record& sample : replay.samples) replay.Unwind(unwinder, sample, stack);
    return allocations - before;
  };
  EXPECT_GT(allocations_in_a_pass(), 0);
  EXPECT_EQ(allocations_in_a_pass(), 0);
}

INSTANTIATE_TEST_SUITE_P(On, EngineCaches,
                         testing::ValuesIn(ArchitecturesToRun({"x86_64", "armv7", "aarch64"})),
                         [](const auto& info) { return std::string(info.param->name); });
INSTANTIATE_TEST_SUITE_P(On, EngineTest,
                         testing::ValuesIn(Architectures().begin(), Architectures().end()),
                         [](const auto& info) { return std::string(info.param->name); });

}  // namespace
}  // namespace truestack
