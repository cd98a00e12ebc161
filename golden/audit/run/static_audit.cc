#include "golden/audit/run/static_audit.h"

#include <algorithm>
#include <filesystem>

#include "golden/audit/analysis/follow.h"
#include "golden/audit/findings/diagnosis.h"
#include "golden/audit/findings/listing.h"
#include "golden/audit/run/shadowed_sframe.h"
#include "unwind/io/status_macros.h"
#include "unwind/process/module_store.h"

namespace truestack::audit {
namespace {

// The header of a recording that could have mapped it.
absl::StatusOr<perf::Header> ExpectLinkedCode(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, ElfFile::Open(path));
  const auto refuse = [&](const std::string& why) {
    return absl::InvalidArgumentError(path + ": " + why);
  };
  if (file->arch() == nullptr)
    return refuse("unsupported architecture; supported are " + ArchitectureNames());
  if (file->is_debug_only()) return refuse("it has only debug information; name the file itself");
  if (file->segments().empty())
    return refuse("not a program or a shared library; link it into one first");
  const auto is_cut = [](const ElfFile::Segment& one) {
    return one.executable && one.loaded.bytes.empty();
  };
  if (std::ranges::any_of(file->segments(), is_cut)) return refuse("the file is cut short");
  return perf::Header{.byte_order = file->byte_order()};
}

// A label in code may be data. It is a function if it can be followed to a return.
bool LacksTable(const AuditedModule& module, const Function& function,
                const FollowedFunction& followed) {
  return !function.table && !module.RowForCallAt(function.start) && function.starts_symbol() &&
         (!function.symbol->is_label || followed.returns);
}

void AuditFile(const Module& file, const StaticOptions& options, AuditResult& result) {
  const auto [coverage, is_new] = result.modules.try_emplace(BuildNameOf(*file.file()));
  if (!is_new) return;
  AuditedModule module(file);
  Listing listing(module, options.with_lines);
  InstructionCache cache(module.code());
  Observations seen;
  const std::vector<Function>& functions = module.functions();
  for (size_t i = 0; i < functions.size(); ++i) {
    if (options.progress && i % 4096 == 0) options.progress(i, functions.size());
    const Function& function = functions[i];
    if (function.is_bare || !function.stubs.empty()) continue;
    const FollowedFunction followed = Follow(module, cache, function);
    const bool lacks_table = LacksTable(module, function, followed);
    if (lacks_table)
      seen.untabled.push_back({function.start, followed.instructions.size(), followed.calls});
    // Its .cfi_endproc comes too soon.
    if (const Function* rest = module.FunctionAt(function.end);
        followed.runs_past_end && function.table && rest != nullptr && rest->is_bare &&
        rest->symbol != nullptr && rest->symbol == function.symbol)
      seen.untabled.push_back({rest->start, 0, false});
    seen.lapses.insert(seen.lapses.end(), followed.lapses.begin(), followed.lapses.end());
    if (lacks_table || !followed.lapses.empty())
      seen.audited.insert(seen.audited.end(), followed.instructions.begin(),
                          followed.instructions.end());

    const bool is_function = function.table || lacks_table || module.RowForCallAt(function.start);
    if (function.is_toolchains || !is_function) continue;
    FunctionCoverage& listed =
        followed.is_whole ? listing.Add(function, followed.instructions) : listing.Add(function);
    listed.audited =
        lacks_table && !followed.is_sure ? listed.instructions : followed.instructions.size();
    for (const uint64_t address : std::span(followed.instructions)
                                      .first(options.with_lines ? followed.instructions.size() : 0))
      listed.audited_offsets.push_back(address - function.start);
  }
  if (options.progress) options.progress(functions.size(), functions.size());
  std::ranges::move(Diagnose(module, seen), std::back_inserter(result.findings));
  std::ranges::move(FindingsOfShadowedSframe(module, seen, /*only_audited=*/false),
                    std::back_inserter(result.findings));
  coverage->second = std::move(listing).Finish();
}

}  // namespace

absl::StatusOr<AuditResult> AuditFiles(const StaticOptions& options, const Warn& warn) {
  for (const std::string& path : options.files) RETURN_IF_ERROR(ExpectLinkedCode(path).status());
  AuditResult result;
  for (const std::string& path : options.files) {
    ASSIGN_OR_RETURN(const perf::Header header, ExpectLinkedCode(path));
    FileFinder finder(header, options.search, warn);
    std::error_code error;
    const Module file(
        {.path = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error)},
        finder);
    if (file.file() == nullptr) return absl::NotFoundError(path + ": it cannot be read");
    const size_t before = result.modules.size();
    AuditFile(file, options, result);
    const auto is_empty = [&](const auto& one) {
      return one.second.path == file.path() && one.second.functions.empty();
    };
    if (result.modules.size() > before && std::ranges::any_of(result.modules, is_empty))
      result.problems.push_back(
          {"nothing-audited", path + " has neither tables nor symbols for code of its own", true});
  }
  return result;
}

}  // namespace truestack::audit
