// What viewers and people make of a profile: `script --format pprof` and `truestack report`.
#include <gmock/gmock.h>

#include "tools/end_to_end/browser.h"
#include "tools/end_to_end/scratch.h"
#include "unwind/io/output_file.h"
#include "unwind/report/flame_graph.h"

namespace truestack {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class ProfileOf : public testing::Test, protected Scratch {
 protected:
  using Scratch::Run;

  // Gives perf.data periods that differ a thousandfold, and follow the program's phases.
  void Record(const std::string& flags, const std::string& program) const {
    Output("truestack record " + flags + " -- " + program + " && rm perf.data.truth && " +
           Tool("vary-periods"));
  }

  static std::string Tool(const std::string& job) {
    return R"(python3 "$DATA"/tools/end_to_end/testdata/profiles.py )" + job;
  }

  // `expression` is Python, over the first event `e` of the JSON.
  std::string Query(const std::string& flags, const std::string& expression) const {
    return Output(
        "truestack report --json " + flags +
        R"( | python3 -c "import json, sys; e = json.load(sys.stdin)['events'][0]; print()" +
        expression + ", end='')\"");
  }

  // `steps` are calls of the functions in drive_flame_graph.js.
  std::string Browse(const std::string& steps) const {
    EXPECT_TRUE(WriteWholeFile(PathOf("steps.js"), steps).ok());
    Output(
        "(cat page.html; echo '<script>function steps() {'; cat steps.js; echo '}</script>') > "
        "steps.html");
    return DrivePage(*this, "steps.html", "drive_flame_graph.js");
  }

