#include "unwind/elf/address_buckets.h"

#include <gtest/gtest.h>

#include <random>

namespace truestack {
namespace {

TEST(AddressBuckets, NeverChangeTheAnswerOfASearch) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    // Narrow ranges have repeats, and the widest reaches both ends of the address space.
    const int shift = static_cast<int>(random() % 64);
    std::vector<uint64_t> keys(random() % 40);
    for (uint64_t& key : keys) key = random() >> shift;
    if (round % 7 == 0) keys.insert(keys.end(), {0, UINT64_MAX});
    if (round % 5 != 0) std::ranges::sort(keys);
    const auto key_at = [&](size_t index) { return keys.at(index); };
    const AddressBuckets buckets(keys.size(), key_at);
    std::vector<uint64_t> limits = {0, UINT64_MAX, random() >> shift};
    for (const uint64_t key : keys) limits.insert(limits.end(), {key - 1, key, key + 1});
    for (const uint64_t limit : limits) {
      const size_t expected = round % 5 == 0 ? CountUpTo(keys.size(), limit, key_at)
                                             : std::ranges::upper_bound(keys, limit) - keys.begin();
      ASSERT_EQ(buckets.CountUpTo(keys.size(), limit, key_at), expected) << round;
    }
  }
}

}  // namespace
}  // namespace truestack
