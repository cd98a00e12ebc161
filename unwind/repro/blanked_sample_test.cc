#include "unwind/repro/blanked_sample.h"

#include <gmock/gmock.h>

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

using testing::ElementsAre;

using Values = std::vector<uint64_t>;

constexpr uint64_t kCode = 0x7000'0000;
constexpr uint64_t kSp = 0x7fff'0000'0000;
constexpr uint64_t kText = 0x7373'6170'7373'6170;
constexpr uint64_t kLow = 0x5a8;
constexpr uint64_t kHigh = 0x5a5a'5a5a'5a5a'e5a8;

// An x86_64 sample in generated code, where the engine follows the frame pointer.
class Blanking : public testing::Test {
 protected:
  Blanking() { Map(kCode, "//anon"); }

  void Map(uint64_t start, std::string_view path) {
    ASSERT_TRUE(tasks_.Apply({1, 1, 0, perf::Mmap{start, 0x1000, 0, true, false, path}}).ok());
  }

  void Blank(uint64_t bx, uint64_t bp, const Values& words, uint64_t sp = kSp) {
    ByteWriter stack;
    stack.Append(AsBytes(std::string(-sp % 8, 'x')));
    for (const uint64_t word : words) stack.U64(word);
    const Values registers = {bx, bp, sp, kCode + 1};
    const perf::Sample sample = {.event = &event_,
                                 .ip = kCode + 1,
                                 .register_abi = perf::kAbi64,
                                 .registers = perf::Words(registers),
                                 .stack = stack.bytes()};
    result_ = Blanker().Blank(tasks_.Find({1, 1, 0, sample}), sample, std::endian::little, {});
  }

  static Values WordsOf(Bytes bytes) {
    Values words;
    for (ByteReader in(bytes); !in.done();) words.push_back(in.U64());
    return words;
  }

  const perf::Event event_ = {.user_registers = Bits({1, 6, 7, 8})};
  const perf::Header header_ = {.arch = "x86_64"};
  TaskTable tasks_{header_, {}, [](const std::string&) {}};
  BlankedSample result_;
};

TEST_F(Blanking, KeepsAddressesAndLeavesNoTraceOfDataThatIsFarFromThem) {
  Values words(16, kText);
  words[1] = 0;
  words[2] = 0;  // The record that the frame pointer is at.
  words[3] = kCode + 2;
  words[4] = 1234;
  words[13] = kSp + 3;  // To a string.
  words[14] = kSp + 16;
  words[15] = kCode + 3;  // The engine does not get this far, but another unwinder may.
  Blank(kText, kSp + 16, words);
  EXPECT_THAT(WordsOf(result_.sample.registers.bytes()),
              ElementsAre(kHigh, kSp + 16, kSp, kCode + 1));
  EXPECT_THAT(WordsOf(result_.sample.stack), ElementsAre(kHigh, 0, 0, kCode + 2, kLow, kHigh, kHigh,
                                                         0, 0, 0, 0, 0, 0, 0, kSp + 16, kCode + 3));
  EXPECT_THAT(result_.code_addresses, ElementsAre(kCode + 1, kCode + 2, kCode + 3));
  EXPECT_EQ(result_.stack_bytes, 24);
  EXPECT_EQ(result_.other_words, 0);
}

// The walk stops for one reason below SP, and for another above the dump.
TEST_F(Blanking, KeepsNoDataThatIsInTheFramePointer) {
  for (const auto& [data, stand_in] : {std::pair(kText, kHigh), std::pair(uint64_t{1234}, kLow)}) {
    Blank(0, data, {0, 0});
    EXPECT_EQ(result_.sample.registers[1], stand_in);
  }
}

TEST_F(Blanking, FindsTheSlotsAboveAnUnalignedSp) {
  Blank(0, 0, {kCode + 2}, kSp - 3);
  EXPECT_EQ(AsText(result_.sample.stack).find('x'), std::string_view::npos);
  EXPECT_THAT(WordsOf(result_.sample.stack.subspan(3)), ElementsAre(kCode + 2));
}

TEST_F(Blanking, EndsTheDumpWhereAFileStarts) {
  Map(kSp + 16, "/absent/program");
  Blank(0, 0, {0, 0, kText, kText});
  EXPECT_EQ(result_.sample.stack.size(), 16);
}

}  // namespace
}  // namespace truestack
