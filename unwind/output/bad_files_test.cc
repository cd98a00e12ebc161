// What `script` makes of a recording that is past a limit, or names files that are unfit to read.
#include <dwarf.h>
#include <gmock/gmock.h>
#include <lzma.h>
#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "unwind/elf/test_elf.h"
#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/process/file_search.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr uint64_t kCode = 0x1000;

std::string TextOf(const ByteWriter& bytes) { return std::string(AsText(bytes.bytes())); }

std::string ProgramWith(std::vector<TestSection> sections, const std::string& name = "program") {
  sections.insert(sections.begin(), {".text", std::string(16, '\xc3'), kCode});
  return perf::WriteTestFile(name, TestElf(X86_64(), sections));
}

// One sample in the file's first section. Its line is asked for, so the DWARF is read.
Printed PrintSampleIn(const std::string& path, ScriptOptions options = {}) {
  FakeRecording recording;
  recording.Map(1, kCode, path);
  recording.Sample(1, kCode + sizeof(Elf64_Ehdr));
  options.format = ScriptFormat::kJsonLines;
  return PrintScript(recording.Write(), options);
}

// Opening any of these as if it were a file would fail, wait for ever, or never reach an end.
class SpecialFile : public testing::TestWithParam<std::string> {
 protected:
  static std::string At(const std::string& name) {
    std::string path = perf::TestPath(name);
    fs::remove(path);
    fs::create_directories(fs::path(path).parent_path());
    if (GetParam() == "fifo") mkfifo(path.c_str(), 0600);
    if (GetParam() == "device") fs::create_symlink("/dev/zero", path);
    if (GetParam() == "directory") fs::create_directory(path);
    return path;
  }

  static void ExpectOneSample(const Printed& printed) {
    EXPECT_EQ(printed.error, "");
    EXPECT_THAT(printed.Lines(), SizeIs(1));
  }

  // A skeleton unit for the code, which names its .dwo file in the given form.
  static std::vector<TestSection> SplitDwarf(int form, const ByteWriter& name) {
    ByteWriter abbreviation;
    abbreviation.U8(1).U8(DW_TAG_skeleton_unit).U8(0).U8(DW_AT_low_pc).U8(DW_FORM_addr);
    abbreviation.U8(DW_AT_high_pc).U8(DW_FORM_data1).U8(DW_AT_dwo_name).Uleb(form).Zeros(3);
    ByteWriter unit;
    unit.U16(5).U8(DW_UT_skeleton).U8(8).U32(0).U64(1);
    unit.U8(1).U64(kCode).U8(16).Append(name.bytes());
    return {{".debug_abbrev", TextOf(abbreviation)},
            {".debug_info", TextOf(ByteWriter().U32(unit.size()).Append(unit.bytes()))}};
  }
};

INSTANTIATE_TEST_SUITE_P(Kinds, SpecialFile, testing::Values("fifo", "device", "directory"),
                         [](const auto& info) { return info.param; });

TEST_P(SpecialFile, IsRefusedAsABinary) {
  const Printed printed = PrintSampleIn(At("special"));
  ExpectOneSample(printed);
  EXPECT_THAT(printed.warnings, ElementsAre(HasSubstr("refused")));
}

TEST_P(SpecialFile, IsPassedOverAsADebugFile) {
  At("special");
  const ByteWriter link = ByteWriter().CString("special").U32(0);
  ExpectOneSample(PrintSampleIn(ProgramWith({{".gnu_debuglink", TextOf(link)}})));
}

TEST_P(SpecialFile, IsPassedOverAsASplitUnit) {
  const ByteWriter name = ByteWriter().CString(At("special"));
  ExpectOneSample(PrintSampleIn(ProgramWith(SplitDwarf(DW_FORM_string, name))));
}

TEST_P(SpecialFile, IsPassedOverAsASharedDebugFile) {
  std::vector<TestSection> sections = SplitDwarf(DW_FORM_GNU_strp_alt, ByteWriter().U32(0));
  sections.push_back({".gnu_debugaltlink", TextOf(ByteWriter().CString(At("special")).U64(1))});
  ExpectOneSample(PrintSampleIn(ProgramWith(sections)));
}

