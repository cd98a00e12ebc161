#include "bench/debian/runs.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "golden/check/grade/check.h"
#include "unwind/io/child_process.h"
#include "unwind/io/status_macros.h"

namespace truestack {

absl::StatusOr<std::string> FetchSysroot(const ArchTarget& arch) {
  const std::string name(arch.debian_arch);
  std::vector<std::string> command = {"generators/packages/unpack_debian_packages.sh", name, name};
  for (const DebianProgram& program : DebianPrograms()) command.push_back(program.package);
  ASSIGN_OR_RETURN(const CommandResult result, RunCommand(command));
  if (result.exit_code != 0)
    return absl::UnavailableError("cannot fetch Debian's " + command[1] + ":\n" + result.errors);
  return std::string(absl::StripTrailingAsciiWhitespace(result.output));
}

absl::Status ScoreProgram(const DebianProgram& program, const std::string& sysroot,
                          const std::string& call_graph, Results& results) {
  const bool whole = call_graph == kWholeStack;
  const RecorderOptions options = {
      .guest = GuestOf(program, sysroot),
      .capture = {.call_graph = whole ? "dwarf,65528" : call_graph, .whole_stack = whole},
      .output = GuestOutput::kDiscard};
  std::vector<std::string> warnings;
  const auto warn = [&](const std::string& warning) { warnings.push_back(warning); };
  ASSIGN_OR_RETURN(CheckResult result, CheckProgram(options, {}, warn));
  if (whole) result.score.capture = kWholeStack;
  if (!warnings.empty()) return absl::FailedPreconditionError(absl::StrJoin(warnings, "\n"));
  results.Add(program.name, result.score, result.modules);
  return absl::OkStatus();
}

}  // namespace truestack
