#include "bench/debian/programs.h"

namespace truestack {
namespace {

std::string Workload(const std::string& name) { return "bench/debian/workloads/" + name; }

}  // namespace

const std::vector<DebianProgram>& DebianPrograms() {
  static const std::vector<DebianProgram> programs = {
      {"sqlite3",
       "sqlite3",
       {"-bail", "-init", "/dev/null", ":memory:", ".read " + Workload("queries.sql")}},
      {"lua5.4", "lua5.4", {Workload("strings.lua")}},
      // It would not follow a link without --force, and Bazel's data files are links.
      {"xz",
       "xz-utils",
       {"--force", "--stdout", "--threads=2", "-4", Workload("queries.sql"),
        Workload("objects.py")}},
      {"python3", "python3-minimal", {"-S", "-B", Workload("objects.py")}},
      {"ninja", "ninja-build", {"-n", "-j2", "-f", Workload("plan.ninja")}},
      {"jq", "jq", {"--null-input", "--from-file", Workload("groups.jq")}, true},
      {"mawk", "mawk", {"-f", Workload("words.awk"), Workload("queries.sql")}, true},
  };
  return programs;
}

GuestOptions GuestOf(const DebianProgram& program, const std::string& sysroot) {
  GuestOptions guest = {.command = {sysroot + "/usr/bin/" + program.name},
                        .sysroot = sysroot,
                        .environment = {"PYTHONHOME=" + sysroot + "/usr", "PYTHONHASHSEED=0"}};
  guest.command.insert(guest.command.end(), program.arguments.begin(), program.arguments.end());
  return guest;
}

}  // namespace truestack
