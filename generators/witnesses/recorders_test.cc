// Each recorder gives the truth that the plugin gives on QEMU 7.2, at every instruction.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "fixtures/matrix/matrix.h"
#include "generators/witnesses/witnesses.h"
#include "unwind/io/child_process.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The truth at every instruction of a run, in a form that does not depend on where files are
// mapped.
struct WholeTruth {
  RecorderKind recorder;
  std::vector<std::string> warnings;
  uint64_t first_sp = 0;
  // A line for each instruction, by thread. A `rep` instruction has one, however often it counts.
  std::map<int32_t, std::vector<std::string>> threads;
};

struct TruthScope {
  bool with_loader = false;
  // If false, only the instructions of the program and of Boost's switches have lines. Their
  // callers are all there.
  bool with_libraries = true;
  bool with_sp = false;
};

struct Mapping {
  uint64_t start;
  uint64_t size;
  uint64_t file_offset;
  std::string name;
};

std::string PlaceOf(uint64_t address, const std::vector<Mapping>& mappings) {
  const auto mapping = std::find_if(mappings.rbegin(), mappings.rend(), [&](const Mapping& one) {
    return address - one.start < one.size;
  });
  if (mapping == mappings.rend()) return absl::StrCat("unmapped ", absl::Hex(address));
  // Each version of QEMU has its trampolines elsewhere in their page.
  if (mapping->name == "[sigpage]") return mapping->name;
  return absl::StrCat(mapping->name, "+",
                      absl::Hex(address - mapping->start + mapping->file_offset));
}

std::string NameOf(std::string_view path) { return std::filesystem::path(path).filename(); }

absl::StatusOr<WholeTruth> RecordWholeTruth(const GuestOptions& guest, TruthScope scope) {
  ASSIGN_OR_RETURN(
      Recorder recorder,
      Recorder::Prepare({.guest = guest,
                         .capture = {.call_graph = "fp", .user_registers = "none", .period = 1},
                         .timeout = std::chrono::minutes(2),
                         .skip_loader = !scope.with_loader}));
  WholeTruth whole = {recorder.qemu().recorder};
  const std::string program = NameOf(guest.command.front()) + "+";
  std::vector<Mapping> mappings;
  std::map<int32_t, TrueStack> last;
  const auto keep = [&](const perf::Record& record, const TrueStack* truth) {
    if (const auto* mmap = std::get_if<perf::Mmap>(&record.body))
      mappings.push_back({mmap->start, mmap->size, mmap->file_offset, NameOf(mmap->path)});
    if (truth == nullptr || std::exchange(last[record.tid], *truth) == *truth)
      return absl::OkStatus();
    if (whole.first_sp == 0) whole.first_sp = truth->frames.front().sp;
    const std::string place = PlaceOf(truth->frames.front().address, mappings);
    if (!scope.with_libraries && !place.starts_with(program) && !place.starts_with("libboost"))
      return absl::OkStatus();
    std::string line;
    for (const TrueFrame& frame : truth->frames) {
      absl::StrAppend(&line, PlaceOf(frame.address, mappings), "/", static_cast<int>(frame.kind),
                      scope.with_sp ? absl::StrCat("@", absl::Hex(frame.sp), " ") : " ");
    }
    whole.threads[record.tid].push_back(line + (truth->sure ? "sure" : "unsure"));
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const GuestRun run, recorder.Run(keep));
  whole.warnings = run.warnings;
  return whole;
}

// Empty if there is none.
std::string FirstDifference(const WholeTruth& one, const WholeTruth& other) {
  if (one.threads.size() != other.threads.size())
    return absl::StrCat(one.threads.size(), " threads against ", other.threads.size());
  for (const auto& [thread, lines] : one.threads) {
    if (!other.threads.contains(thread)) return absl::StrCat("no thread ", thread);
    const std::vector<std::string>& others = other.threads.at(thread);
    const auto [ours, theirs] = std::ranges::mismatch(lines, others);
    if (ours == lines.end() && theirs == others.end()) continue;
    return absl::StrCat("thread ", thread, ", instruction ", ours - lines.begin(), ":\n",
                        ours == lines.end() ? "the end" : *ours, "\n",
                        theirs == others.end() ? "the end" : *theirs);
  }
  return "";
}

// A directory of other QEMUs, named as Debian's are. With it and --config=wide, every guest runs,
// on those too.
const char* const kOtherQemus = std::getenv("TRUESTACK_OTHER_QEMUS");

bool Has(const std::string& name, const char* part) { return name.find(part) != std::string::npos; }

WholeTruth Record(const std::string& name, const QemuOptions& qemu, TruthScope scope,
                  size_t padding = 0) {
  GuestOptions guest = WitnessCommand(name, testing::TempDir() + "report");
  guest.qemu = qemu;
  guest.environment = {"PADDING=" + std::string(padding, 'x')};
  // Lazy binding would be most of the steps.
  if (kOtherQemus == nullptr) guest.environment.emplace_back("LD_BIND_NOW=1");
  // How threads wait for each other inside the C library differs from run to run.
  if (Has(name, "threads")) scope = {.with_libraries = false};
  absl::StatusOr<WholeTruth> truth = RecordWholeTruth(guest, scope);
  if (!truth.ok()) throw std::runtime_error(std::string(truth.status().message()));
  return *std::move(truth);
}

