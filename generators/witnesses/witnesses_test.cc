#include "generators/witnesses/witnesses.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "absl/strings/str_replace.h"
#include "generators/kernel_model/target.h"

namespace truestack {
namespace {

std::string InHex(const Chain& chain) {
  std::ostringstream text;
  for (const uint64_t address : chain) text << std::hex << address << ' ';
  return text.str();
}

// The report, with the sampled PC and each run of library frames filled in from the truth.
Chain Completed(const Chain& report, const Chain& truth, const ProbedRun& run) {
  Chain chain = {truth.front()};
  for (const uint64_t address : report) {
    if (address != kLibraryFrames) {
      chain.push_back(address & run.arch->code_address_mask);
      continue;
    }
    while (chain.size() < truth.size()) {
      chain.push_back(truth[chain.size()]);
      if (run.InProgram(chain.back())) break;
    }
  }
  return chain;
}

// A guest is named SOURCE.ARCH.VARIANT.
const WitnessLimits& LimitsOf(const std::string& guest) {
  const size_t start = guest.find('.') + 1;
  return TargetOf(*ArchitectureNamed(guest.substr(start, guest.rfind('.') - start))).witnesses;
}

class Witness : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    auto run = RecordProbes(guest_);
    ASSERT_TRUE(run.ok()) << run.status();
    run_ = *std::move(run);
    ASSERT_GE(run_.probes.size(), 2U);
  }

  const std::string report_ = testing::TempDir() + "report";
  const GuestOptions guest_ = WitnessCommand(GetParam(), report_);
  ProbedRun run_;
};

using OwnReport = Witness;
using Gdb = Witness;

TEST_P(OwnReport, EqualsTheTruth) {
  const std::vector<Chain> reports = ReadOwnReport(report_);
  ASSERT_EQ(reports.size(), run_.probes.size());
  for (size_t i = 0; i < reports.size(); ++i) {
    Chain truth = AddressesOf(run_.probes[i]);
    // These C libraries call a coroutine, which reports no caller. gdb is the witness of that
    // frame.
    if (GetParam().starts_with("swapcontext") && LimitsOf(GetParam()).library_calls_coroutines &&
        truth.size() == reports[i].size() + 2 && !run_.InProgram(truth.back()))
      truth.pop_back();
    ASSERT_EQ(InHex(truth), InHex(Completed(reports[i], truth, run_))) << "probe " << i;
    ASSERT_TRUE(run_.probes[i].sure) << "probe " << i;
  }
}

TEST_P(Gdb, EqualsTheTruth) {
  // A socket's path holds about 100 bytes, and that of the test's directory is longer.
  const std::string directory = "temporary";
  if (!std::filesystem::exists(directory))
    std::filesystem::create_directory_symlink(testing::TempDir(), directory);
  const auto backtraces = AskGdb(guest_, directory + "/stub");
  ASSERT_TRUE(backtraces.ok()) << backtraces.status();
  ASSERT_EQ(backtraces->size(), run_.probes.size());
  for (size_t i = 0; i < backtraces->size(); ++i) {
    Chain truth = AddressesOf(run_.probes[i]);
    Chain backtrace = (*backtraces)[i];
    // gdb shows the null return address that ends a back chain as a frame.
    if (run_.arch->back_chain && backtrace.back() == 0) backtrace.pop_back();
    // gdb goes on through the return address that makecontext() plants, though no call made it.
    const auto in_program = [&](uint64_t address) { return run_.InProgram(address); };
    if (GetParam().starts_with("swapcontext") && std::ranges::all_of(truth, in_program))
      backtrace.erase(std::ranges::find_if_not(backtrace, in_program), backtrace.end());
    // There gdb stops at start_thread(), one frame short of clone().
    if (GetParam().starts_with("threads") && LimitsOf(GetParam()).gdb_stops_before_clone &&
        !run_.InProgram(truth.back()))
      truth.pop_back();
    ASSERT_EQ(InHex(truth), InHex(backtrace)) << "probe " << i;
  }
}

// QEMU's stub does not follow a fork, and Boost's switches have no tables. gdb is slow to start, so
// it sees only the harder variant.
std::vector<std::string> GuestsForGdb() {
  std::vector<std::string> names = WitnessGuests();
  std::erase_if(names, [](const std::string& name) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    return has("fork") || has("fibers") || (has("sig") && LimitsOf(name).gdb_stops_at_signals) ||
           !name.ends_with("O2-nofp");
  });
  return names;
}

std::string CaseName(const testing::TestParamInfo<std::string>& info) {
  return absl::StrReplaceAll(info.param, {{".", "_"}, {"-", "_"}});
}

INSTANTIATE_TEST_SUITE_P(Guests, OwnReport, testing::ValuesIn(WitnessGuests()), CaseName);
INSTANTIATE_TEST_SUITE_P(Guests, Gdb, testing::ValuesIn(GuestsForGdb()), CaseName);

}  // namespace
}  // namespace truestack
