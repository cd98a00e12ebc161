// Finding binaries and debug files, and naming their code, on made-up samples of real programs.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "absl/strings/str_replace.h"
#include "unwind/output/escape.h"
#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/process/running_kernel.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr uint64_t kBase = 0x10000000;
constexpr char kGrind[] = "shop::Grind<int>";

// These programs load each byte at its offset in the file.
FunctionSymbol Grind(const ElfFile& file) {
  const SymbolTable symbols(file);
  for (const FunctionSymbol& function : symbols.functions()) {
    if (Demangle(function.name) == kGrind) return function;
  }
  std::abort();
}

class Search : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(root_);
    recording_.header().build_ids["/bin/busy"] = program_->build_id();
    recording_.Map(1, kBase, "/bin/busy");
    const FunctionSymbol grind = Grind(*program_);
    recording_.Sample(1, kBase + (grind.start + grind.end) / 2);
  }

  void Install(const std::string& program, const std::string& path) {
    fs::create_directories(fs::path(root_ + path).parent_path());
    fs::remove(root_ + path);
    fs::copy_file(TestProgram(program), root_ + path);
  }

  Printed Print(bool no_inline = false) {
    return PrintScript(recording_.Write(),
                       {{.search = search_}, ScriptFormat::kJsonLines, /*no_inline=*/no_inline});
  }
  std::string Info() {
    return PrintInfo(recording_.Write(), InfoFormat::kText, {.search = search_}).text;
  }

  std::string root_ = perf::TestPath("root");
  FileSearch search_ = {.symfs = {root_}, .build_id_caches = DefaultBuildIdCaches({root_})};
  std::unique_ptr<ElfFile> program_ = ElfFile::Open(TestProgram("busy-x86_64")).value();
  std::string entry_ = "/.build-id/" + HexOf(program_->build_id()).insert(2, "/");
  FakeRecording recording_;
};

TEST_F(Search, InlinedFunctionsHangUnderTheirFrame) {
  Install("busy-x86_64", "/bin/busy");
  const Printed printed = Print();
  EXPECT_THAT(printed.text,
              ContainsRegex(R"("symbol":"shop::Grind<int>".*busy.cc","line":20,)"
                            R"("inlined":.."symbol":"shop::Mix".*busy.cc","line":15)"));
  EXPECT_THAT(printed.warnings, IsEmpty());
  EXPECT_THAT(Print(/*no_inline=*/true).text, AllOf(HasSubstr(kGrind), Not(HasSubstr("Mix"))));
  EXPECT_THAT(Info(), HasSubstr("1  found       /bin/busy"));
}

TEST_F(Search, FindsABinaryByBuildId) {
  for (const std::string& path : {"/.debug" + entry_ + "/elf", "/.debug" + entry_,
                                  "/usr/lib" + entry_, std::string("/busy")}) {
    fs::remove_all(root_);
    Install("busy-i686", "/bin/busy");
    Install("busy-x86_64", path);
    EXPECT_THAT(Print().text, HasSubstr(kGrind)) << path;
  }
}

TEST_F(Search, FindsADebugFile) {
  for (const std::string& path : std::vector<std::string>{
           "/usr/lib/debug" + entry_ + ".debug", "/.debug" + entry_ + "/debug", "/bin/busy.debug",
           "/bin/.debug/busy.debug", "/usr/lib/debug/bin/busy.debug"}) {
    fs::remove_all(root_);
    Install(path.ends_with("busy.debug") ? "busy-linked" : "busy-stripped", "/bin/busy");
    EXPECT_THAT(Print().text, HasSubstr(R"("symbol":null)"));
    Install("busy.debug", path);
    EXPECT_THAT(Print().text, AllOf(HasSubstr(kGrind), HasSubstr("shop::Mix"))) << path;
  }
}

