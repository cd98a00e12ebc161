#include "unwind/io/text_file.h"

#include <gmock/gmock.h>

#include <fstream>

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

absl::StatusOr<std::string> Read(std::string_view bytes) {
  const std::string path = testing::TempDir() + "/text";
  std::ofstream(path, std::ios::binary) << bytes;
  return ReadTextFile(path);
}

TEST(TextFile, ComesInUtf8WithNoMark) {
  for (const std::string_view bytes :
       {"a€"sv, "\ufeffa€"sv, "\xff\xfe\x61\0\xac\x20"sv, "\xfe\xff\0a\x20\xac"sv})
    EXPECT_EQ(Read(bytes).value(), "a€");
  EXPECT_EQ(Read("\xfe\xff\xd8\x3d\xde\x00"sv).value(), "\U0001f600");
  for (const std::string_view bytes :
       {"\xff\xfe\x61"sv, "\xfe\xff\xd8\x3d"sv, "\xfe\xff\xde\x00\0a"sv})
    EXPECT_THAT(Read(bytes).status().ToString(), testing::HasSubstr("save it as UTF-8"));
}

TEST(TextFile, HasOneLineForEachEndOfAnyKind) {
  std::vector<std::string_view> lines;
  ForEachLine(" a b\t\r\n\r\nc\rd\n\ne\x1a", [&](std::string_view line) { lines.push_back(line); });
  EXPECT_THAT(lines, testing::ElementsAre("a b", "", "c", "d", "", "e"));
}

}  // namespace
}  // namespace truestack