TEST_P(SpecialFile, IsPassedOverAsAListOfNames) {
  At("root/tmp/perf-1.map");
  At("root/proc/kallsyms");
  const ScriptOptions options = {{.search = {.symfs = {perf::TestPath("root")}}}};
  ExpectOneSample(PrintSampleIn("//anon", options));
  FakeRecording recording;
  recording.Add(1, 1, perf::Sample{.cpu_mode = perf::kMiscKernel, .ip = kCode});
  EXPECT_THAT(PrintScript(recording.Write(), options).warnings,
              ElementsAre(HasSubstr("the kernel's frames have no names")));
}

TEST_P(SpecialFile, IsRefusedInARecordingsDirectory) {
  At("threads/data");
  EXPECT_THAT(PrintScript(perf::TestPath("threads")).error, HasSubstr("data: not a regular file"));
}

// An xz stream with no blocks, whose index promises `size` bytes.
std::string XzOfSize(uint64_t size) {
  lzma_index* index = lzma_index_init(nullptr);
  EXPECT_EQ(lzma_index_append(index, nullptr, 16, size), LZMA_OK);
  const lzma_stream_flags flags = {.backward_size = lzma_index_size(index)};
  std::vector<uint8_t> stream(flags.backward_size + LZMA_STREAM_HEADER_SIZE);
  size_t end = 0;
  EXPECT_EQ(lzma_index_buffer_encode(index, stream.data(), &end, stream.size()), LZMA_OK);
  EXPECT_EQ(lzma_stream_footer_encode(&flags, &stream[end]), LZMA_OK);
  lzma_index_end(index, nullptr);
  return std::string(AsText(stream));
}

std::vector<TestSection> SectionsOfSize(uint64_t size) {
  return {{.name = ".debug_frame",
           .bytes = TextOf(ByteWriter().U64(ELFCOMPRESS_ZLIB).U64(size).U64(1).U64(0)),
           .flags = SHF_COMPRESSED},
          {".zdebug_info", "ZLIB" + TextOf(ByteWriter(std::endian::big).U64(size))},
          {".gnu_debugdata", XzOfSize(size)}};
}

TEST(Limits, OfExpansionHoldForEachKindOfSectionAndForTheirSum) {
  const auto warnings_with = [](const std::vector<TestSection>& sections) {
    return PrintSampleIn(ProgramWith(sections)).warnings;
  };
  const auto is_refusal = ElementsAre(HasSubstr("would expand to more than 64 MiB"));
  for (const TestSection& section : SectionsOfSize(65 << 20))
    EXPECT_THAT(warnings_with({section}), is_refusal) << section.name;
  EXPECT_THAT(warnings_with(SectionsOfSize(22 << 20)), is_refusal);
  EXPECT_THAT(warnings_with(SectionsOfSize(1 << 10)), ElementsAre(HasSubstr("unverified")));

  ProgramWith(SectionsOfSize(1 << 30), "a.debug");
  EXPECT_THAT(warnings_with({{".gnu_debuglink", TextOf(ByteWriter().CString("a.debug").U32(0))}}),
              Contains(HasSubstr("a.debug: its compressed sections")));
}

TEST(Limits, OfAListOfNamesGiveAWarning) {
  fs::create_directories(perf::TestPath("large/tmp"));
  fs::resize_file(perf::WriteTestFile("large/tmp/perf-1.map", ""), (512 << 20) + 1);
  EXPECT_THAT(PrintSampleIn("//anon", {{.search = {.symfs = {perf::TestPath("large")}}}}).warnings,
              ElementsAre(HasSubstr("perf-1.map: larger than 512 MiB")));
}