TEST_F(Search, FunctionsWithNoNameStayApartByTheirStart) {
  Install("busy-stripped", "/bin/busy");
  const FunctionSymbol grind = Grind(*program_);
  recording_.Sample(1, kBase + grind.start);
  recording_.Sample(1, kBase + program_->entry() + 1);
  EXPECT_THAT(PrintScript(recording_.Write(), {{.search = search_}, ScriptFormat::kFolded}).Lines(),
              testing::UnorderedElementsAre(
                  testing::EndsWith(fmt::format(";[busy+{:#x}] 14", grind.start)),
                  testing::EndsWith(fmt::format(";[busy+{:#x}] 7", program_->entry()))));
}

TEST_F(Search, ReadsMiniDebugInfo) {
  Install("busy-mini", "/bin/busy");
  EXPECT_THAT(Print().text, HasSubstr(kGrind));
}

TEST_F(Search, WithNoBuildIdMarksTheFileAndChecksTheDebugLinksSum) {
  recording_.header().build_ids.clear();
  Install("busy-linked-no-id", "/bin/busy");
  Install("busy.debug", "/bin/busy.debug");
  const Printed printed = Print();
  EXPECT_THAT(printed.text, AllOf(HasSubstr(kGrind), HasSubstr(R"("unverified":true)")));
  EXPECT_THAT(printed.warnings, ElementsAre(ContainsRegex("unverified.*/bin/busy")));
  Install("busy-x86_64", "/bin/busy.debug");
  EXPECT_THAT(Print().text, Not(HasSubstr(kGrind)));
  EXPECT_THAT(Print().warnings, Contains(HasSubstr("the debug file of another build")));
}

TEST_F(Search, RefusesAnotherBuildOrArchitecture) {
  Install("busy-x86_64", "/bin/busy");
  recording_.header().build_ids["/bin/busy"][0] ^= 1;
  EXPECT_THAT(Print().text, HasSubstr(R"("symbol":null)"));
  EXPECT_THAT(Print().warnings, ElementsAre(HasSubstr("is not the recorded")));
  EXPECT_THAT(Info(), HasSubstr("1  refused     /bin/busy"));
  recording_.header().build_ids.clear();
  Install("busy-aarch64", "/bin/busy");
  EXPECT_THAT(Print().warnings, ElementsAre(HasSubstr("another architecture")));
}

TEST(Vdso, OfThisMachineServesOnlyForItsOwnBuildId) {
  const auto own = OwnVdso();
  if (own == nullptr || own->build_id().empty()) GTEST_SKIP() << "no vDSO with a build ID";
  FakeRecording recording;
  recording.Map(1, kBase << 16, "[vdso]");
  const auto info = [&] { return PrintInfo(recording.Write(), InfoFormat::kText).text; };
  EXPECT_THAT(info(), HasSubstr("missing     [vdso]"));
  recording.header().build_ids["[vdso]"] = own->build_id();
  EXPECT_THAT(info(), HasSubstr("found       [vdso]"));
  recording.header().build_ids["[vdso]"][0] ^= 1;
  EXPECT_THAT(info(), HasSubstr("missing     [vdso]"));
}

// With --buildid-mmap it has no build ID of its own.
TEST(Vdso, OfThisMachineServesForTheRunningKernel) {
  std::string kernel = RunningKernelBuildId();
  if (OwnVdso() == nullptr || kernel.empty()) GTEST_SKIP() << "no vDSO, or no kernel build ID";
  for (const char* expected : {"found       [vdso]", "missing     [vdso]"}) {
    FakeRecording recording;
    recording.Add(-1, 0,
                  perf::Mmap{.start = 0xffffffff81000000,
                             .size = 1 << 24,
                             .kernel = true,
                             .path = "[kernel.kallsyms]_text",
                             .build_id = kernel});
    recording.Map(1, kBase << 16, "[vdso]");
    EXPECT_THAT(PrintInfo(recording.Write(), InfoFormat::kText).text, HasSubstr(expected));
    kernel[0] ^= 1;
  }
}

class EachArchitecture : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(All, EachArchitecture,
                         testing::Values("i686", "x86_64", "armv7", "aarch64"));

