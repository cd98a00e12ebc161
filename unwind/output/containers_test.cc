// Names and tables that are not in a plain section of a plain file.
#include <dwarf.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "absl/strings/str_replace.h"
#include "unwind/elf/test_elf.h"
#include "unwind/io/regular_file.h"
#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"
#include "unwind/process/jit_dump.h"
#include "unwind/process/zip_archive.h"
#include "unwind/symbols/frame_name.h"
#include "unwind/symbols/package_tables.h"

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uint64_t kLoadedAt = 0x10000000;

std::string AsString(const ByteWriter& out) { return std::string(AsText(out.bytes())); }

std::string ImageOf(const std::string& program) {
  return ReadWholeFile(TestProgram(program)).value();
}

// Where busy.cc's Mix is inlined into Grind.
uint64_t OffsetInGrind(const char* program = "busy-x86_64") {
  const auto file = ElfFile::Open(TestProgram(program)).value();
  const SymbolTable symbols(*file);
  for (const FunctionSymbol& function : symbols.functions()) {
    if (Demangle(function.name) == "shop::Grind<int>") return (function.start + function.end) / 2;
  }
  std::abort();
}

std::string JsonOf(const FakeRecording& recording) {
  return PrintScript(recording.Write(), {.format = ScriptFormat::kJsonLines}).text;
}

TEST(CompressedSections, EachFormGivesTheSameTableAndInlinedCalls) {
  const auto plain = ElfFile::Open(TestProgram("busy-x86_64")).value();
  for (const char* name : {"busy-zlib", "busy-zlib-gnu", "busy-zstd"}) {
    const auto file = ElfFile::Open(TestProgram(name)).value();
    for (int use = 0; use < 2; ++use) {
      EXPECT_TRUE(AsText(file->FindSection(".debug_info").bytes) ==
                  AsText(plain->FindSection(".debug_info").bytes))
          << name;
    }
    FakeRecording recording;
    recording.Map(1, kLoadedAt, TestProgram(name));
    recording.Sample(1, kLoadedAt + OffsetInGrind());
    EXPECT_THAT(JsonOf(recording), HasSubstr("shop::Mix")) << name;
  }
}

TEST(MiniDebugInfo, MayHoldTheOnlyTable) {
  const auto file = ElfFile::Open(TestProgram("busy-debug-frame")).value();
  ASSERT_FALSE(file->HasSection(".debug_frame"));
  const auto stop_in_grind = [](const std::string& path) {
    FakeRecording recording("x86_64", perf::kSampleRegsUser | perf::kSampleStackUser);
    perf::Event& event = recording.header().events[0];
    event.user_registers = 0x180;  // SP and IP.
    event.user_stack_size = 8;
    recording.Map(1, kLoadedAt, path);
    const uint64_t pc = kLoadedAt + OffsetInGrind();
    const std::vector<uint64_t> registers = {0x7000, pc};
    recording.Add(1, 1,
                  perf::Sample{.ip = pc,
                               .register_abi = 2,
                               .registers = perf::Words(registers),
                               .stack = AsBytes("nowhere!")});
    return PrintScript(recording.Write(), {{.methods = {Method::kCfi}}, ScriptFormat::kJsonLines})
        .text;
  };
  EXPECT_THAT(stop_in_grind(TestProgram("busy-debug-frame")), HasSubstr(R"("stop":"unmapped")"));
  const std::string without =
      absl::StrReplaceAll(ImageOf("busy-debug-frame"), {{".gnu_debugdata", ".gnu_otherdata"}});
  EXPECT_THAT(stop_in_grind(perf::WriteTestFile("without", without)),
              HasSubstr(R"("stop":"no-rule")"));
}