  // The program that `go tool pprof` starts.
  const std::string pprof_ = R"("$DATA"/../truestack_go/usr/lib/go-1.19/pkg/tool/*/pprof )";
  const std::string leaf_ = R"("$DATA"/fixtures/leaf.x86_64.O2-fp)";
  const std::string names_ = R"("$DATA"/fixtures/names.x86_64.O2-nofp)";
};

TEST_F(ProfileOf, PprofReadsTheSameStacksAsAreFolded) {
  Record("--call-graph fp -c 53", leaf_);
  Output("truestack script --format pprof > profile && gzip -t < profile");
  const std::string folded = Output("truestack script --format folded | LC_ALL=C sort");
  EXPECT_THAT(folded, AllOf(HasSubstr(";[truncated];"), HasSubstr(";[gap];"),
                            HasSubstr(";[ld-linux-x86-64.so.2+0x")));
  EXPECT_EQ(Output(pprof_ + "-traces -unit=ns profile | " + Tool("fold-traces")), folded);
  EXPECT_THAT(Output(pprof_ + "-top -nodefraction=0 -lines profile"),
              ContainsRegex("^File: leaf.*main [^\n]*leaf.c:[0-9]+"));
  EXPECT_THAT(Output(pprof_ + "-raw profile"), ContainsRegex("/libc.so.6 [0-9a-f]{40} "));
}

TEST_F(ProfileOf, PprofReadsAnyNameAndAnEmptyProfile) {
  Record("", names_);
  EXPECT_THAT(Output("truestack script --time 90%-100% --format pprof > profile && " + pprof_ +
                     "-traces profile"),
              AllOf(HasSubstr(" <script>a; b</script>\n"), HasSubstr(" caf\\xe9\n")));
  EXPECT_THAT(
      Output("truestack script --pid 0 --format pprof > profile && " + pprof_ + "-top profile"),
      HasSubstr("of 0 total"));
}

// perf is given the finished stacks, so only the sums can differ.
TEST_F(ProfileOf, ReportHasTheSharesOfPerfReport) {
  Record("-c 53", R"("$DATA"/fixtures/deep_recursion.x86_64.O2-nofp)");
  const std::string compared = Output(
      "truestack convert -o small.data && truestack report --json > ours && "
      "perf report -i small.data --children --stdio --no-inline --max-stack 4096 -g none -s "
      "dso,sym -t '|' | " +
      Tool("compare-shares"));
  EXPECT_THAT(compared, HasSubstr(" main "));
  EXPECT_THAT(compared, HasSubstr("differ: []"));
  EXPECT_EQ(Query("-i small.data", "e['whole'], e['functions']"),
            Query("", "e['whole'], e['functions']"));
}

TEST_F(ProfileOf, JoinedStacksAreThoseOfALargerDumpAndSaySo) {
  const std::string program = R"("$DATA"/fixtures/deep_recursion.x86_64.O2-nofp)";
  const std::string deep =
      " --format folded | grep 'descend;' | sed 's/;.joined.;/;/; s/ .*//' | sort -u";
  Record("--call-graph dwarf -c 53", program);
  const std::string whole = Output("truestack script" + deep);
  Record("--call-graph dwarf,1024 -c 53", program);
  EXPECT_THAT(Output("truestack script" + deep), HasSubstr("[truncated]"));
  EXPECT_EQ(Output("truestack script --join -j 2" + deep), whole);

  const std::string joined =
      Output(R"(truestack script --join --format jsonl | grep -c '"method":"joined"')");
  EXPECT_EQ(Output("truestack script --join | grep -cF ' 0 [joined] ([unknown])'"), joined);
  EXPECT_EQ(Query("--join", "e['joined']['samples']") + "\n", joined);
  EXPECT_EQ(Output("truestack script --join --format pprof > profile && " + pprof_ +
                   "-traces -unit=ns profile | " + Tool("fold-traces")),
            Output("truestack script --join --format folded | LC_ALL=C sort"));
  EXPECT_THAT(Output("truestack report --join --html page.html"),
              HasSubstr("% have the outer frames of an earlier sample"));
  EXPECT_THAT(Output("cat page.html"), HasSubstr(R"(["join","[joined]")"));
}

TEST_F(ProfileOf, ReportCountsTheStacksAsExplainDoes) {
  Record("--call-graph dwarf,256 -c 53", leaf_);
  const std::string filter = "--time 10%-100%";
  EXPECT_EQ(Query(filter, "e['samples'], e['whole']['samples'], e['causes'][0]['remedy']"),
            Output("truestack explain --json " + filter +
                   R"py( | python3 -c "import json, sys; j = json.load(sys.stdin)
print(j['samples'], j['complete'], j['causes'][0]['remedy'], end='')")py"));
  EXPECT_THAT(
      Output("truestack report --limit 1"),
      testing::MatchesRegex("instructions:u: [0-9]+ samples[^\n]* are cut[^\n]*\n[^\n]*short-dump.*"
                            "Most self weight:(\n[^\n]+){2}\n\nMost total weight:(\n[^\n]+){2}\n"));
}

TEST_F(ProfileOf, ReportRefusesWhatItCannotWriteAndSurvivesNoSamples) {
  Record("-c 5003", leaf_);
  for (const auto& [flags, cause] :
       {std::pair("--html perf.data", "input"), std::pair("--html no/page", "no/page"),
        std::pair("--json --html /dev/stdout", "both"), std::pair("--event cycles", "no event")}) {
    const CommandResult result = Run(std::string("truestack report ") + flags);
    EXPECT_EQ(result.exit_code, 2) << flags;
    EXPECT_THAT(result.errors, HasSubstr(cause));
  }
  EXPECT_EQ(Output("truestack report --pid 0 --json --html page.html"), "{\"events\": []}\n");
  EXPECT_THAT(Browse("show('facts')"), HasSubstr("no samples"));
}

TEST_F(ProfileOf, ReportSaysThatAConvertedRecordingHidesItsCauses) {
  Record("--call-graph fp -c 53", leaf_);
  Output("truestack convert -o small.data");
  EXPECT_EQ(Query("-i small.data", "e['cut'], {c['cause'] for c in e['causes']}"),
            Query("", "e['cut'], {'converted'}"));
}

TEST_F(ProfileOf, ThePageShowsWhatIsMissingAndWhy) {
  Output("truestack record --call-graph fp -- " + leaf_);
  Output("truestack report --time 90%-100% --html page.html");
  const std::string main = Query("--time 90%-100%",
                                 "*['%.2f' % f['total']['percent'] for f in e['functions'] if "
                                 "f['name'] == '__libc_start_main']");
  const std::string seen = Browse(R"(
      search('START_MAIN'); show('found'); search('');
      click(/^.truncated/); show('details'); click(/Reset zoom/);
      click(/inferred/); show('details'); boxes();
      click(/^.gap/); show('details'); click(/Reset zoom/);
      note('hatched', ['cut', 'gap', 'inferred', 'function'].map(isHatched)))");
  EXPECT_THAT(seen, HasSubstr("found: in " + main + "%\n"));
  EXPECT_THAT(seen, ContainsRegex("details: .truncated. no-frame-pointer [^\n]* cut 100.00% [^\n]*"
                                  "Remedy: Record with --call-graph dwarf"));
  EXPECT_THAT(seen, ContainsRegex("boxes: [^\n]*.inferred. 100, .gap. 100"));
  EXPECT_THAT(seen, ContainsRegex("details: .gap. [^\n]*skipped-caller [^\n]*Remedy: "));
  EXPECT_THAT(seen, ContainsRegex("details: [^ ]+ .inferred. [^\n]*skipped-caller "));
  EXPECT_THAT(seen, HasSubstr("hatched: true,true,true,false\n"));
}

TEST_F(ProfileOf, ThePageKeepsHostileNamesAsText) {
  Output("cp " + names_ + " '<!--<b>{{script}}'");
  Output("truestack record --call-graph dwarf,64 -- './<!--<b>{{script}}'");
  Output(
      "mv perf.data '<img src=x>' && truestack report -i '<img src=x>' --comm $'a \"b\";<\\xff' "
      "--html page.html");
  const std::string seen = Browse(
      "show('subject'); show('thread'); click(/Inverted/); click(/<script>/); show('details')");
  EXPECT_THAT(
      seen,
      AllOf(HasSubstr("subject: &lt;img src=x&gt;\n"), HasSubstr("a \"b\";&lt;\\xff "),
            ContainsRegex(
                "details: &lt;script&gt;a; b&lt;/script&gt; [^ ]*/&lt;!--&lt;b&gt;[{]{2}script"),
            HasSubstr("scripts: 4\nloaded: 0\n")));
}

// One heavy stack, and many light ones that all end in `common`.
Profile ProfileWithRareCalls(uint32_t rare) {
  Profile profile = {.nodes = {{0, 0}, {0, 0}, {1, 1}},
                     .labels = {{ProfileLabel::kFunction, 0},
                                {ProfileLabel::kFunction, 1},
                                {ProfileLabel::kFunction, 2}},
                     .functions = {{"main"}, {"heavy"}, {"common"}},
                     .threads = {{1, 1, "first"}},
                     .events = {{nullptr, "cycles", {{2, 0, {1, 3ULL * rare}}}}}};
  for (uint32_t index = 1; index <= rare; ++index) {
    profile.nodes.emplace_back(1, profile.labels.size());
    profile.labels.push_back(
        {ProfileLabel::kFunction, static_cast<uint32_t>(profile.functions.size())});
    profile.functions.push_back({"rare" + std::to_string(index)});
    profile.nodes.emplace_back(profile.nodes.size() - 1, 2);
    profile.threads.emplace_back(1, 1 + index, "other");
    profile.events[0].rows.push_back(
        {static_cast<uint32_t>(profile.nodes.size() - 1), index, {1, 1}});
  }
  profile.flaws.assign(profile.nodes.size(), Profile::kWhole);
  return profile;
}

TEST_F(ProfileOf, APageThatWouldBeTooLargeMergesRareCallsAndKeepsTheWeights) {
  const std::string page = FlameGraphHtml(ProfileWithRareCalls(10'000), "", 50'000);
  EXPECT_LT(page.size(), 50'000 + FlameGraphHtml(ProfileWithRareCalls(1), "").size());
  ASSERT_TRUE(WriteWholeFile(PathOf("page.html"), page).ok());
  EXPECT_THAT(Browse("boxes(); show('note'); click(/Inverted/); boxes(); choose('thread', '9,501 "
                     "lighter'); show('facts')"),
              AllOf(HasSubstr("boxes: all 100, main 100, heavy 75, [rare calls] 25, common 25\n"),
                    HasSubstr("are merged"),
                    HasSubstr("boxes: all 100, heavy 75, common 25, main 75, [rare calls] 25, "),
                    HasSubstr(" 9,501 samples")));
}

}  // namespace
}  // namespace truestack
