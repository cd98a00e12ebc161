// Both audits find the mistakes that testdata/ marks, and no others.
#include <gmock/gmock.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "golden/audit/run/live_audit.h"
#include "golden/audit/run/static_audit.h"
#include "unwind/io/text_file.h"

namespace truestack::audit {
namespace {

class Mistakes : public testing::TestWithParam<const Architecture*> {
 protected:
  // Each is a line's number and its comment.
  std::set<std::string> Marked(const std::string& only) const {
    std::set<std::string> marked;
    const std::vector<std::string> lines = ReadLines(stem_ + ".S").value();
    for (size_t i = 0; i < lines.size(); ++i) {
      for (const std::string& mark : {std::string("// finding: "), "// only " + only + ": "}) {
        if (const size_t at = lines[i].find(mark); at != std::string::npos)
          marked.insert(absl::StrCat(i + 1, ": ", lines[i].substr(at + mark.size())));
      }
    }
    return marked;
  }

  static std::multiset<std::string> Found(const AuditResult& result) {
    std::multiset<std::string> found;
    for (const Finding& one : result.findings) {
      if (one.is_toolchains) continue;
      found.insert(absl::StrCat(one.line, ": ", std::string(NameOf(one.kind)),
                                one.at_call ? ", at-call, " : ", between-calls, ",
                                one.fix.substr(0, one.fix.find(", or compile"))));
    }
    return found;
  }

  static void Warn(const std::string& warning) { ADD_FAILURE() << warning; }

  const std::string stem_ = "golden/audit/testdata/" + std::string(GetParam()->name);
  const std::string program_ = "golden/audit/mistakes." + std::string(GetParam()->name);
};

TEST_P(Mistakes, AreFoundInExecution) {
  const absl::StatusOr<LiveAudit> audit = AuditCommand({.recorder = {.guest = {{program_}}}}, Warn);
  ASSERT_TRUE(audit.ok()) << audit.status();
  const AuditResult result = ResultOf(*audit);
  EXPECT_TRUE(result.problems.empty());
  EXPECT_THAT(Found(result), testing::ElementsAreArray(Marked("live")));
  // The code's analysis helps a live audit, and must not stand in for it.
  for (const Finding& finding : result.findings)
    EXPECT_NE(finding.note, kRightByChance) << finding.symbol;
}

TEST_P(Mistakes, AreFoundInTheCode) {
  const absl::StatusOr<AuditResult> result = AuditFiles({{program_}}, Warn);
  ASSERT_TRUE(result.ok()) << result.status();
  EXPECT_THAT(Found(*result), testing::ElementsAreArray(Marked("static")));
}

INSTANTIATE_TEST_SUITE_P(Each, Mistakes, testing::ValuesIn(Architectures()),
                         [](const auto& one) { return std::string(one.param->name); });

}  // namespace
}  // namespace truestack::audit
