#include "bench/debian/programs.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "generators/kernel_model/target.h"
#include "golden/check/grade/check.h"
#include "unwind/io/child_process.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

std::string Workload(const std::string& name) { return "bench/debian/workloads/" + name; }

}  // namespace

const std::vector<DebianProgram>& DebianPrograms() {
  static const std::vector<DebianProgram> programs = {
      {"sqlite3", {"-bail", "-init", "/dev/null", ":memory:", ".read " + Workload("queries.sql")}},
      {"lua5.4", {Workload("strings.lua")}},
      // It would not follow a link without --force, and Bazel's data files are links.
      {"xz",
       {"--force", "--stdout", "--threads=2", "-4", Workload("queries.sql"),
        Workload("objects.py")}},
      {"python3", {"-S", "-B", Workload("objects.py")}},
      {"ninja", {"-n", "-j2", "-f", Workload("plan.ninja")}},
      {"jq", {"--null-input", "--from-file", Workload("groups.jq")}, true},
      {"mawk", {"-f", Workload("words.awk"), Workload("queries.sql")}, true},
      {"shfmt", {"-ln", "mksh", Workload("words.sh")}, false, Runtime::kGo},
      {"esbuild", {"--minify", "--target=es2017", Workload("shapes.js")}, false, Runtime::kGo},
      {"gron", {Workload("teams.json")}, true, Runtime::kGo},
      {"mksh", {Workload("words.sh")}, false, Runtime::kMusl},
      {"luajit", {Workload("loops.lua")}, false, Runtime::kLuaJit},
      {"node", {Workload("shapes.js")}, false, Runtime::kNode},
  };
  return programs;
}

std::optional<std::string> SetOf(const DebianProgram& program, const Architecture& arch) {
  if (program.runtime == Runtime::kC) return "programs";
  for (const Architecture* with_runtimes : {&I686(), &X86_64(), &Armv7(), &Aarch64()}) {
    if (&arch == with_runtimes) return "runtimes";
  }
  return std::nullopt;
}

GuestOptions GuestOf(const DebianProgram& program, const std::string& sysroot) {
  std::string folder = sysroot + "/usr";
  if (program.runtime == Runtime::kMusl) {
    for (const auto& entry : std::filesystem::directory_iterator(sysroot + "/usr/lib")) {
      if (entry.path().filename().string().find("-musl") != std::string::npos)
        folder = entry.path();
    }
  }
  GuestOptions guest = {.command = {folder + "/bin/" + program.name},
                        .sysroots = {sysroot},
                        .environment = {"PYTHONHOME=" + sysroot + "/usr", "PYTHONHASHSEED=0"}};
  guest.command.insert(guest.command.end(), program.arguments.begin(), program.arguments.end());
  return guest;
}

std::vector<const Architecture*> DebianArchitectures() {
  std::vector<const Architecture*> archs;
  for (const Architecture* arch : Architectures()) {
    if (!TargetOf(*arch).debian_port.empty()) archs.push_back(arch);
  }
  return archs;
}

absl::StatusOr<std::string> FetchSysroot(const Architecture& arch, const std::string& set) {
  const std::vector<std::string> command = {"generators/packages/unpack_debian.sh",
                                            std::string(TargetOf(arch).debian_port), set};
  ASSIGN_OR_RETURN(const CommandResult result, RunCommand(command));
  if (result.exit_code != 0)
    return absl::UnavailableError("cannot fetch Debian's " + command[1] + ":\n" + result.errors);
  return std::string(absl::StripTrailingAsciiWhitespace(result.output));
}

absl::StatusOr<CheckResult> CheckDebianProgram(const DebianProgram& program,
                                               const std::string& sysroot,
                                               const std::string& call_graph,
                                               std::vector<Entrant> unwinders) {
  const bool whole = call_graph == kWholeStack;
  const RecorderOptions options = {
      .guest = GuestOf(program, sysroot),
      .capture = {.call_graph = whole ? "dwarf,65528" : call_graph, .whole_stack = whole},
      .output = GuestOutput::kDiscard};
  std::vector<std::string> warnings;
  const auto warn = [&](const std::string& warning) { warnings.push_back(warning); };
  ASSIGN_OR_RETURN(CheckResult result,
                   CheckProgram(options, {.unwinders = std::move(unwinders)}, warn));
  if (whole) result.score.capture = kWholeStack;
  if (!warnings.empty()) return absl::FailedPreconditionError(absl::StrJoin(warnings, "\n"));
  return result;
}

}  // namespace truestack