TEST(DwarfPackage, GivesInlinedCallsUnlessItIsCutOrAbsent) {
  const std::string program = perf::WriteTestFile("packaged", ImageOf("busy-packaged"));
  FakeRecording recording;
  recording.Map(1, kLoadedAt, program);
  recording.Sample(1, kLoadedAt + OffsetInGrind("busy-packaged"));
  const std::string plain = JsonOf(recording);
  EXPECT_THAT(plain, testing::AllOf(HasSubstr("shop::Grind"), testing::Not(HasSubstr("Mix"))));
  const std::string package = ImageOf("busy-packaged.dwp");
  perf::WriteTestFile("packaged.dwp", package.substr(0, package.size() / 2));
  EXPECT_EQ(JsonOf(recording), plain);
  perf::WriteTestFile("packaged.dwp", package);
  EXPECT_THAT(JsonOf(recording),
              testing::ContainsRegex(R"("line":20,.*"inlined":.."symbol":"shop::Mix".*"line":15)"));
}

// Both units hash to the first of four slots.
TEST(DwarfPackage, IndexOfEitherVersionAndOrderCutAtEveryLength) {
  for (const auto& [version, order] :
       {std::pair(2, std::endian::big), {5, std::endian::big}, {5, std::endian::little}}) {
    ByteWriter out(order);
    (version == 2 ? out.U32(2) : out.U16(5).U16(0)).U32(2).U32(2).U32(4);
    out.U64(4).U64(8).Zeros(16).U32(1).U32(2).Zeros(8).U32(8).U32(1);
    out.U32(0).U32(0).U32(30).U32(100).U32(30).U32(100).U32(20).U32(50);
    const ByteReader index(out.bytes(), order);
    const UnitParts parts = FindInPackageIndex(index, 8).value();
    EXPECT_EQ(std::tuple(parts.info.offset, parts.info.size, parts.range_lists.size),
              std::tuple(100, 50, version == 5 ? 20 : 0));
    EXPECT_FALSE(FindInPackageIndex(index, 12));
    for (size_t size = 0; size < out.size(); ++size)
      EXPECT_FALSE(FindInPackageIndex(index.At(0).Slice(size), 8)) << size;
  }
}

TEST(DwarfPackage, RangeListsOfEitherVersionCutAtEveryLength) {
  ByteWriter addresses;
  addresses.U32(0x2000).U32(0x3000);
  ByteWriter pairs;
  pairs.Zeros(4).U32(1).U32(2).U32(UINT32_MAX).U32(0x3000).U32(3).U32(4).Zeros(8);
  ByteWriter entries;
  entries.Zeros(8).U32(1).U32(4).U8(DW_RLE_offset_pair).U8(1).U8(2);
  entries.U8(DW_RLE_base_addressx).U8(1).U8(DW_RLE_offset_pair).U8(3).U8(4);
  entries.U8(DW_RLE_startx_length).U8(0).U8(5).U8(DW_RLE_startx_endx).U8(0).U8(1).U8(0);
  const auto read = [&](int version, size_t size) {
    const SplitAddresses unit = {version, 4, 0x1000, ByteReader(addresses.bytes()),
                                 ByteReader((version == 4 ? pairs : entries).bytes()).Slice(size)};
    return version == 4 ? unit.ListAt(4) : unit.ListNumber(0);
  };
  EXPECT_EQ(read(4, pairs.size()), CodeRanges({{0x1001, 0x1002}, {0x3003, 0x3004}}));
  EXPECT_EQ(read(5, entries.size()),
            CodeRanges({{0x1001, 0x1002}, {0x3003, 0x3004}, {0x2000, 0x2005}, {0x2000, 0x3000}}));
  for (size_t size = 0; size < pairs.size(); ++size) EXPECT_THAT(read(4, size), IsEmpty());
  for (size_t size = 0; size < entries.size(); ++size) EXPECT_THAT(read(5, size), IsEmpty());
}

