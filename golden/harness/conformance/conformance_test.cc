// What every architecture must have. Each failure says what is missing, and which file to edit.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "generators/recorder/guest/bundle.h"
#include "golden/check/blame/mismatch.h"
#include "golden/check/grade/check.h"
#include "golden/check/report/baseline.h"
#include "golden/harness/conformance/description_faults.h"
#include "unwind/elf/plt.h"

namespace truestack {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Conformance : public testing::TestWithParam<const Architecture*> {
 protected:
  // Running a faulty description would abort, or fail in ways that are harder to read.
  void SetUp() override {
    for (const std::string& fault : DescriptionFaults(target_)) ADD_FAILURE() << fault;
    if (HasFailure()) FAIL() << "Nothing is run until those are mended.";
  }

  const Architecture& arch_ = *GetParam();
  const Target& target_ = TargetOf(arch_);
  const std::string program_ = fmt::format("fixtures/signals.{}.O2-nofp", arch_.name);
  const std::string engine_file_ = fmt::format("unwind/arch/*/description.cc of {}: ", arch_.name);
  const std::string kernel_file_ =
      fmt::format("generators/kernel_model/targets/*.cc of {}: ", arch_.name);
};

INSTANTIATE_TEST_SUITE_P(Of, Conformance,
                         testing::ValuesIn(Architectures().begin(), Architectures().end()),
                         [](const auto& info) { return std::string(info.param->name); });

TEST_P(Conformance, ItsQemuAndSysrootAreBundled) {
  EXPECT_EQ(FindQemu(arch_).status(), absl::OkStatus())
      << kernel_file_ << "`qemu` must name a program of Debian's qemu-user, as must the one in "
      << "tools/rules/architectures.bzl.";
  const std::string loader(ElfFile::Open(program_).value()->interpreter());
  EXPECT_TRUE(std::filesystem::exists(Bundle::Find()->SysrootOf(arch_) + loader))
      << "generators/packages/debian_sets.txt: add its libstdc++6-PORT-cross to `sysroots`.";
}

TEST_P(Conformance, ItsProgramsAreRecognized) {
  const auto file = ElfFile::Open(program_).value();
  ASSERT_TRUE(file->arch() == &arch_)
      << engine_file_ << "its compiler writes `elf_machine` " << file->machine()
      << " and `word_size` " << file->word_size() << "; check those and `byte_order`.";
  const auto leads_to_raise = [](const PltStub& stub) { return stub.slot.name == "raise"; };
  EXPECT_TRUE(std::ranges::any_of(FindPltStubs(*file), leads_to_raise))
      << engine_file_ << "`match_plt_stub` does not find raise@plt in " << program_ << ".";
}

TEST_P(Conformance, BaselinesKnowItsLoader) {
  // Its description names a loader only if Debian has a port.
  const std::string loader(ElfFile::Open(program_).value()->interpreter());
  EXPECT_TRUE(IsLoader(KeyOfFunction(loader, "_dl_start")))
      << "golden/check/report/baseline.h: add " << loader << " to IsLoader().";
}

TEST_P(Conformance, AWholeProgramIsRecordedAndUnwound) {
  std::string first_miss;
  int in_handlers = 0;
  int exact_in_handlers = 0;
  const auto observe = [&](const GradedSample& sample) {
    if (sample.verdict != Verdict::kExact && first_miss.empty())
      first_miss = DescribeMismatch(sample);
    if (std::ranges::count(sample.truth.frames, TrueFrameKind::kTrampoline, &TrueFrame::kind) == 0)
      return;
    ++in_handlers;
    exact_in_handlers += sample.verdict == Verdict::kExact ? 1 : 0;
  };
  const auto check =
      CheckProgram({.guest = {.command = {program_}}, .capture = {.call_graph = "dwarf,16384"}},
                   {.observe = observe},
                   [&](const std::string& warning) { ADD_FAILURE() << kernel_file_ << warning; });
  ASSERT_TRUE(check.ok()) << kernel_file_
                          << "check the `qemu` fields: " << check.status().message();

  const auto& sites = check->score.samples;
  ASSERT_EQ(sites[Verdict::kUngraded], 0) << "The recorder lost track of the calls. Check the GDB "
                                             "numbers of SP and LR, and kSigreturn.";
  ASSERT_GT(in_handlers, 0) << kernel_file_
                            << "no signal was seen; check `signal_number_register` and kSigaction.";
  EXPECT_GE(sites.exact() * 100, sites.graded() * 95)
      << engine_file_ << "under 95% of the sites are exact; check the DWARF numbers, "
      << "`register_save_area` and how calls are told. The first miss:\n"
      << first_miss;
  EXPECT_LE((sites[Verdict::kWrong] + sites[Verdict::kSilent]) * 200, sites.graded())
      << engine_file_ << "over 0.5% are wrong or silent; see `truestack check -- " << program_
      << "`.";
  EXPECT_GE(exact_in_handlers * 100, in_handlers * 95)
      << engine_file_ << "walks do not get out of signal handlers; check `signal_trampolines`.";
}

TEST(DescriptionFaults, NameWhatABlankDescriptionLacks) {
  const Architecture blank = {.name = "new"};
  const std::vector<std::string> faults = DescriptionFaults({.arch = &blank});
  for (const char* text : {"description.cc of new: set `sp`", "`callee_saved`", "`match_plt_stub`",
                           "`signal_trampolines`", "targets/*.cc of new: set `qemu`",
                           "add rt_sigreturn to `syscalls`"}) {
    EXPECT_THAT(faults, Contains(HasSubstr(text)));
  }
}

TEST(DescriptionFaults, NameWhereTheTwoSidesDisagree) {
  Target target = TargetOf(Aarch64());
  target.siginfo_frame.pc += 8;
  target.walk->return_offset = 16;
  EXPECT_THAT(DescriptionFaults(target),
              testing::ElementsAre(HasSubstr("`frame_record` and `walk`"),
                                   HasSubstr("`siginfo_frame` has them, 576")));
}

}  // namespace
}  // namespace truestack
