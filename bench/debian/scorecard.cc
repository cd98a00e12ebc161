// Scores the engine on Debian's stripped programs, and exits with 1 if it misses a target.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "bench/debian/joining.h"
#include "bench/debian/programs.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

using Names = std::vector<std::string>;

struct Flags {
  Names archs;
  Names programs;
  Names call_graphs = {std::string(kWholeStack), "dwarf,8192", "fp"};
  bool held_out = false;
  bool joins = false;
  bool fetch_only = false;
};

bool Contains(const Names& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

void AddFlags(CLI::App& app, Flags& flags) {
  for (const Architecture* arch : DebianArchitectures()) flags.archs.emplace_back(arch->name);
  Names every_program;
  for (const DebianProgram& program : DebianPrograms()) {
    every_program.push_back(program.name);
    if (!program.held_out) flags.programs.push_back(program.name);
  }
  app.add_option("--arch", flags.archs, "Architectures (default: all)")
      ->delimiter(',')
      ->check(CLI::IsMember(flags.archs));
  app.add_option("--program", flags.programs, "Programs (default: all but the held-out ones)")
      ->delimiter(',')
      ->check(CLI::IsMember(every_program));
  app.add_option("--call-graph", flags.call_graphs, "Captures; the targets are for `whole`")
      ->check(CLI::IsMember({"whole", "dwarf,65528", "dwarf,8192", "fp"}));
  app.add_flag("--held-out", flags.held_out, "Also score the programs that are kept out of tuning");
  app.add_flag("--join", flags.joins, "Measure what joining cut stacks is worth, and nothing else");
  app.add_flag("--fetch-only", flags.fetch_only, "Print each sysroot's path, and run nothing");
}

// Returns whether the targets are met.
bool Report(std::string_view title, const Results& results, bool has_targets) {
  fmt::print("== {} ==\n\n{}\n", title, results.Format());
  const Names misses = results.Misses();
  for (const std::string& miss : misses) fmt::print("Missed on {}.\n", miss);
  if (has_targets && misses.empty()) fmt::print("Every target is met.\n");
  return misses.empty();
}

absl::StatusOr<bool> Run(const Flags& flags) {
  // By whether they are held out.
  std::map<std::pair<bool, Runtime>, Results> groups;
  JoiningResults joining;
  for (const Architecture* arch : DebianArchitectures()) {
    if (!Contains(flags.archs, arch->name)) continue;
    std::map<std::string, std::string> sysroots;
    for (const DebianProgram& program : DebianPrograms()) {
      const std::optional<std::string> set = SetOf(program, *arch);
      if (!set ||
          (!Contains(flags.programs, program.name) && !(program.held_out && flags.held_out)))
        continue;
      if (!sysroots.contains(*set)) {
        fmt::print(stderr, "{}: preparing a sysroot\n", arch->name);
        ASSIGN_OR_RETURN(sysroots[*set], FetchSysroot(*arch, *set));
        if (flags.fetch_only) fmt::print("{}\n", sysroots[*set]);
      }
      if (flags.fetch_only) continue;
      fmt::print(stderr, "{}: running {}\n", arch->name, program.name);
      if (flags.joins) {
        RETURN_IF_ERROR(joining.Measure(program.name, GuestOf(program, sysroots[*set])));
        continue;
      }
      Results& results =
          groups.try_emplace({program.held_out, program.runtime}, program.runtime).first->second;
      for (const std::string& call_graph : flags.call_graphs) {
        ASSIGN_OR_RETURN(const CheckResult result,
                         CheckDebianProgram(program, sysroots[*set], call_graph));
        results.Add(program.name, result.score, result.modules);
      }
    }
  }
  if (flags.joins) fmt::print("{}", joining.Format());
  bool passes = true;
  for (const auto& [key, results] : groups) {
    const auto& [is_held_out, runtime] = key;
    passes &=
        Report(fmt::format("{}, {}", NameOf(runtime), is_held_out ? "held out" : "used in tuning"),
               results, Contains(flags.call_graphs, kWholeStack));
  }
  return passes;
}

}  // namespace
}  // namespace truestack

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken invariant throws.
int main(int argc, char** argv) {
  CLI::App app("Scores the engine on Debian 12's stripped programs. Start it with `bazel run`.");
  truestack::Flags flags;
  truestack::AddFlags(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const absl::StatusOr<bool> passed = truestack::Run(flags);
  if (passed.ok()) return *passed ? 0 : 1;
  fmt::print(stderr, "scorecard: {}\n", std::string(passed.status().message()));
  return 2;
}