// One stored member after 5 bytes of padding, and one that claims to be deflated.
std::string ZipOf(std::string_view contents) {
  ByteWriter out;
  out.Append(AsBytes("PK\3\4")).Zeros(22).U16(8).U16(5).Append(AsBytes("lib/a.so")).Zeros(5);
  out.Append(AsBytes(contents));
  const size_t directory = out.size();
  for (const uint16_t method : {8, 0}) {
    out.Append(AsBytes("PK\1\2")).Zeros(6).U16(method).Zeros(8).U32(contents.size());
    out.U32(contents.size()).U16(8).Zeros(12).U32(0).Append(AsBytes("lib/a.so"));
  }
  const size_t size = out.size() - directory;
  return AsString(
      out.Append(AsBytes("PK\5\6")).Zeros(4).U16(2).U16(2).U32(size).U32(directory).U16(0));
}

TEST(Archive, ALibraryIsReadFromInsideAnApk) {
  constexpr uint64_t kMemberOffset = 43;
  const std::string path = perf::WriteTestFile("app.apk", ZipOf(ImageOf("busy-x86_64")));
  FakeRecording recording;
  recording.Add(
      1, 1,
      perf::Mmap{.start = kLoadedAt, .size = 0x100000, .file_offset = kMemberOffset, .path = path});
  recording.Sample(1, kLoadedAt + OffsetInGrind());
  EXPECT_THAT(JsonOf(recording),
              testing::AllOf(HasSubstr("app.apk!/lib/a.so"), HasSubstr("shop::Grind")));
}

TEST(Archive, CutAtEveryLengthHasNoMembers) {
  const std::string whole = ZipOf("contents");
  ASSERT_EQ(StoredMembersOf(AsBytes(whole)).size(), 1);
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_THAT(StoredMembersOf(AsBytes(whole).first(size)), IsEmpty()) << size;
}

// The same memory holds `first` from the time 10, and `second` from 20. That moves at 30.
std::string JitDumpOfTwoFunctions() {
  ByteWriter out;
  out.U32(0x4a695444).U32(1).U32(40).Zeros(28);
  for (const auto& [time, name] : {std::pair(10, "first__"), {20, "second_"}})
    out.U32(0).U32(64).U64(time).Zeros(16).U64(0x5000).U64(16).U64(time).CString(name);
  return AsString(out.U32(1).U32(64).U64(30).Zeros(24).U64(0x6000).U64(16).U64(20));
}

std::string NameIn(const JitDump& dump, uint64_t address, uint64_t time) {
  const JitFunction* function = dump.Find(address, time);
  return function == nullptr ? "" : function->name;
}

TEST(JitDumps, MemoryThatIsUsedTwiceIsNamedByTimeOrNotAtAll) {
  const std::string bytes = JitDumpOfTwoFunctions();
  const auto timed = JitDump::Parse(AsBytes(bytes), /*shares_clock=*/true).value();
  EXPECT_EQ(NameIn(*timed, 0x5008, 5), "");
  EXPECT_EQ(NameIn(*timed, 0x5008, 15), "first__");
  EXPECT_EQ(NameIn(*timed, 0x5008, 25), "second_");
  EXPECT_EQ(NameIn(*timed, 0x5010, 25), "");
  const auto untimed = JitDump::Parse(AsBytes(bytes), /*shares_clock=*/false).value();
  EXPECT_EQ(NameIn(*untimed, 0x5008, 15), "");
  EXPECT_EQ(NameIn(*untimed, 0x6008, 15), "second_");
}

TEST(JitDumps, NeedNoPerfInject) {
  FakeRecording recording;
  recording.Map(1, kLoadedAt, perf::WriteTestFile("jit-1.dump", JitDumpOfTwoFunctions()));
  recording.Map(1, 0x6000, "//anon");
  recording.Sample(1, 0x6008);
  EXPECT_THAT(JsonOf(recording), HasSubstr(R"("symbol":"second_")"));
}

