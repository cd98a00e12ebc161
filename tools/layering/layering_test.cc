// Dependencies point one way, on Bazel's own graph. Above all, the engine and the truth share only
// leaves, so neither can lean on the other.
#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace truestack {
namespace {

using Labels = std::vector<std::string>;
using Graph = std::map<std::string, Labels>;

Labels LinesOf(const std::string& query) {
  Labels lines;
  std::ifstream in("tools/layering/" + query);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

// An edge is a line of the form: "FROM" -> "TO".
Graph ReadGraph() {
  Graph graph;
  for (const std::string& line : LinesOf("graph")) {
    const Labels parts = absl::StrSplit(line, '"');
    if (parts.size() >= 5 && parts[2] == " -> ") graph[parts[1]].push_back(parts[3]);
  }
  return graph;
}

const std::set<std::string>& Libraries() {
  static const Labels kLines = LinesOf("libraries");
  static const std::set<std::string> kLibraries(kLines.begin(), kLines.end());
  return kLibraries;
}

bool IsIn(const std::string& label, const Labels& folders) {
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    return label.starts_with("//" + folder + ":") || label.starts_with("//" + folder + "/");
  });
}

using LabelTest = std::function<bool(const std::string& label)>;

LabelTest In(const Labels& folders) {
  return [=](const std::string& label) { return IsIn(label, folders); };
}

// The descriptions are one library of unwind/arch, and the decoders are the rest.
bool IsUnsharedPartOfUnwind(const std::string& label) {
  if (IsIn(label, {"unwind/arch"}))
    return Libraries().contains(label) && label != "//unwind/arch:arch";
  return IsIn(label, {"unwind"}) && !IsIn(label, {"unwind/io", "unwind/elf", "unwind/perf_data"});
}

bool IsOutsideIo(const std::string& label) {
  return !IsIn(label, {"unwind/io", "tools", "conditions"});
}

// tools/libraries and tools/toolchain only bring Debian's.
bool IsCodeOfTools(const std::string& label) {
  return IsIn(label, {"tools"}) && !IsIn(label, {"tools/libraries", "tools/toolchain"}) &&
         (label.ends_with(".c") || label.ends_with(".cc") || label.ends_with(".h"));
}

struct Rule {
  std::string name;
  Labels folders;  // Their libraries may not reach what is forbidden.
  LabelTest is_forbidden;
  // An edge between these two would break it.
  std::string from;
  std::string to;
};

std::vector<Rule> Rules() {
  const std::string io = "//unwind/io:io";
  const std::string tables = "//unwind/engine/tables/dwarf:dwarf";
  const std::string code = "//unwind/engine/code:code";
  const std::string resolve = "//unwind/engine/resolve:resolve";
  const std::string walk = "//unwind/engine/walk:walk";
  const std::string truth = "//generators/truth:truth";
  const std::string grade = "//golden/check/grade:grade";
  const std::string size = "//bench/size:size";
  return {
      {"TheEngineCannotReachTheTruth",
       {"unwind"},
       In({"generators", "golden", "fixtures", "bench"}),
       walk,
       truth},
      {"TheTruthCannotReachTheEngine", {"generators"}, IsUnsharedPartOfUnwind, truth, walk},
      {"TheTruthCannotReachADecoder",
       {"generators"},
       IsUnsharedPartOfUnwind,
       truth,
       "//unwind/arch:decoder"},
      {"TheTruthCannotReachItsUsers", {"generators"}, In({"golden", "bench"}), truth, grade},
      {"ChecksCannotReachBenchmarks", {"golden"}, In({"bench"}), grade, size},
      {"IoIsALeaf", {"unwind/io"}, IsOutsideIo, io, "//unwind/arch:arch"},
      {"TablesAreBelowCodeAnalysis",
       {"unwind/engine/tables"},
       In({"unwind/engine/code", "unwind/engine/resolve", "unwind/engine/walk"}),
       tables,
       code},
      {"CodeAnalysisIsBelowTheResolver",
       {"unwind/engine/code"},
       In({"unwind/engine/resolve", "unwind/engine/walk"}),
       code,
       resolve},
      {"TheResolverIsBelowTheWalk",
       {"unwind/engine/resolve"},
       In({"unwind/engine/walk"}),
       resolve,
       walk},
      {"ToolsAreOnTop",
       {"unwind", "generators", "golden", "bench"},
       IsCodeOfTools,
       size,
       "//tools/demo:demo"},
  };
}

// The edges by which the rule's libraries, or what they reach, first get to something forbidden.
Labels Breaches(const Rule& rule, Graph graph) {
  Labels pending;
  std::ranges::copy_if(Libraries(), std::back_inserter(pending), In(rule.folders));
  std::set<std::string> seen(pending.begin(), pending.end());
  Labels breaches;
  while (!pending.empty()) {
    const std::string from = pending.back();
    pending.pop_back();
    for (const std::string& to : graph[from]) {
      if (rule.is_forbidden(to)) {
        breaches.emplace_back(from).append(" -> ").append(to);
      } else if (seen.insert(to).second) {
        pending.push_back(to);
      }
    }
  }
  return breaches;
}

using Layering = testing::TestWithParam<Rule>;

INSTANTIATE_TEST_SUITE_P(Rules, Layering, testing::ValuesIn(Rules()),
                         [](const auto& info) { return info.param.name; });

TEST_P(Layering, Holds) { EXPECT_EQ(Breaches(GetParam(), ReadGraph()), Labels()); }

TEST_P(Layering, IsBrokenByAWrongEdge) {
  const Rule& rule = GetParam();
  Graph graph = ReadGraph();
  ASSERT_TRUE(graph.contains(rule.from) && graph.contains(rule.to)) << "one has been renamed";
  graph[rule.from].push_back(rule.to);
  EXPECT_NE(Breaches(rule, graph), Labels());
}

}  // namespace
}  // namespace truestack
