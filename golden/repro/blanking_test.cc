// A sample whose data is blanked gets the verdict that the original got, from every unwinder.
#include <gtest/gtest.h>

#include "generators/recorder/recorder.h"
#include "golden/grade/grader.h"
#include "golden/peers/unwinder_list.h"
#include "tools/libraries/status_macros.h"
#include "unwind/repro/blanked_sample.h"

namespace truestack {
namespace {

void Unexpected(const std::string& warning) { ADD_FAILURE() << warning; }

// Grades every site of a fixture twice. The blanker is not told the truth, as on a real machine.
// Returns how many verdicts were wrong or silent.
int ExpectSameVerdicts(const std::string& fixture, const std::string& call_graph) {
  Recorder recorder = Recorder::Prepare({.guest = {.command = {"fixtures/" + fixture}},
                                         .capture = {.call_graph = call_graph},
                                         .skip_loader = getenv("LOADER") == nullptr})
                          .value();
  const auto grader = [&](std::vector<std::string>& verdicts) {
    const auto observe = [&verdicts](const GradedSample& sample) {
      verdicts.push_back(std::string(sample.unwinder).append(" ").append(NameOf(sample.verdict)));
    };
    return Grader(
        recorder.header(),
        {.observe = observe, .unwinders = ParseUnwinders("engine,tables,libdw,libunwind").value()},
        Unexpected);
  };
  std::vector<std::string> before;
  std::vector<std::string> after;
  Grader of_original = grader(before);
  Grader of_blanked = grader(after);
  TaskTable tasks(recorder.header(), {}, Unexpected);
  Blanker blanker;
  size_t other_words = 0;
  const auto grade = [&](const perf::Record& record, const TrueStack* truth) {
    RETURN_IF_ERROR(tasks.Apply(record));
    of_original.Add(record, truth);
    perf::Record copy = record;
    BlankedSample blanked;
    if (const auto* sample = std::get_if<perf::Sample>(&record.body)) {
      blanked = blanker.Blank(tasks.Find(record), *sample, recorder.header().byte_order, {});
      other_words += blanked.other_words;
      copy.body = blanked.sample;
    }
    of_blanked.Add(copy, truth);
    return of_blanked.status();
  };
  EXPECT_TRUE(recorder.Run(grade).ok());
  EXPECT_GT(before.size(), 1000);
  std::map<std::string, int> changes;
  int failures = 0;
  for (size_t index = 0; index < before.size(); ++index) {
    if (before[index] != after.at(index)) ++changes[before[index] + " became " + after[index]];
    failures += before[index].ends_with("wrong") || before[index].ends_with("silent") ? 1 : 0;
  }
  EXPECT_EQ(changes, decltype(changes)()) << fixture << " with " << call_graph << before.size();
  EXPECT_EQ(other_words, 0) << fixture << " with " << call_graph;
  return failures;
}

using Blanking = testing::TestWithParam<const Architecture*>;

TEST_P(Blanking, ChangesNoVerdict) {
  const std::string arch(GetParam()->name);
  ExpectSameVerdicts("signals." + arch + ".O2-nofp", "dwarf");
  ExpectSameVerdicts("leaf." + arch + ".O2-fp", "dwarf");
  ExpectSameVerdicts("leaf." + arch + ".O2-fp", "fp");
  if (MakeDecoder(*GetParam()) == nullptr) return;  // The fixture is not built.
  EXPECT_GT(ExpectSameVerdicts("wrong_table." + arch + ".O2-nofp", "dwarf"), 0);
}

INSTANTIATE_TEST_SUITE_P(On, Blanking, testing::ValuesIn(Architectures()),
                         [](const auto& info) { return std::string(info.param->name); });

}  // namespace
}  // namespace truestack
