// Running code in blocks changes no sample and no count. The witness is `-c 1`, which never does
// so.
#include <gmock/gmock.h>

#include <map>

#include "fixtures/matrix/matrix.h"
#include "generators/recorder/recorder.h"

namespace truestack {
namespace {

using Site = std::pair<uint64_t, uint64_t>;

struct SampledRun {
  std::vector<Site> sites;  // Of each sample.
  std::vector<Site> first_threads_sites;
  std::map<Site, size_t> first_depths;
  RunSummary summary;
};

SampledRun Sample(const std::string& arch, uint64_t period) {
  Recorder recorder =
      Recorder::Prepare(
          {.guest = {.command = {"generators/witnesses/hot_loops." + arch}, .seed = 1},
           .capture = {.call_graph = "fp", .user_registers = "none", .period = period},
           .skip_loader = true})
          .value();
  SampledRun run;
  const auto keep = [&](const perf::Record& record, const TrueStack* truth) {
    if (truth == nullptr) return absl::OkStatus();
    const TrueFrames& frames = truth->frames;
    const Site site = {frames[0].address, frames.size() > 1 ? frames[1].address : 0};
    run.sites.push_back(site);
    if (record.tid == kCommandsTask) run.first_threads_sites.push_back(site);
    run.first_depths.try_emplace(site, frames.size());
    return absl::OkStatus();
  };
  const GuestRun ended = recorder.Run(keep).value();
  EXPECT_THAT(ended.warnings, testing::IsEmpty());
  run.summary = ended.summaries.front();
  return run;
}

class Blocks : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Architectures, Blocks,
                         testing::ValuesIn(ArchitectureNamesToRun({"x86_64", "armv7", "s390x"})),
                         [](const auto& info) { return info.param; });

TEST_P(Blocks, CountAndSampleAsSingleStepsDo) {
  const std::string& arch = GetParam();
  const SampledRun each = Sample(arch, 1);
  std::map<Site, uint64_t> true_runs;
  for (const Site& site : each.sites) ++true_runs[site];

  const SampledRun by_site = Sample(arch, 0);
  std::map<Site, uint64_t> runs;
  for (size_t index = 0; index < by_site.sites.size(); ++index)
    runs[by_site.sites[index]] += by_site.summary.runs_per_sample[index];
  EXPECT_TRUE(runs == true_runs);
  EXPECT_TRUE(by_site.first_depths == each.first_depths);
  EXPECT_EQ(by_site.summary.instructions, each.summary.instructions);

  constexpr uint64_t kPeriod = 150'001;
  std::vector<Site> due;
  for (size_t count = kPeriod; count <= each.first_threads_sites.size(); count += kPeriod)
    due.push_back(each.first_threads_sites[count - 1]);
  ASSERT_GE(due.size(), 3);
  const SampledRun by_period = Sample(arch, kPeriod);
  EXPECT_EQ(by_period.first_threads_sites, due);
  EXPECT_EQ(by_period.summary.instructions, each.summary.instructions);
}

}  // namespace
}  // namespace truestack
