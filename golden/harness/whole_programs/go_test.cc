// The truth, the engine and the names of stripped Go programs, against Go's own tracebacks.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "golden/check/blame/mismatch.h"
#include "golden/check/grade/check.h"
#include "unwind/io/text_file.h"
#include "unwind/symbols/frame_name.h"
#include "unwind/symbols/source_lines.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

using testing::Contains;
using testing::IsSupersetOf;

std::vector<std::string> ArchitecturesOf(std::string_view program) {
  std::vector<std::string> names;
  for (const auto& file : fs::directory_iterator("fixtures/go")) {
    if (file.path().stem() == program) names.push_back(file.path().extension().string().substr(1));
  }
  return names;
}

std::string FunctionOf(const Frame& frame) {
  return std::string(NameAt(frame.module, frame.instruction_offset()).value_or(FrameName{}).symbol);
}

// As the guest writes it: the callers, the inlined ones too, down to the planted return address.
std::string TracebackOf(const GradedSample& sample) {
  std::string text;
  for (const TrueFrame& frame : sample.truth.frames.all().subspan(1)) {
    const uint64_t address = frame.address - (frame.kind == TrueFrameKind::kReturn ? 1 : 0);
    const Module& module = *sample.task.user.Find(address)->module;
    const SourcePlace place = SourceLines(module).Find(address, {});
    for (const InlinedCall& call : place.inlined)
      text += fmt::format("{}:{} ", call.function, call.source.line);
    // Go hides these two from its users.
    const std::string_view name = module.symbols().Find(address)->name;
    if (name != "runtime.deferCallSave" && name != "runtime.runOpenDeferFrame")
      text += fmt::format("{}:{} ", name, place.source.line);
  }
  text.pop_back();
  return text;
}

class Go : public testing::TestWithParam<std::string> {
 protected:
  void Check(const std::string& program, const std::string& call_graph) {
    const auto observe = [&](const GradedSample& sample) {
      if (IsFailure(sample.verdict) && failures_++ < 3) ADD_FAILURE() << DescribeMismatch(sample);
      // Its record would be stale if a preemption came just after a recovery, which is too rare to
      // wait for.
      for (const Frame& frame : sample.stack.frames) {
        if (frame.method == Method::kInferred && FunctionOf(frame) == "runtime.gopanic" &&
            failures_++ < 3)
          ADD_FAILURE() << "gopanic is trusted across a gap, at sample " << sample.number;
      }
      const Frame& sampled = sample.stack.frames.front();
      const std::optional<FrameName> name = NameAt(sampled.module, sampled.file_offset);
      if (!name || sample.verdict == Verdict::kUngraded) return;
      if (name->symbol == "main.probe" && name->offset == 0)
        tracebacks_.push_back(TracebackOf(sample));
      if (sample.verdict == Verdict::kExact && sample.stack.frames.size() > 1)
        exact_calls_.insert(FunctionOf(sampled) + " < " + FunctionOf(sample.stack.frames[1]));
      if (name->symbol.starts_with("main.") && call_graph != "fp") {
        EXPECT_TRUE(sample.verdict == Verdict::kExact && sample.stack.complete())
            << DescribeMismatch(sample);
      }
    };
    const RecorderOptions options = {
        .guest = {.command = {fs::canonical("fixtures/go/" + program)},
                  .environment = {"REPORT=" + report_}},
        .capture = {.call_graph = call_graph, .whole_stack = call_graph != "fp"}};
    const auto warn = [](const std::string& warning) { ADD_FAILURE() << warning; };
    const Score score = CheckProgram(options, {.observe = observe}, warn).value().score;
    // There asmcgocall makes a call right after it moves SP back to a goroutine. That looks like a
    // first function's call, until the five instructions after it have led to a return.
    EXPECT_EQ(score.refuted, program == "callbacks.ppc64le" ? 5U : 0U);
    EXPECT_LT(score.samples[Verdict::kUngraded], score.samples.graded() / 50);
  }

  const std::string report_ = testing::TempDir() + "report";
  std::vector<std::string> tracebacks_;
  std::set<std::string> exact_calls_;
  int failures_ = 0;
};

TEST_P(Go, TheTruthIsWhatTheRuntimeFindsAndTheEngineFindsItToo) {
  Check("goroutines." + GetParam(), "dwarf,8192");
  EXPECT_EQ(tracebacks_.size(), 6U);
  EXPECT_EQ(tracebacks_, ReadLines(report_).value());
  EXPECT_THAT(exact_calls_, IsSupersetOf({"runtime.copystack < runtime.newstack",
                                          "runtime.copystack < runtime.shrinkstack",
                                          "runtime.asyncPreempt < main.spin"}));
}

TEST_P(Go, NoFramePointerChainMisleads) { Check("goroutines." + GetParam(), "fp"); }

INSTANTIATE_TEST_SUITE_P(Architectures, Go, testing::ValuesIn(ArchitecturesOf("goroutines")),
                         [](const auto& test) { return test.param; });

using Cgo = Go;

TEST_P(Cgo, StacksAreRightInBothDirections) {
  Check("callbacks." + GetParam(), "dwarf,8192");
  EXPECT_THAT(exact_calls_, Contains("runtime.cgocallback < crosscall2"));
  EXPECT_THAT(exact_calls_, Contains("runtime.cgocallbackg < runtime.cgocallback"));
}

INSTANTIATE_TEST_SUITE_P(Architectures, Cgo, testing::ValuesIn(ArchitecturesOf("callbacks")),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace truestack