void ExpectAgreement(const std::string& name, const QemuOptions& qemu, RecorderKind recorder,
                     TruthScope scope) {
  // The version of QEMU decides where libraries lie, and whether the heap can grow by brk. The
  // loader's searches and malloc then run other instructions.
  if (qemu.program && (Has(name, "dlopen") || Has(name, "fibers") || Has(name, "exceptions")))
    scope.with_libraries = false;
  const WholeTruth truth = Record(name, qemu, scope);
  WholeTruth expected = Record(name, {}, scope);
  // Each version starts the stack elsewhere, and memset's path depends on alignment.
  if (const size_t padding = (expected.first_sp - truth.first_sp) % 4096;
      padding != 0 && scope.with_libraries)
    expected = Record(name, {}, scope, padding);
  ASSERT_EQ(expected.recorder, RecorderKind::kPluginOnInternals);
  ASSERT_THAT(expected.warnings, IsEmpty());
  ASSERT_THAT(expected.threads, testing::Not(IsEmpty()));
  ASSERT_GT(expected.threads.begin()->second.size(), 50U);

  EXPECT_EQ(truth.recorder, recorder);
  if (Has(name, "fork") && recorder == RecorderKind::kStub) {
    EXPECT_THAT(truth.warnings, ElementsAre(HasSubstr("only the parent is recorded")));
    expected.threads = {*expected.threads.begin()};
  } else {
    EXPECT_THAT(truth.warnings, IsEmpty());
  }
  EXPECT_EQ(FirstDifference(expected, truth), "");
}

using Stub = testing::TestWithParam<std::string>;
using RegisterApi = Stub;
using OtherQemu = Stub;

TEST_P(Stub, AgreesWithThePlugin) {
  ExpectAgreement(
      GetParam(), {.recorder = "stub"}, RecorderKind::kStub,
      {.with_loader = kOtherQemus != nullptr && GetParam().starts_with("calls."), .with_sp = true});
}

TEST_P(RegisterApi, AgreesWithThePlugin) {
  static const CommandResult installed =
      RunCommand({"generators/packages/install_conda_package.sh", "qemu-execve-aarch64", "10.1.3"})
          .value();
  if (installed.exit_code == 3) GTEST_SKIP() << "QEMU 10 with plugins needs micromamba or conda";
  ASSERT_EQ(installed.exit_code, 0) << installed.errors;
  const std::string qemu =
      std::string(absl::StripAsciiWhitespace(installed.output)) + "/bin/qemu-execve-aarch64";
  ExpectAgreement(GetParam(), {.program = qemu}, RecorderKind::kPluginOnRegisterApi, {});
  // Its stub is the one that Debian 13 has.
  if (GetParam().starts_with("signals.") || kOtherQemus != nullptr)
    ExpectAgreement(GetParam(), {.program = qemu, .recorder = "stub"}, RecorderKind::kStub, {});
}

TEST_P(OtherQemu, AgreesWithThePlugin) {
  const Target& target = *PrepareGuest(WitnessCommand(GetParam(), "")).value().target;
  const QemuOptions options = {std::string(kOtherQemus) + "/" + std::string(target.qemu)};
  const absl::StatusOr<Qemu> qemu = FindQemu(*target.arch, options);
  if (absl::IsNotFound(qemu.status())) GTEST_SKIP() << qemu.status();
  ExpectAgreement(GetParam(), options, qemu.value().recorder, {});
}

TEST(Comparison, FindsAChangedFrameAndAMissingInstruction) {
  const WholeTruth truth = Record("calls.aarch64.O2-nofp", {}, {});
  WholeTruth changed = truth;
  std::vector<std::string>& lines = changed.threads.begin()->second;
  lines.pop_back();
  EXPECT_THAT(FirstDifference(truth, changed), HasSubstr("the end"));
  lines.at(100).erase(lines[100].rfind('+'), 1);
  EXPECT_THAT(FirstDifference(truth, changed), HasSubstr("instruction 100:"));
}

// Steps are slow, so each architecture gets the signals, and most one guest besides.
std::vector<std::string> GuestsForStub() {
  std::vector<std::string> names = WitnessGuests();
  if (kOtherQemus != nullptr) return names;
  std::erase_if(names, [](const std::string& name) {
    const auto starts = [&](const char* prefix) { return name.starts_with(prefix); };
    return !name.ends_with("O2-nofp") ||
           std::ranges::none_of(
               std::array{"signals.", "siglongjmp.i686", "threads.aarch64", "interworking.armv7",
                          "fork.aarch64", "swapcontext.s390x"},
               starts);
  });
  return names;
}

std::vector<std::string> GuestsForRegisterApi() {
  std::vector<std::string> names = WitnessGuests();
  std::erase_if(names, [](const std::string& name) { return !Has(name, ".aarch64.O2-nofp"); });
  if (kOtherQemus != nullptr) return names;
  return CasesToRun(names, std::identity(),
                    {"signals.aarch64.O2-nofp", "fork.aarch64.O2-nofp", "threads.aarch64.O2-nofp",
                     "exceptions.aarch64.O2-nofp"});
}

std::string CaseName(const testing::TestParamInfo<std::string>& info) {
  return absl::StrReplaceAll(info.param, {{".", "_"}, {"-", "_"}});
}

INSTANTIATE_TEST_SUITE_P(Guests, Stub, testing::ValuesIn(GuestsForStub()), CaseName);
INSTANTIATE_TEST_SUITE_P(Guests, RegisterApi, testing::ValuesIn(GuestsForRegisterApi()), CaseName);
INSTANTIATE_TEST_SUITE_P(Guests, OtherQemu,
                         testing::ValuesIn(kOtherQemus == nullptr ? std::vector<std::string>()
                                                                  : WitnessGuests()),
                         CaseName);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OtherQemu);

}  // namespace
}  // namespace truestack