TEST(JitDumps, CutAtEveryLengthKeepTheirWholeRecords) {
  const std::string whole = JitDumpOfTwoFunctions();
  for (size_t size = 0; size < whole.size(); ++size) {
    const auto dump = JitDump::Parse(AsBytes(whole).first(size), /*shares_clock=*/true);
    ASSERT_EQ(dump.ok(), size >= 40);
    if (!dump.ok()) continue;
    EXPECT_EQ(NameIn(**dump, 0x5008, 25), size < 104 ? "" : size < 168 ? "first__" : "second_");
    EXPECT_EQ(NameIn(**dump, 0x6008, 35), "");
  }
}

std::string WithoutSectionHeaders(std::string image) {
  image.replace(offsetof(Elf64_Ehdr, e_shoff), 8, 8, '\0');
  return image.replace(offsetof(Elf64_Ehdr, e_shnum), 4, 4, '\0');
}

std::vector<std::string> FunctionsOf(const std::string& image) {
  const auto file = ElfFile::FromImage("image", image);
  std::vector<std::string> names;
  if (!file.ok()) return names;
  for (const ElfSymbol& symbol : (*file)->CodeSymbols()) names.emplace_back(symbol.name);
  return names;
}

TEST(NoSectionHeaders, ExportedFunctionsKeepTheirNames) {
  ByteWriter tables;
  tables.Zeros(24).U32(1).U8(0x12).U8(0).U16(1).U64(0x1000).U64(4);  // Symbols.
  tables.U32(6).U8(0x12).U8(0).U16(0).U64(0).U64(0);
  tables.U32(1).U32(3).U8(0).CString("work").CString("puts");  // A hash table's sizes, and names.
  ByteWriter tags;
  tags.U64(DT_SYMTAB).U64(0x2000).U64(DT_HASH).U64(0x2048).U64(DT_STRTAB).U64(0x2050).Zeros(16);
  const std::string image = WithoutSectionHeaders(
      TestElf(*ArchitectureNamed("x86_64"),
              {{".dynsym", AsString(tables), 0x2000}, {".dynamic", AsString(tags), 0x3000}}));
  EXPECT_THAT(FunctionsOf(image), ElementsAre("work"));
  for (size_t size = 0; size < image.size(); ++size)
    EXPECT_THAT(FunctionsOf(image.substr(0, size)), testing::Each("work")) << size;
}

TEST(NoSectionHeaders, ExidxIsFoundByItsSegment) {
  std::string image = ImageOf("busy-armv7");
  const size_t size =
      ElfFile::FromImage("a", image).value()->FindSection(".ARM.exidx").bytes.size();
  image.replace(offsetof(Elf32_Ehdr, e_shoff), 4, 4, '\0');
  image.replace(offsetof(Elf32_Ehdr, e_shnum), 4, 4, '\0');
  ASSERT_GT(size, 0);
  EXPECT_EQ(ElfFile::FromImage("a", image)
                .value()
                ->FindSectionOrSegment(".ARM.exidx", PT_ARM_EXIDX)
                .bytes.size(),
            size);
}

TEST(KernelNames, AGeneratedFunctionIsNamedByItsRecord) {
  FakeRecording recording;
  constexpr uint64_t kProgram = 0xffffffffc0001000;
  recording.AddBytes(AsString(ByteWriter()
                                  .U32(17)
                                  .U16(0)
                                  .U16(56)
                                  .U64(kProgram)
                                  .U32(64)
                                  .U16(1)
                                  .U16(0)
                                  .CString("bpf_prog_filter")
                                  .Zeros(16)));
  recording.Add(1, 1, perf::Sample{.cpu_mode = perf::kMiscKernel, .ip = kProgram + 8});
  EXPECT_THAT(JsonOf(recording), HasSubstr(R"("symbol":"bpf_prog_filter")"));
}

TEST(RustNames, EscapesBeyondAsciiAreLetters) {
  EXPECT_EQ(Demangle("_ZN4shop17_$u3b1$$LT$u8$GT$17h0123456789abcdefE"), "shop::α<u8>");
  EXPECT_EQ(Demangle("_ZN4shop10price$listEv"), "shop::price$list");
}

}  // namespace
}  // namespace truestack
