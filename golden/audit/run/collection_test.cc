#include "golden/audit/run/collection.h"

#include <gmock/gmock.h>

#include <filesystem>

namespace truestack::audit {
namespace {

namespace fs = std::filesystem;

constexpr char kVersion1[] = "golden/audit/testdata/collected1";

void Ignore(const std::string& /*warning*/) {}

TEST(Collection, OpensVersion1) {
  const AuditResult result = ReadCollections({kVersion1}, Ignore).value();
  const auto finding = std::ranges::find(result.findings, "forgets_ebx", &Finding::symbol);
  ASSERT_NE(finding, result.findings.end());
  EXPECT_EQ(finding->fix, ".cfi_offset %ebx, -8");
  EXPECT_EQ(finding->line, 14U);
  ASSERT_EQ(result.modules.size(), 1U);
  const std::vector<FunctionCoverage>& functions = result.modules.begin()->second.functions;
  EXPECT_EQ(std::ranges::find(functions, "main", &FunctionCoverage::symbol)->audited, 4U);
}

TEST(Collection, RefusesEachFileCutAtAnyLength) {
  for (const fs::path& file : fs::directory_iterator(kVersion1)) {
    const fs::path copy = testing::TempDir() + "copy" + file.extension().string();
    fs::copy(kVersion1, copy);
    fs::permissions(copy / file.filename(), fs::perms::owner_all);
    for (uintmax_t size = fs::file_size(file); size-- > 0;) {
      fs::resize_file(copy / file.filename(), size);
      ASSERT_THAT(std::string(ReadCollections({copy}, Ignore).status().message()),
                  testing::HasSubstr(file.filename().string()))
          << size;
    }
  }
}

}  // namespace
}  // namespace truestack::audit
