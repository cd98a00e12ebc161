// Scores the engine and every peer, on the demo's fixtures and on Debian's programs. It exits with
// 1 if a peer fails, or is exact more often than the engine.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "absl/strings/str_join.h"
#include "bench/debian/peer_results.h"
#include "bench/debian/programs.h"
#include "bench/typed_path.h"
#include "golden/check/peers/debian_builds.h"
#include "golden/check/peers/unwinder_list.h"
#include "tools/demo/demo.h"
#include "unwind/io/output_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

struct Flags {
  std::vector<std::string> archs;
  // Their stacks fit in a dump, so a peer inside the process has no more of them than the engine.
  std::vector<std::string> programs = {"lua5.4", "xz"};
  std::string peers = absl::StrJoin(KnownPeers(), ",");
  std::string chart;
};

absl::Status ScoreOn(const Architecture* arch, const Flags& flags, PeerResults& results) {
  ASSIGN_OR_RETURN(const auto unwinders, ParseUnwinders("engine," + flags.peers));
  fmt::print(stderr, "{}: running the fixtures\n", arch->name);
  ASSIGN_OR_RETURN(
      const auto on_fixtures,
      RunDemo(
          {unwinders, "dwarf", {&arch, 1}, /*has_largest_dump=*/true}, [](size_t, size_t) {},
          [](const std::string& warning) { fmt::print(stderr, "warning: {}\n", warning); }));
  for (const UnwinderResult& result : on_fixtures) results.Add("The fixtures", result);
  if (std::ranges::count(DebianArchitectures(), arch) == 0) return absl::OkStatus();
  for (const DebianProgram& program : DebianPrograms()) {
    const std::optional<std::string> set = SetOf(program, *arch);
    if (!set || std::ranges::count(flags.programs, program.name) == 0) continue;
    fmt::print(stderr, "{}: running {}\n", arch->name, program.name);
    ASSIGN_OR_RETURN(const std::string sysroot, FetchSysroot(*arch, *set));
    ASSIGN_OR_RETURN(const CheckResult check,
                     CheckDebianProgram(program, sysroot, "dwarf,65528", unwinders));
    for (const UnwinderResult& result : check.unwinders) results.Add("Debian's programs", result);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ScorePeers(const Flags& flags) {
  ASSIGN_OR_RETURN(const auto archs, ArchitecturesNamed(flags.archs));
  fmt::print(stderr, "fetching the peers\n");
  RETURN_IF_ERROR(FetchPeers(flags.archs, /*newest=*/false).status());
  if (flags.peers.find("@newest") != std::string::npos)
    RETURN_IF_ERROR(FetchPeers(flags.archs, /*newest=*/true).status());
  PeerResults results;
  for (const Architecture* arch : archs) RETURN_IF_ERROR(ScoreOn(arch, flags, results));
  fmt::print("{}", results.Format());
  const std::vector<std::string> misses = results.Misses();
  for (const std::string& miss : misses) fmt::print("{}.\n", miss);
  if (misses.empty()) fmt::print("No peer is exact more often than the engine.\n");
  if (!flags.chart.empty()) RETURN_IF_ERROR(WriteWholeFile(AsTyped(flags.chart), results.Chart()));
  return misses.empty();
}

}  // namespace
}  // namespace truestack

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken invariant throws.
int main(int argc, char** argv) {
  CLI::App app("Scores the engine and every peer. Start it with `bazel run`.");
  truestack::Flags flags;
  std::vector<std::string> every_program;
  for (const auto& program : truestack::DebianPrograms()) every_program.push_back(program.name);
  app.add_option("--arch", flags.archs, "Architectures (default: all)")->delimiter(',');
  app.add_option("--program", flags.programs, "Debian's programs (default: lua5.4,xz)")
      ->delimiter(',')
      ->check(CLI::IsMember(every_program));
  app.add_option("--unwinder", flags.peers, "The peers (default: all that are known)");
  app.add_option("--chart", flags.chart, "Write an SVG file");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const absl::StatusOr<bool> passed = truestack::ScorePeers(flags);
  if (passed.ok()) return *passed ? 0 : 1;
  fmt::print(stderr, "peers: {}\n", std::string(passed.status().message()));
  return 2;
}
