// A sample whose data is blanked gets the verdict that the original got, from every unwinder.
#include <gtest/gtest.h>

#include "fixtures/matrix/matrix.h"
#include "generators/recorder/recorder.h"
#include "golden/check/blame/mismatch.h"
#include "golden/check/grade/grader.h"
#include "golden/check/peers/unwinder_list.h"
#include "unwind/io/status_macros.h"
#include "unwind/repro/blanked_sample.h"

namespace truestack {
namespace {

void Unexpected(const std::string& warning) { ADD_FAILURE() << warning; }

// Grades every site of a fixture twice. The blanker is not told the truth, as on a real machine.
// Returns how many verdicts were wrong or silent.
int ExpectSameVerdicts(const std::string& fixture, const std::string& call_graph) {
  Recorder recorder = Recorder::Prepare({.guest = {.command = {"fixtures/" + fixture}},
                                         .capture = {.call_graph = call_graph},
                                         .skip_loader = true})
                          .value();
  const std::vector<Entrant> unwinders = ParseUnwinders("engine,tables,libdw,libunwind").value();
  std::vector<Verdict> verdicts(unwinders.size());
  int failures = 0;
  const auto note = [&](const GradedSample& sample) {
    verdicts[sample.unwinder_index] = sample.verdict;
    failures += IsFailure(sample.verdict) ? 1 : 0;
  };
  int compared = 0;
  int changed = 0;
  const auto compare = [&](const GradedSample& sample) {
    ++compared;
    const Verdict before = verdicts[sample.unwinder_index];
    if (sample.verdict != before && changed++ < 3)
      ADD_FAILURE() << fixture << " was " << NameOf(before) << ", but " << DescribeMismatch(sample);
  };
  Grader of_original(recorder.header(), {.observe = note, .unwinders = unwinders}, Unexpected);
  Grader of_blanked(recorder.header(), {.observe = compare, .unwinders = unwinders}, Unexpected);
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
  EXPECT_GT(compared, 1000);
  EXPECT_EQ(other_words, 0) << fixture << " with " << call_graph;
  return failures;
}

using Blanking = testing::TestWithParam<const Architecture*>;

TEST_P(Blanking, ChangesNoVerdict) {
  const std::string arch(GetParam()->name);
  ExpectSameVerdicts("signals." + arch + ".O2-nofp", "dwarf");
  ExpectSameVerdicts("leaf." + arch + ".O2-fp", "dwarf");
  ExpectSameVerdicts("leaf." + arch + ".O2-fp", "fp");
  EXPECT_GT(ExpectSameVerdicts("wrong_table." + arch + ".O2-nofp", "dwarf"), 0);
}

INSTANTIATE_TEST_SUITE_P(On, Blanking, testing::ValuesIn(ArchitecturesToRun({"x86_64", "armv7"})),
                         [](const auto& info) { return std::string(info.param->name); });

}  // namespace
}  // namespace truestack