TEST_P(EachArchitecture, NamesPltStubsAndIsToldByTheElfFile) {
  const std::string path = TestProgram(std::string("busy-") + GetParam());
  const auto file = ElfFile::Open(path).value();
  const Section plt = file->FindSection(".plt");
  FakeRecording recording("");
  recording.Map(1, kBase, path);
  for (size_t offset = 0; offset < plt.bytes.size(); offset += 4)
    recording.Sample(1, kBase + plt.address + offset);
  const std::vector<std::string> stacks =
      PrintScript(recording.Write(), {.format = ScriptFormat::kFolded}).Lines();
  for (const std::string name : {"fork", "raise", "waitpid"})
    EXPECT_THAT(stacks, Contains(ContainsRegex(";" + name + "@plt (21|28)$")));
  EXPECT_THAT(PrintInfo(recording.Write(), InfoFormat::kText).Lines(),
              Contains(std::string("architecture   ") + GetParam()));
}

TEST(Architecture, IsPerProcess) {
  FakeRecording recording("x86_64");
  recording.Map(1, kBase, TestProgram("busy-i686"));
  recording.Map(2, kBase, TestProgram("busy-x86_64"));
  for (const int pid : {1, 2, 1}) recording.Sample(pid, kBase);
  EXPECT_THAT(PrintInfo(recording.Write(), InfoFormat::kJson).text,
              AllOf(HasSubstr(R"("i686": 2)"), HasSubstr(R"("x86_64": 1)")));
}

TEST(Architecture, WithNoFileGoesByWhereTheLastWasMapped) {
  FakeRecording recording("aarch64");
  recording.Map(1, kBase, "/absent/program");
  recording.Map(1, kBase << 8, "/absent/ld.so");
  recording.Sample(1, kBase);
  recording.Map(1, kBase, "/absent/program32");
  recording.Sample(1, kBase);
  EXPECT_THAT(PrintInfo(recording.Write(), InfoFormat::kJson).text,
              AllOf(HasSubstr(R"("aarch64": 1)"), HasSubstr(R"("armv7": 1)")));
}

class Kernel : public testing::Test {
 protected:
  static constexpr uint64_t kText = 0xffffffff81000000;

  Printed Print(const char* image, uint64_t anchor, const std::vector<uint64_t>& chain,
                const KernelFiles& files) {
    recording_.Add(
        -1, 0,
        perf::Mmap{
            .start = kText, .size = 1 << 24, .file_offset = anchor, .kernel = true, .path = image});
    recording_.SampleChain(0, perf::kMiscKernel, chain);
    return PrintScript(recording_.Write(),
                       {{.kernel = files}, ScriptFormat::kFolded, /*no_inline=*/true});
  }

  FakeRecording recording_{"x86_64", perf::kSampleCallchain};
  std::string kallsyms_ = perf::WriteTestFile(
      "kallsyms",
      "ffffffff81000000 T _text\nffffffff81000100 t idle\nffffffff81000200 D data\n"
      "ffffffffc0000000 t poll\t[driver]\n");
};

TEST_F(Kernel, IsNamedByKallsyms) {
  EXPECT_EQ(Print("[kernel.kallsyms]_text", kText,
                  {0xffffffffc0000010, kText + 0x200, kText + 0x300}, {kallsyms_})
                .text,
            "swapper;[kernel.kallsyms];idle;poll 7\n");
}

TEST_F(Kernel, IsNamedByTheKcoreDirectoryOfItsRecording) {
  EXPECT_EQ(Print("[kernel.kallsyms]_text", kText, {kText + 0x110}, {}).text,
            "swapper;[kernel.kallsyms] 7\n");
  const fs::path folder = perf::TestPath("with-kcore.data");
  fs::create_directories(folder / "kcore_dir");
  fs::rename(recording_.Write(), folder / "data");
  fs::rename(kallsyms_, folder / "kcore_dir/kallsyms");
  EXPECT_EQ(PrintScript(folder, {.format = ScriptFormat::kFolded}).text, "swapper;idle 7\n");
}

TEST_F(Kernel, IsCutIfTheUserStackWasNotAskedFor) {
  recording_.header().events[0].flags |= perf::kFlagExcludeUserCallchain;
  EXPECT_EQ(Print("[kernel.kallsyms]_text", kText, {kText + 0x110}, {kallsyms_}).text,
            "swapper;[truncated];idle 7\n");
}

