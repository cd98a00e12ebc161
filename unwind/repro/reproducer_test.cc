// Frames that no emulated program gives: the kernel's, and generated code's.
#include "unwind/repro/reproducer.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "unwind/output/test_script.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack {
namespace {

constexpr uint64_t kKernel = 0xffffffff81000000;

// Returns what `script` prints for the one sample, having checked that its reproducer, with the
// files gone, prints the same.
std::string RoundTrip(const FakeRecording& recording, const Archive& files) {
  auto root = TemporaryDirectory::Create().value();
  EXPECT_TRUE(WriteTree(files, root->path()).ok());
  const SampleSource source = {recording.Write(), {.symfs = {root->path() + "/symfs"}}};
  std::string expected = PrintScript(source.input, {{.search = source.search}}).text;
  const Reproducer made = MakeReproducer(source, {}, [](const std::string&) {}).value();
  root.reset();
  std::filesystem::remove(source.input);

  ScriptOptions options;
  std::string input;
  const auto unpacked =
      Unpack(UnpackArchive("x", AsBytes(made.bytes)).value(), input, options.search).value();
  EXPECT_EQ(PrintScript(input, options).text, expected);
  return expected;
}

class KernelFrames : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Architectures, KernelFrames,
                         testing::Values("i686", "x86_64", "armv7l", "aarch64"));

TEST_P(KernelFrames, KeepTheirNamesOrTheirLackOfOne) {
  FakeRecording recording(GetParam(), perf::kSampleCallchain | perf::kSampleCpu);
  // This boot put the kernel 16 MiB above where the list has it.
  const uint64_t base = kKernel + 0x1000000;
  recording.Add(-1, 0, perf::Mmap{base, 0x100000, base, true, true, "[kernel.kallsyms]_text"});
  recording.SampleChain(7, perf::kMiscKernel,
                        {base + 0x110, base + 0x208, base + 0x120, base + 0x310});
  const std::string text =
      RoundTrip(recording, {{"symfs/proc/kallsyms",
                             {{0,
                               "ffffffff81000000 T _text\nffffffff81000100 T do_read\n"
                               "ffffffff81000200 t entry\nffffffff81000300 d table\n"}}}});
  for (const char* name : {"do_read+0x10", "entry+0x8", "do_read+0x20", "[unknown]"})
    EXPECT_NE(text.find(name), std::string::npos) << text;
}

TEST(GeneratedCode, KeepsTheNamesFromItsParentsMap) {
  FakeRecording recording("x86_64", perf::kSampleCallchain);
  recording.Map(7, 0x10000, "//anon");
  recording.Add(8, 8, perf::Fork{7, 7});
  recording.SampleChain(8, perf::kMiscUser, {0x10010, 0x10108, 0x10200});
  const std::string text = RoundTrip(
      recording, {{"symfs/tmp/perf-7.map", {{0, "10000 100 JS:hot path\n10100 20 caller\n"}}}});
  for (const char* name : {"JS:hot path+0x10 (/tmp/perf-7.map)", "caller+0x8", "[unknown]"})
    EXPECT_NE(text.find(name), std::string::npos) << text;
}

// The recording in a reproducer, as bytes.
std::string RecordingIn(const FakeRecording& recording, bool whole_dump) {
  const Reproducer made =
      MakeReproducer({recording.Write()}, {whole_dump}, [](const std::string&) {}).value();
  return UnpackArchive("x", AsBytes(made.bytes)).value().at(kRecordingEntry).at(0).bytes;
}

TEST(Reproducer, SaysNoMoreOfTheMachineAndTheProcessThanTheWalkNeeds) {
  FakeRecording recording("x86_64", perf::kSampleCallchain);
  recording.header().hostname = "the-host";
  recording.header().command_line = {"the-command"};
  recording.header().os_release = "the-kernel";
  recording.header().cpu_description = "the-cpu";
  recording.Map(7, 0x100000000, "/absent/unused-plugin.so");
  recording.Map(7, 0x200000000, "/absent/program");
  // A false frame pointer has led the kernel into a string.
  const uint64_t text = ByteReader(AsBytes("password")).U64();
  recording.SampleChain(7, perf::kMiscUser, {0x200000010, 0x200000020, text});
  const std::string blanked = RecordingIn(recording, false);
  const std::string whole = RecordingIn(recording, true);
  for (const char* part : {"the-kernel", "the-cpu", "unused-plugin", "password"}) {
    EXPECT_EQ(blanked.find(part), std::string::npos) << part;
    EXPECT_NE(whole.find(part), std::string::npos) << part;
  }
  for (const char* part : {"the-host", "the-command"})
    EXPECT_EQ((blanked + whole).find(part), std::string::npos) << part;
  EXPECT_NE(blanked.find("/absent/program"), std::string::npos);
}

TEST(Reproducer, SaysWhenTheWalkDependsOnAWordThatMayBeData) {
  FakeRecording recording("x86_64", perf::kSampleCallchain);
  // With nothing mapped, the chain is shown as it was written.
  recording.SampleChain(7, perf::kMiscUser, {0x10, 0x1234});
  const Reproducer made =
      MakeReproducer({recording.Write()}, {}, [](const std::string&) {}).value();
  EXPECT_NE(made.holds.find("2 other words"), std::string::npos) << made.holds;
}

}  // namespace
}  // namespace truestack
