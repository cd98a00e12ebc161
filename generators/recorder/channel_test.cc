#include "generators/recorder/channel.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace truestack {
namespace {

TEST(SampleTrailer, ComesWholeWhileStacksMoveAndWritersAlternate) {
  std::mt19937 random(1);
  struct Process {
    TrailerWriter writer;
    std::vector<uint8_t> memory = std::vector<uint8_t>(4096);
  };
  std::array<Process, 2> processes;
  TrailerReader reader;
  size_t sent = 0;
  size_t received = 0;
  for (uint32_t number = 0; number < 5000; ++number) {
    auto& [writer, memory] = processes[random() % 16 == 0 ? 1 : 0];
    const size_t sp = random() % 8 == 0 ? random() % 3000 : 1000 + random() % 64;
    memory[sp + (random() % 4 == 0 ? random() % 1024 : 0)] = random();
    const TrueStack truth = {{{number, TrueFrameKind::kStopped, sp}}, number % 2 == 0};
    const Bytes stack = Bytes(memory).subspan(sp, random() % 32 == 0 ? 0 : 1024);
    ByteWriter message;
    writer.Append({number, &truth, stack}, number, message);

    const std::optional<SampleTrailer> read = reader.Read(message.bytes());
    ASSERT_TRUE(read.has_value());
    ASSERT_EQ(read->counter, number);
    ASSERT_EQ(*read->truth, truth);
    ASSERT_EQ(AsText(read->stack), AsText(stack));
    sent += message.size();
    received += stack.size();
  }
  EXPECT_LT(sent, received * 2 / 3);
}

TEST(SampleTrailer, CarriesOnlyTheFramesThatChangedInItsThread) {
  TrailerWriter writer;
  TrailerReader reader;
  for (uint32_t number = 0; number < 6; ++number) {
    const uint32_t thread = number % 2;
    std::vector<TrueFrame> frames(1000, {.address = thread});
    frames.front().address = number;
    const TrueStack truth = {TrueFrames(frames), true, number < 2 ? 0U : 999U, thread};
    ByteWriter message;
    writer.Append({0, &truth}, number, message);
    EXPECT_EQ(message.size() < 100, number >= 2);
    EXPECT_EQ(*reader.Read(message.bytes()).value().truth, truth);
    EXPECT_EQ(TrailerReader().Read(message.bytes()).has_value(), number < 2);
  }
}

TEST(SampleTrailer, IsRefusedIfCutShort) {
  const TrueStack truth = {{{1, TrueFrameKind::kStopped, 64}}};
  ByteWriter message;
  TrailerWriter().Append({0, &truth, AsBytes("stack")}, 0, message);
  TrailerReader reader;
  EXPECT_TRUE(reader.Read(message.bytes()).has_value());
  for (size_t size = 0; size < message.size(); ++size)
    EXPECT_FALSE(reader.Read(message.bytes().first(size)).has_value()) << size;
}

}  // namespace
}  // namespace truestack
