#include "unwind/repro/archive.h"

#include <gtest/gtest.h>
#include <xxhash.h>

#include <random>

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

Archive Example() {
  return {{"perf.data", {{0, "records"}}}, {"symfs/lib/a.so", {{0, "ELF"}, {1 << 20, "code"}}}};
}

std::string ErrorOf(const std::string& packed) {
  return std::string(UnpackArchive("x", AsBytes(packed)).status().message());
}

TEST(Archive, RoundTrips) {
  EXPECT_EQ(UnpackArchive("x", AsBytes(PackArchive(Example()))).value(), Example());
}

TEST(Archive, IsRefusedIfCutAtAnyLengthOrExtended) {
  const std::string packed = PackArchive(Example());
  for (size_t size = 0; size < packed.size(); ++size)
    EXPECT_TRUE(ErrorOf(packed.substr(0, size)).starts_with("x: the reproducer is damaged"))
        << size;
  EXPECT_NE(ErrorOf(packed + '\n'), "");
}

TEST(Archive, IsRefusedIfAnyBitIsFlipped) {
  const std::string packed = PackArchive(Example());
  for (size_t bit = 0; bit < packed.size() * 8; ++bit) {
    std::string changed = packed;
    changed[bit / 8] ^= 1 << bit % 8;
    EXPECT_NE(ErrorOf(changed), "") << bit;
  }
}

TEST(Archive, HoldsOnlyAllowedPathsAfterDamageThatKeepsTheChecksumRight) {
  const std::string packed = PackArchive(Example());
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string body = packed.substr(0, packed.size() - 8);
    body[20 + random() % (body.size() - 20)] = static_cast<char>(random());
    ByteWriter changed;
    changed.Append(AsBytes(body)).U64(XXH3_64bits(body.data(), body.size()));
    const absl::StatusOr<Archive> archive = UnpackArchive("x", changed.bytes());
    refused += archive.ok() ? 0 : 1;
    for (const auto& [entry, file] : archive.value_or(Archive()))
      EXPECT_TRUE(entry == "perf.data" || entry.starts_with("symfs/")) << entry;
  }
  EXPECT_GT(refused, 500);
}

TEST(Archive, SaysWhenItIsNewer) {
  std::string packed = PackArchive(Example());
  packed[kReproducerMagic.size()] = 3;
  EXPECT_EQ(ErrorOf(packed), "x: reproducer format 3 needs a newer truestack");
}

TEST(Archive, RefusesPathsThatLeaveItsDirectory) {
  for (const std::string entry :
       {"/a", "../a", "symfs/../../a", "symfs//a", "symfs/./a", "symfs/", "symfs", "other", ""}) {
    Archive archive = Example();
    archive[entry] = {};
    EXPECT_EQ(ErrorOf(PackArchive(archive)),
              "x: the reproducer is damaged: it may not hold the path " + entry);
  }
}

TEST(Archive, KeepsARecordedPathInsideTheSymfs) {
  EXPECT_EQ(SymfsEntryOf("/../../opt/./x/../a"), "symfs/opt/a");
  EXPECT_EQ(SymfsEntryOf("[vdso]"), "symfs/[vdso]");
}

TEST(Archive, RefusesToExpandPastItsLimit) {
  constexpr uint8_t kHasFourBytesOfSize = 0xa0;
  ByteWriter packed;
  packed.Append(AsBytes(kReproducerMagic)).U32(1);
  packed.U32(0xfd2fb528).U8(kHasFourBytesOfSize).U32((256 << 20) + 1);
  packed.U64(XXH3_64bits(packed.bytes().data(), packed.size()));
  EXPECT_TRUE(ErrorOf(std::string(AsText(packed.bytes()))).ends_with("256 MiB or less"));
}

TEST(Archive, RefusesWhatIsPastItsLimits) {
  Archive archive = Example();
  archive["symfs/far"] = {{uint64_t{1} << 40, "x"}};
  EXPECT_NE(ErrorOf(PackArchive(archive)).find("past a limit"), std::string::npos);
  std::string deep = "symfs";
  while (deep.size() < 4000) deep += "/a";
  Archive long_path = Example();
  long_path[deep + deep] = {};
  Archive many_parts = Example();
  for (int count = 0; count < 40; ++count) many_parts[deep + std::to_string(count)] = {};
  for (const Archive& past : {long_path, many_parts})
    EXPECT_NE(ErrorOf(PackArchive(past)).find("past a limit"), std::string::npos);
  EXPECT_NE(ErrorOf(PackArchive({})).find("no recording"), std::string::npos);
}

}  // namespace
}  // namespace truestack
