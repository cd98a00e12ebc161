#include "golden/audit/report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unwind/io/text_file.h"
#include "unwind/symbols/frame_name.h"

namespace truestack::audit {
namespace {

// The same code may be linked into many programs, and each of those run many times.
std::vector<Finding> Distinct(std::vector<Finding> findings) {
  using Key =
      std::tuple<std::string, std::string, std::string, uint64_t, Kind, std::string, std::string>;
  std::map<Key, size_t> places;
  std::vector<Finding> distinct;
  for (Finding& one : findings) {
    const Key key = {one.arch,   one.is_named ? one.file : one.module,
                     one.symbol, one.offset,
                     one.kind,   one.section,
                     one.table};
    const auto [place, is_new] = places.try_emplace(key, distinct.size());
    if (is_new) {
      distinct.push_back(std::move(one));
      continue;
    }
    Finding& first = distinct[place->second];
    const bool at_call = first.at_call || one.at_call;
    // Whichever order the runs came in, the same one stands for all.
    if (std::tie(one.instructions, first.module, first.actual) >
        std::tie(first.instructions, one.module, one.actual))
      first = std::move(one);
    first.at_call = at_call;
  }
  std::ranges::sort(distinct, {}, [](const Finding& one) {
    return std::tuple<bool, bool, Kind, const std::string&, uint64_t, const std::string&, uint64_t>(
        !one.breaks_exceptions(), one.kind == Kind::kNoTable, one.kind, one.file, one.line,
        one.module, one.address);
  });
  return distinct;
}

void Unite(FunctionCoverage& into, const FunctionCoverage& other) {
  std::vector<uint64_t> offsets;
  std::ranges::set_union(into.audited_offsets, other.audited_offsets, std::back_inserter(offsets));
  into.audited = std::max({into.audited, other.audited, uint64_t{offsets.size()}});
  into.audited_offsets = std::move(offsets);
}

std::vector<const ModuleCoverage*> WithEachFunctionOnce(AuditResult& result) {
  std::vector<ModuleCoverage*> modules;
  for (auto& [name, module] : result.modules) modules.push_back(&module);
  std::ranges::stable_sort(modules, {}, &ModuleCoverage::path);
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, uint64_t>;
  std::map<Key, FunctionCoverage*> firsts;
  for (ModuleCoverage* module : modules) {
    std::erase_if(module->functions,
                  [](const FunctionCoverage& one) { return one.is_bare && one.audited == 0; });
    for (FunctionCoverage& function : module->functions) {
      // Only its source shows that a function of the same name is the same.
      if (modules.size() == 1 || function.lines.empty() || function.lines[0].line == 0) continue;
      const Key key = {module->arch, module->files[function.lines[0].file], function.symbol,
                       function.size};
      const auto [first, is_new] = firsts.try_emplace(key, &function);
      if (is_new) continue;
      Unite(*first->second, function);
      function.size = 0;
    }
  }
  firsts.clear();
  for (ModuleCoverage* module : modules) {
    std::erase_if(module->functions, [](const FunctionCoverage& one) { return one.size == 0; });
    for (FunctionCoverage& function : module->functions)
      function.instructions = std::max(function.instructions, function.audited);
  }
  return {modules.begin(), modules.end()};
}

std::string WhyNothingWasAudited(const AuditResult& result, bool ran) {
  constexpr size_t kShown = 12;
  if (!ran) return "no function could be audited";
  if (!result.modules.empty()) return "no function of your own ran";
  const std::span shown(result.others.data(), std::min(result.others.size(), kShown));
  if (shown.empty()) return "no program was traced, so nothing was audited";
  return fmt::format("no module of yours ran. Choose with --module among these: {}{}",
                     absl::StrJoin(shown, ", "),
                     shown.size() < result.others.size() ? ", ..." : "");
}

}  // namespace

void Coverage::Add(const FunctionCoverage& function) {
  ++functions;
  functions_audited += function.audited > 0 ? 1 : 0;
  instructions += function.instructions;
  instructions_audited += function.audited;
}

Coverage CoverageOf(const ModuleCoverage& module) {
  Coverage coverage;
  for (const FunctionCoverage& function : module.functions) coverage.Add(function);
  return coverage;
}

Report::Report(std::string command, bool ran, AuditResult& result, const Baseline& baseline)
    : subject(std::move(command)),
      is_of_execution(ran),
      problems(result.problems),
      modules(WithEachFunctionOnce(result)) {
  for (const ModuleCoverage* module : modules) {
    for (const FunctionCoverage& function : module->functions) coverage.Add(function);
  }
  Baseline left = baseline;
  for (Finding& finding : Distinct(std::move(result.findings))) {
    (finding.is_toolchains  ? of_toolchain
     : left.Accept(finding) ? accepted
                            : findings)
        .push_back(std::move(finding));
  }
  mended = left.size();

  const bool has_explanation = std::ranges::any_of(problems, &Problem::makes_unusable);
  if (coverage.functions_audited == 0 && findings.empty() && accepted.empty() && !has_explanation) {
    problems.push_back({"nothing-audited", WhyNothingWasAudited(result, ran), true});
    return;
  }
  for (const auto& [pattern, has_matched] : result.patterns) {
    if (!has_matched)
      problems.push_back({"module-not-run", "--module " + pattern + " matched nothing that ran"});
  }
}

std::string FileNameOf(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string ShownPath(const std::string& path) {
  // Bazel has compilers call its directory so.
  constexpr std::string_view kBazels = "/proc/self/cwd/";
  if (path.starts_with(kBazels)) return path.substr(kBazels.size());
  std::error_code error;
  const std::string here = std::filesystem::current_path(error).string() + "/";
  return !error && path.starts_with(here) ? path.substr(here.size()) : path;
}

std::string Headline(const Finding& finding) {
  const std::string function = Demangle(finding.symbol);
  const std::string name = finding.is_named ? "'" + function + "'" : "the " + function;
  if (finding.kind == Kind::kNoTable) return name + " has no unwind table";
  constexpr std::array kSubjects = {"the CFA", "the return address",
                                    "the return address's signature", "a saved register"};
  return fmt::format("{} is wrong about {} in {}", finding.section,
                     kSubjects[static_cast<int>(finding.kind)], name);
}

std::vector<std::pair<std::string_view, std::string>> DetailsOf(const Finding& finding) {
  std::vector<std::pair<std::string_view, std::string>> details = {
      {"at", fmt::format("{} {:#x} (+{:#x}): {}{}", FileNameOf(finding.module), finding.address,
                         finding.offset, finding.instruction,
                         finding.after.empty() ? "" : ", after " + finding.after)}};
  if (finding.kind != Kind::kNoTable)
    details.insert(details.end(), {{"table", finding.table}, {"actual", finding.actual}});
  details.emplace_back("fix", finding.fix);
  if (!finding.note.empty()) details.emplace_back("note", finding.note);
  const std::string extent = finding.instructions == 0
                                 ? ""
                                 : fmt::format(", at {} instruction{}", finding.instructions,
                                               finding.instructions == 1 ? "" : "s");
  details.emplace_back("breaks",
                       (finding.breaks_exceptions() ? "exceptions, profilers and crash handlers"
                                                    : "only profilers and crash handlers") +
                           extent);
  return details;
}

std::string Describe(const Coverage& coverage) {
  // Rounded down, so that 100% means all.
  const uint64_t permille =
      1000 * coverage.instructions_audited / std::max<uint64_t>(coverage.instructions, 1);
  return fmt::format("{} of {} functions and {} of {} instructions ({}.{}%)",
                     coverage.functions_audited, coverage.functions, coverage.instructions_audited,
                     coverage.instructions, permille / 10, permille % 10);
}

const std::vector<std::string>& Sources::LinesOf(const std::string& path) {
  const auto [file, is_new] = files_.try_emplace(path);
  if (!is_new || path.empty()) return file->second;
  const absl::StatusOr<std::string> text = ReadTextFile(ShownPath(path));
  if (!text.ok()) return file->second;
  for (const auto line : absl::StrSplit(*text, '\n')) {
    std::string& shown = file->second.emplace_back();
    for (const char letter : line) {
      if (letter == '\t') shown.append(8 - shown.size() % 8, ' ');
      if (letter != '\t' && letter != '\r') shown += letter;
    }
  }
  if (file->second.back().empty()) file->second.pop_back();
  return file->second;
}

}  // namespace truestack::audit
