#include "golden/audit/report/baseline.h"

#include <gmock/gmock.h>

#include <fstream>

namespace truestack::audit {
namespace {

absl::StatusOr<Baseline> BaselineOf(const std::string& text) {
  const std::string path = testing::TempDir() + "baseline";
  std::ofstream(path) << text;
  return Baseline::Read(path);
}

Finding FindingIn(const std::string& symbol, bool at_call,
                  const std::string& module = "/a/libf.so.1") {
  return {
      .arch = "x86_64", .module = module, .symbol = symbol, .is_named = true, .at_call = at_call};
}

TEST(AuditBaseline, OpensVersion1) {
  const std::string text =
      "truestack audit baseline 1\n1 cfa between-calls "
      "x86_64 libf.so g\n"
      "2 cfa at-calls x86_64 libf.so operator new\n";
  Baseline baseline = BaselineOf(text).value();
  EXPECT_EQ(baseline.Format(), text);
  EXPECT_TRUE(baseline.Accept(FindingIn("_Znwm", true)));
  EXPECT_TRUE(baseline.Accept(FindingIn("_Znwm", false, "/b/libf.so.2")));
  EXPECT_FALSE(baseline.Accept(FindingIn("_Znwm", true))) << "it lists only two";
  EXPECT_FALSE(baseline.Accept(FindingIn("g", true))) << "it has come to break exceptions";
  EXPECT_TRUE(baseline.Accept(FindingIn("g.cold", false)));
}

TEST(AuditBaseline, KeepsAnyName) {
  Baseline written;
  const Finding finding = FindingIn("# a  b\n\x01", true, "/l b.so");
  written.Add(finding);
  EXPECT_TRUE(BaselineOf(written.Format()).value().Accept(finding));
}

TEST(AuditBaseline, ReadsAFileAsPeopleSaveIt) {
  const auto baseline = BaselineOf(
      "\xef\xbb\xbf# Ours\r\ntruestack audit baseline 1\r\n\r\n 1\tcfa  at-calls x86_64 libf.so "
      "g ");
  EXPECT_EQ(baseline.value().size(), 1U);
}

TEST(AuditBaseline, NamesWhatIsWrong) {
  const std::string title = "truestack audit baseline 1\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "not a baseline of an audit"},
           {"truestack audit baseline 2\n", "needs a newer truestack"},
           {title + "1 cfa at-calls x86_64 libf.so\n", ":2: expected a count"},
           {title + "x cfa at-calls x86_64 libf.so f\n", "count"},
           {title + "1 cf at-calls x86_64 libf.so f\n", "kind"},
           {title + "1 cfa at-calls vax libf.so f\n", "architecture"}}) {
    EXPECT_THAT(std::string(BaselineOf(text).status().message()), testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace truestack::audit
