#include "unwind/io/byte_reader.h"

#include <gtest/gtest.h>

#include <random>

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

TEST(ByteReader, ReadsEitherByteOrder) {
  EXPECT_EQ(ByteReader(AsBytes("\x01\x02\x03\x04")).U32(), 0x04030201);
  EXPECT_EQ(ByteReader(AsBytes("\x01\x02\x03\x04"), std::endian::big).U32(), 0x01020304);
}

TEST(ByteReader, ReadsTheStandardsLebExamples) {
  EXPECT_EQ(ByteReader(AsBytes("\xb9\x64")).Uleb(), 12857);
  EXPECT_EQ(ByteReader(AsBytes("\xff\x7e")).Sleb(), -129);
}

TEST(ByteReader, FailsForGoodPastTheEnd) {
  ByteReader in(AsBytes("abc"));
  EXPECT_EQ(in.U32(), 0);
  EXPECT_EQ(in.U8(), 0);
  EXPECT_FALSE(in.ok());
}

TEST(ByteReader, RefusesWhatCannotBeWhole) {
  ByteReader unterminated(AsBytes("abc"));
  unterminated.CString();
  EXPECT_FALSE(unterminated.ok());
  ByteReader overflowing(AsBytes("12345678"));
  overflowing.TakeArray(uint64_t{1} << 61, 8);
  EXPECT_FALSE(overflowing.ok());
  EXPECT_EQ(ByteReader(AsBytes("ab\0c"sv)).PaddedString(4), "ab");
}

TEST(ByteReader, ReadsBackWhatIsWrittenAndNothingShorter) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 500; ++round) {
    const uint64_t value = random() >> random() % 64;
    const auto negative = static_cast<int64_t>(~value);
    const std::endian order = round % 2 == 0 ? std::endian::big : std::endian::little;
    ByteWriter out(order);
    out.Uleb(value).Sleb(negative).U64(value).CString("name");
    for (size_t size = 0; size <= out.size(); ++size) {
      ByteReader in(out.bytes().first(size), order);
      const bool same = in.Uleb() == value && in.Sleb() == negative && in.U64() == value &&
                        in.CString() == "name";
      ASSERT_EQ(same && in.ok(), size == out.size()) << value;
    }
  }
}

}  // namespace
}  // namespace truestack