TEST_F(Kernel, IsNamedByKallsymsOfAnotherBootExceptForModules) {
  EXPECT_EQ(Print("[kernel.kallsyms]_text", kText + 0x1000, {0xffffffffc0001010, kText + 0x1110},
                  {kallsyms_})
                .text,
            "swapper;idle;[unknown] 7\n");
}

TEST_F(Kernel, IsNamedAlikeHoweverKallsymsWasSaved) {
  const std::string list = "ffffffff81000000 T _text\nffffffff81000100 t idle\n";
  const auto with = [&](const char* from, const char* to) {
    return absl::StrReplaceAll(list, {{from, to}});
  };
  std::string utf16 = "\xff\xfe";
  for (const char c : with("\n", "\r\n")) (utf16 += c) += '\0';
  Print("[kernel.kallsyms]_text", kText + 0x1000, {kText + 0x1110}, {});
  for (const std::string& text :
       {with("\n", "\r\n"), with("\n", "\r"), with("\n", "\r\r\n"), with("\n", " \n  "),
        with(" ", "\t"), with("idle\n", "idle\x1a\x1a"), with("idle", "idle    [driver]"),
        "\xef\xbb\xbf" + list, "# cat /proc/kallsyms\n" + list + "# ", utf16,
        std::string("ffffffff81000100 t idle\nffffffff81000000 T _text")}) {
    const ScriptOptions options = {{.kernel = {perf::WriteTestFile("saved", text)}},
                                   ScriptFormat::kFolded};
    EXPECT_EQ(PrintScript(recording_.Write(), options).text, "swapper;idle 7\n") << Printable(text);
  }
}

TEST_F(Kernel, IsNotNamedByAListThatCannotBePlaced) {
  const Printed printed =
      Print("[kernel.kallsyms]_stext", kText + 0x80, {kText + 0x110}, {kallsyms_});
  EXPECT_EQ(printed.text, "swapper;[kernel.kallsyms] 7\n");
  EXPECT_THAT(printed.warnings, ElementsAre(HasSubstr("it lacks _stext")));
}

TEST_F(Kernel, IsNamedByAListWithAnotherSymbolAtItsStart) {
  EXPECT_EQ(Print("[kernel.kallsyms]_stext", kText, {kText + 0x110}, {kallsyms_}).text,
            "swapper;idle 7\n");
}

TEST_F(Kernel, IsNamedByAVmlinuxOfTheRightBuild) {
  const KernelFiles files = {.vmlinux = TestProgram("busy-x86_64")};
  const auto file = ElfFile::Open(files.vmlinux).value();
  EXPECT_EQ(
      Print("[kernel.kallsyms]_start", kText + file->entry(), {kText + Grind(*file).start}, files)
          .text,
      "swapper;shop::Grind<int> 7\n");
  recording_.header().build_ids["[kernel.kallsyms]"] = std::string(20, 'x');
  EXPECT_THAT(PrintScript(recording_.Write(), {{.kernel = files}}).warnings,
              ElementsAre(HasSubstr("--vmlinux: refused"), HasSubstr("give --kallsyms")));
}

TEST(Demangling, CoversCxxAndBothRustSchemes) {
  EXPECT_EQ(Demangle("_ZN4shop4WorkEv"), "shop::Work");
  EXPECT_EQ(Demangle("_ZN4core3ptr13drop_in_place17h0123456789abcdefE"),
            "core::ptr::drop_in_place");
  EXPECT_EQ(Demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
  EXPECT_EQ(Demangle("f"), "f");
}

TEST(Escaping, CoversControlCharactersBeyondAscii) {
  EXPECT_EQ(Printable("\u0080 \u0085 \u009b \u009f"), R"(\xc2\x80 \xc2\x85 \xc2\x9b \xc2\x9f)");
  EXPECT_EQ(Printable("\u00a0\u00e9\u20ac"), "\u00a0\u00e9\u20ac");
}

}  // namespace
}  // namespace truestack
