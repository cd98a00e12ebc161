#include "golden/check/peers/replay/libunwind_abi.h"

#include <gtest/gtest.h>
#include <libunwind.h>

namespace truestack::replay::unw {
namespace {

TEST(LibunwindAbi, MatchesTheHostsHeader) {
  EXPECT_EQ(sizeof(Word), sizeof(unw_word_t));
  EXPECT_GE(sizeof(Cursor), sizeof(unw_cursor_t));
  EXPECT_EQ(offsetof(Accessors, added_since_1_6), sizeof(unw_accessors_t));
  EXPECT_EQ(offsetof(Accessors, access_reg), offsetof(unw_accessors_t, access_reg));
  EXPECT_GE(sizeof(Table), sizeof(unw_dyn_info_t));
  EXPECT_EQ(offsetof(Table, format), offsetof(unw_dyn_info_t, format));
  EXPECT_EQ(offsetof(Table, segment_base), offsetof(unw_dyn_info_t, u.rti.segbase));
  EXPECT_EQ(offsetof(Table, data), offsetof(unw_dyn_info_t, u.rti.table_data));
  EXPECT_EQ(kBadRegister, -UNW_EBADREG);
  EXPECT_EQ(kInvalid, -UNW_EINVAL);
  EXPECT_EQ(kNoInfo, -UNW_ENOINFO);
  EXPECT_EQ(kCacheGlobal, UNW_CACHE_GLOBAL);
  EXPECT_EQ(kFormatRemoteTable, UNW_INFO_FORMAT_REMOTE_TABLE);
  EXPECT_EQ(kFormatArmExidx, UNW_INFO_FORMAT_ARM_EXIDX);
}

}  // namespace
}  // namespace truestack::replay::unw
