// The public library, given what a user would have, against the truth.
#include <gmock/gmock.h>

#include "generators/recorder/recorder.h"
#include "unwind/process_unwinder.h"

namespace truestack {
namespace {

using testing::HasSubstr;

std::vector<ProcessUnwinder::Register> RegistersOf(const Architecture& arch,
                                                   const perf::Sample& sample) {
  std::vector<ProcessUnwinder::Register> registers;
  for (const Register& reg : arch.registers)
    registers.push_back({reg.name, sample.registers[registers.size()]});
  // The order must not matter.
  std::ranges::reverse(registers);
  return registers;
}

class LibraryOn : public testing::TestWithParam<const Architecture*> {
 protected:
  // Shows `see` each stack of a fixture with its truth.
  template <typename See>
  void Run(const std::string& build_id, See see) {
    const Architecture& arch = *GetParam();
    const std::string name(arch.name);
    ProcessUnwinder unwinder =
        ProcessUnwinder::Create(
            {.arch = name, .warn = [&](const std::string& text) { warnings_ += text; }})
            .value();
    Recorder recorder =
        Recorder::Prepare({.guest = {.command = {"fixtures/leaf." + name + ".O2-nofp"}},
                           .capture = {"dwarf", "all"},
                           .skip_loader = true})
            .value();
    const auto run = recorder.Run([&](const perf::Record& record, const TrueStack* truth) {
      if (const auto* map = std::get_if<perf::Mmap>(&record.body); map && map->executable) {
        return unwinder.Map({map->start, map->start + map->size, map->file_offset,
                             std::string(map->path), build_id});
      }
      if (const auto* sample = std::get_if<perf::Sample>(&record.body))
        see(unwinder.Unwind(RegistersOf(arch, *sample), sample->stack).value(), *truth);
      return absl::OkStatus();
    });
    ASSERT_TRUE(run.ok()) << run.status();
  }

  std::string warnings_;
};

TEST_P(LibraryOn, GivesTheTrueStacksAndTheirNames) {
  int in_leaf = 0;
  Run("", [&](const ProcessUnwinder::Stack& stack, const TrueStack& truth) {
    if (ProcessUnwinder::SymbolOf(stack.frames.front()) != "leaf") return;
    ++in_leaf;
    std::vector<uint64_t> addresses;
    addresses.reserve(stack.frames.size());
    for (const auto& frame : stack.frames) addresses.push_back(frame.address.value_or(0));
    EXPECT_TRUE(std::ranges::equal(addresses, truth.frames, {}, {}, &TrueFrame::address));
    EXPECT_TRUE(stack.complete);
    EXPECT_EQ(stack.stop, "outermost");
    EXPECT_EQ(stack.frames[0].method, "sample");
    EXPECT_THAT(stack.frames[0].module, HasSubstr("/leaf."));
    EXPECT_EQ(ProcessUnwinder::SymbolOf(stack.frames.at(1)), "between_calls");
  });
  EXPECT_GT(in_leaf, 3);
  EXPECT_EQ(warnings_, "");
}

TEST_P(LibraryOn, RefusesAFileWithAnotherBuildId) {
  Run("0123abCD", [](const ProcessUnwinder::Stack& stack, const TrueStack& /*truth*/) {
    EXPECT_FALSE(stack.complete);
    EXPECT_EQ(ProcessUnwinder::SymbolOf(stack.frames.front()), "");
  });
  EXPECT_THAT(warnings_, HasSubstr("is not the recorded 0123abcd"));
}

INSTANTIATE_TEST_SUITE_P(Each, LibraryOn, testing::ValuesIn(Architectures()),
                         [](const auto& info) { return std::string(info.param->name); });

TEST(Library, NamesWhatIsWrongWithItsInput) {
  const auto message = [](const absl::Status& status) { return std::string(status.message()); };
  EXPECT_THAT(message(ProcessUnwinder::Create({.arch = "vax"}).status()), HasSubstr("'vax'"));
  ProcessUnwinder unwinder = ProcessUnwinder::Create({.arch = "armv7l"}).value();
  EXPECT_THAT(message(unwinder.Map({2, 1, 0, "/a"})), HasSubstr("does not end after its start"));
  EXPECT_THAT(message(unwinder.Map({1, 2, 0, "/a", "xy"})), HasSubstr("not hexadecimal"));
  EXPECT_THAT(message(unwinder.Unwind({{"rip", 0}}, {}).status()), HasSubstr("no register 'rip'"));
  EXPECT_THAT(message(unwinder.Unwind({{"pc", 0}}, {}).status()), HasSubstr("pc and sp"));
}

TEST(Library, SaysWhyItStoppedAsMappingsComeAndGo) {
  ProcessUnwinder unwinder = ProcessUnwinder::Create({.arch = "x86_64"}).value();
  const std::vector<uint8_t> bytes(64);
  const auto stop = [&] { return unwinder.Unwind({{"pc", 0x1800}, {"sp", 0x8000}}, bytes)->stop; };
  ASSERT_TRUE(unwinder.Map({0x1000, 0x2000, 0, "/no/such/file"}).ok());
  EXPECT_EQ(stop(), "missing-file");
  unwinder.Unmap(0x1000, 0x2000);
  EXPECT_EQ(stop(), "unmapped");
}

}  // namespace
}  // namespace truestack