// A signal frame need not move up the stack, so this one can be its own caller.
TEST(Limits, OfDepthEndAnEndlessStack) {
  const Architecture& arch = X86_64();
  ByteWriter cie;
  cie.U32(0).U8(1).CString("zS").Uleb(1).Sleb(-8).U8(arch.pc).Uleb(0);
  cie.U8(DW_CFA_def_cfa).U8(arch.sp).U8(0).U8(DW_CFA_offset | arch.pc).U8(0);
  cie.U8(DW_CFA_undefined).U8(arch.fp);
  ByteWriter table;
  table.U32(cie.size()).Append(cie.bytes()).U32(21);
  table.U32(table.size()).U64(kCode).U64(16).Uleb(0);

  FakeRecording recording("x86_64", perf::kSampleRegsUser | perf::kSampleStackUser);
  recording.header().events[0].user_registers =
      Bit(arch.DwarfRegister(arch.sp).perf) | Bit(arch.DwarfRegister(arch.pc).perf);
  recording.header().events[0].user_stack_size = 8;
  recording.Map(1, kCode, ProgramWith({{".eh_frame", TextOf(table)}}));
  const uint64_t pc = kCode + sizeof(Elf64_Ehdr) + 1;
  const std::vector<uint64_t> registers = {0x8000, pc};
  const ByteWriter stack = ByteWriter().U64(pc);
  recording.Add(1, 1,
                perf::Sample{.ip = pc,
                             .register_abi = perf::kAbi64,
                             .registers = perf::Words(registers),
                             .stack = stack.bytes()});
  const Printed printed =
      PrintScript(recording.Write(), {{.methods = {Method::kCfi}}, ScriptFormat::kFolded});
  EXPECT_EQ(std::ranges::count(printed.text, ';'), kMaxFrames + 1);
  EXPECT_THAT(printed.text, testing::StartsWith(":1;[truncated];"));
}

TEST(Limits, LeaveMangledANameThatDoublesWithEachArgument) {
  const auto nested = [](int depth) {
    std::string symbol = "_Z1fI1aIiE";
    for (const char last : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ").substr(0, depth))
      symbol += std::string("S0_IS") + last + "_S" + last + "_E";
    return symbol + "Evv";
  };
  EXPECT_EQ(Demangle(nested(1)), "f<a<int>, a<a<int>, a<int> > >");
  EXPECT_EQ(Demangle(nested(35)), nested(35));
}

TEST(Limits, LeaveUnresolvedAPathThatNoFileCanHave) {
  EXPECT_THAT(ResolveInSymfs("/root", std::string(5000, 'a')), IsEmpty());
}

// Gives the error, and how many records came before it.
std::string FirstRefusal(TaskLimits limits, const std::function<perf::Record(int)>& record_at) {
  const perf::Header header;
  TaskTable tasks(header, {}, nullptr, limits);
  for (int count = 0; count < 200; ++count) {
    const absl::Status status = tasks.Apply(record_at(count));
    if (!status.ok()) return absl::StrCat(count, ": ", status.message());
  }
  return "";
}

perf::Record PageOf(int pid, uint64_t page, std::string_view path = "[a]") {
  return {pid, pid, 0, perf::Mmap{.start = page << 12, .size = 1 << 12, .path = path}};
}

TEST(Limits, OfTasksNameWhatIsPastThem) {
  const std::string past = ": the recording is past a limit: more than ";
  EXPECT_EQ(FirstRefusal({.threads = 8}, [](int n) { return PageOf(n, 1); }),
            "8" + past + "8 threads at once");
  EXPECT_EQ(FirstRefusal({.mappings_of_a_process = 8}, [](int n) { return PageOf(1, n); }),
            "8" + past + "8 mappings in one process");
  std::string path;
  const auto new_file = [&](int n) { return PageOf(1, 1, path = absl::StrCat(100 + n)); };
  EXPECT_EQ(FirstRefusal({.modules = 8}, new_file), "8" + past + "8 mapped files");
  EXPECT_EQ(FirstRefusal({.bytes_of_paths = 8}, new_file),
            "2" + past + "8 bytes in the paths of mapped files");
}

TEST(Limits, OfMappingsCountCopiesButNotWhatIsSharedOrGone) {
  const auto forks_and_then = [](const std::function<perf::Record(int)>& child) {
    return FirstRefusal({.mappings = 64}, [&](int n) {
      if (n < 20) return PageOf(1, n);
      return n % 3 == 2 ? perf::Record{n, n, 0, perf::Fork{1, 1}} : child(n);
    });
  };
  const auto child_of = [](int n) { return n / 3 * 3 - 1; };
  EXPECT_THAT(forks_and_then([&](int n) { return PageOf(child_of(n), 0); }),
              HasSubstr("more than 64 mappings at once"));
  EXPECT_EQ(forks_and_then([](int) { return perf::Record(); }), "");
  EXPECT_EQ(forks_and_then([&](int n) {
              const int pid = child_of(n);
              return n % 3 == 0 ? PageOf(pid, 0) : perf::Record{pid, pid, 0, perf::Comm{"a", true}};
            }),
            "");
}

}  // namespace
}  // namespace truestack
