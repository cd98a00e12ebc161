// Audits Debian's libc, libcrypto, libgmp and libffi under real work, and in their files. Exits
// with 1 if execution contradicts a static finding. docs/faults.md has what it finds.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "bench/debian/programs.h"
#include "golden/audit/run/live_audit.h"
#include "golden/audit/run/static_audit.h"
#include "unwind/io/status_macros.h"

namespace truestack::audit {
namespace {

void PrintWarning(const std::string& warning) { fmt::print(stderr, "{}\n", warning); }

std::string Describe(const Finding& one) {
  return fmt::format("{} at {:#x}: {}, not {}", one.symbol, one.address, one.actual, one.table);
}

std::string CountsOf(const std::vector<Finding>& findings, const std::string& module) {
  std::array<int, 2> counts = {};
  for (const Finding& one : findings)
    counts[one.kind == Kind::kNoTable ? 1 : 0] +=
        one.module == module && !one.is_toolchains ? 1 : 0;
  return fmt::format("{:5} wrong and {:4} without a table", counts[0], counts[1]);
}

// Returns how many static findings are at an instruction that ran, and was right there.
absl::StatusOr<int> Compare(const Architecture& arch) {
  ASSIGN_OR_RETURN(const std::string sysroot, FetchSysroot(arch, "audited"));
  const RecorderOptions work = {
      .guest = {.command = {"sh", "bench/debian/workloads/libraries.sh", sysroot},
                .sysroots = {sysroot}},
      .programs = {.traced = {sysroot + "/*"}},
      .output = GuestOutput::kDiscard};
  ASSIGN_OR_RETURN(
      LiveAudit live,
      AuditCommand({work, {"libc.so", "libcrypto.so", "libffi.so", "libgmp.so"}}, PrintWarning));
  if (const auto wrong = live.end.WrongEnding()) return absl::AbortedError("the work " + *wrong);
  const std::vector<Finding>& seen = live.result.findings;
  int contradicted = 0;
  for (const auto& [name, module] : live.result.modules) {
    ASSIGN_OR_RETURN(const AuditResult read, AuditFiles({{module.path}}, PrintWarning));
    const std::vector<uint64_t>& ran = live.audited[name];
    fmt::print("{} {}: {} instructions ran\n  live:  {}\n  static:{}\n", arch.name,
               std::filesystem::path(module.path).filename().string(), ran.size(),
               CountsOf(seen, module.path), CountsOf(read.findings, module.path));
    for (const Finding& one : seen) {
      if (one.module == module.path && one.kind != Kind::kNoTable)
        fmt::print("    {}\n", Describe(one));
    }
    for (const Finding& one : read.findings) {
      const auto bears_out = [&](const Finding& other) {
        return other.module == one.module && other.note != kRightByChance &&
               std::ranges::binary_search(other.addresses, one.address);
      };
      if (one.kind == Kind::kNoTable || !std::ranges::binary_search(ran, one.address) ||
          std::ranges::any_of(seen, bears_out))
        continue;
      fmt::print("    CONTRADICTED: {}\n", Describe(one));
      ++contradicted;
    }
  }
  return contradicted;
}

}  // namespace
}  // namespace truestack::audit

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken invariant throws.
int main(int argc, char** argv) {
  std::vector<std::string> names(argv + 1, argv + argc);
  if (names.empty()) names = {"x86_64", "i686", "aarch64", "armv7"};
  int exit_code = 0;
  for (const std::string& name : names) {
    const truestack::Architecture* arch = truestack::ArchitectureNamed(name);
    const absl::StatusOr<int> contradicted = arch != nullptr
                                                 ? truestack::audit::Compare(*arch)
                                                 : absl::NotFoundError("no architecture " + name);
    if (!contradicted.ok())
      fmt::print(stderr, "audit: {}\n", std::string(contradicted.status().message()));
    exit_code = std::max(exit_code, !contradicted.ok() ? 2 : std::min(*contradicted, 1));
  }
  return exit_code;
}
