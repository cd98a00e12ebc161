#include "golden/audit/run/collection.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>
#include <set>

#include "unwind/io/byte_writer.h"
#include "unwind/io/output_file.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack::audit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "truestack audit";
constexpr uint64_t kVersion = 1;

struct Run {
  struct Module {
    std::string name;
    std::vector<uint64_t> steps;  // From each audited address to the next.
  };
  struct Pattern {
    std::string text;
    bool has_matched = false;
  };

  std::vector<Module> modules;
  std::vector<Finding> findings;
  std::vector<Problem> problems;
  std::vector<Pattern> patterns;
  std::vector<std::string> others;
  std::vector<std::string> warnings;
};

// The one list of each record's fields, in the order that they are stored.
auto FieldsOf(ListedInstruction& one) { return std::tie(one.address, one.text, one.is_wrong); }
auto FieldsOf(Finding& one) {
  return std::tie(one.arch, one.module, one.symbol, one.is_named, one.is_toolchains, one.address,
                  one.offset, one.file, one.line, one.kind, one.section, one.at_call,
                  one.instructions, one.instruction, one.after, one.table, one.actual, one.fix,
                  one.note, one.nearby);
}
auto FieldsOf(Problem& one) { return std::tie(one.kind, one.message, one.makes_unusable); }
auto FieldsOf(Run::Module& one) { return std::tie(one.name, one.steps); }
auto FieldsOf(Run::Pattern& one) { return std::tie(one.text, one.has_matched); }
auto FieldsOf(Run& one) {
  return std::tie(one.modules, one.findings, one.problems, one.patterns, one.others, one.warnings);
}
auto FieldsOf(FunctionCoverage::Line& one) { return std::tie(one.offset, one.file, one.line); }
auto FieldsOf(FunctionCoverage& one) {
  return std::tie(one.symbol, one.start, one.size, one.is_bare, one.instructions, one.lines);
}
auto FieldsOf(ModuleCoverage& one) {
  return std::tie(one.path, one.arch, one.files, one.functions);
}

template <typename T>
void Put(T& value, ByteWriter& out) {
  if constexpr (std::is_scalar_v<T>) {
    out.Uleb(static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.Uleb(value.size()).Append(AsBytes(value));
  } else if constexpr (std::ranges::range<T>) {
    out.Uleb(value.size());
    for (auto& element : value) Put(element, out);
  } else {
    std::apply([&](auto&... field) { (Put(field, out), ...); }, FieldsOf(value));
  }
}

template <typename T>
void Get(T& value, ByteReader& in) {
  if constexpr (std::is_scalar_v<T>) {
    const uint64_t number = in.Uleb();
    if (std::is_enum_v<T> && number >= kKindNames.size()) return in.Fail();
    value = static_cast<T>(number);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = AsText(in.Take(in.Uleb()));
  } else if constexpr (std::ranges::range<T>) {
    for (uint64_t count = in.Uleb(); count > 0 && in.ok(); --count) Get(value.emplace_back(), in);
  } else {
    std::apply([&](auto&... field) { (Get(field, in), ...); }, FieldsOf(value));
  }
}

template <typename T>
absl::Status Write(const fs::path& path, T& value) {
  ByteWriter out;
  Put(value, out.CString(kMagic).Uleb(kVersion));
  return WriteWholeFile(path, AsText(out.bytes()), Readers::kAnyone);
}

template <typename T>
absl::Status Read(const std::string& path, T& value) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(path));
  ByteReader in(AsBytes(bytes));
  if (in.CString() != kMagic)
    return absl::InvalidArgumentError(path + ": not a file of `audit --collect`");
  if (const uint64_t version = in.Uleb(); version > kVersion)
    return absl::InvalidArgumentError(
        fmt::format("{}: format {} needs a newer truestack", path, version));
  Get(value, in);
  if (!in.ok() || !in.done()) return absl::DataLossError(path + ": it is damaged, or cut short");
  return absl::OkStatus();
}

fs::path PathOfModule(const std::string& directory, const std::string& name) {
  return fs::path(directory) / (name + ".module");
}

absl::Status ReadModule(const std::string& directory, const std::string& name,
                        ModuleCoverage& module) {
  const std::string path = PathOfModule(directory, name);
  if (name.find('/') != std::string::npos)
    return absl::DataLossError(directory + ": a run is damaged");
  RETURN_IF_ERROR(Read(path, module));
  const auto is_sound = [&](const FunctionCoverage& function) {
    return std::ranges::all_of(function.lines, [&](const auto& line) {
      return line.line == 0 || line.file < module.files.size();
    });
  };
  if (std::ranges::is_sorted(module.functions, {}, &FunctionCoverage::start) &&
      std::ranges::all_of(module.functions, is_sound))
    return absl::OkStatus();
  return absl::DataLossError(path + ": it is damaged");
}

absl::Status Store(LiveAudit audit, const std::string& directory, Run& run) {
  for (auto& [name, module] : audit.result.modules) {
    if (!module.path.empty()) RETURN_IF_ERROR(Write(PathOfModule(directory, name), module));
    std::vector<uint64_t>& steps =
        run.modules.emplace_back(Run::Module{name, std::move(audit.audited[name])}).steps;
    std::adjacent_difference(steps.begin(), steps.end(), steps.begin());
  }
  run.findings = std::move(audit.result.findings);
  run.problems = std::move(audit.result.problems);
  run.others = std::move(audit.result.others);
  for (const auto& [text, has_matched] : audit.result.patterns)
    run.patterns.push_back({text, has_matched});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Ending> Collect(LiveOptions options, const std::string& directory) {
  if (std::error_code error;
      !fs::create_directories(directory, error) && !fs::is_directory(directory))
    return FileError(directory, error ? error.value() : ENOTDIR);
  std::random_device random;
  const fs::path path = fs::path(directory) / fmt::format("{:08x}{:08x}.run", random(), random());
  const std::string command = options.recorder.guest.command.front();
  // This stays if a test runner's timeout kills us, so that the report cannot pass without the run.
  Run run = {
      .problems = {{"unfinished", "the audit of " + command + " was killed, or is still running"}}};
  RETURN_IF_ERROR(Write(path, run));

  options.with_lines = true;
  options.falls_back_on_command = false;
  options.is_listed = [&](const std::string& name) {
    return fs::exists(PathOfModule(directory, name));
  };
  // How a test should end is the runner's business.
  options.recorder.expected.ending.reset();
  options.recorder.announce = nullptr;
  absl::StatusOr<LiveAudit> audit =
      AuditCommand(options, [&](const std::string& warning) { run.warnings.push_back(warning); });
  const Ending ending = audit.ok() ? *audit->end.ending : Ending();
  const absl::Status status =
      audit.ok() ? Store(*std::move(audit), directory, run) : audit.status();
  if (!status.ok())
    run = {.problems = {{"not-audited", command + ": " + std::string(status.message()), true}}};
  if (ending.kind == Ending::kTimeout)
    run.problems.push_back({"guest-end", command + " timed out"});
  RETURN_IF_ERROR(Write(path, run));
  RETURN_IF_ERROR(status);
  return ending;
}

absl::StatusOr<AuditResult> ReadCollections(const std::vector<std::string>& directories,
                                            const Warn& warn) {
  std::map<std::string, std::string> paths;  // With the directory of each.
  for (const std::string& directory : directories) {
    std::error_code error;
    bool has_run = false;
    for (const fs::path& path : fs::directory_iterator(directory, error)) {
      if (path.extension() != ".run" || path.filename().string().starts_with('.')) continue;
      paths[path] = directory;
      has_run = true;
    }
    if (error) return FileError(directory, error.value());
    if (!has_run)
      return absl::NotFoundError(directory + ": no run is in it; `audit --collect` adds one");
  }

  AuditResult result;
  std::set<std::string> others;
  std::set<std::string> warnings;
  // One run may well build a program again and again.
  std::map<std::string, std::string> first_runs;  // By each module's path.
  std::string rebuilt;
  for (const auto& [path, directory] : paths) {
    Run run;
    RETURN_IF_ERROR(Read(path, run));
    for (auto& [name, addresses] : run.modules) {
      const auto [module, is_new] = result.modules.try_emplace(name);
      if (is_new) RETURN_IF_ERROR(ReadModule(directory, name, module->second));
      if (const std::string& file = module->second.path;
          is_new && first_runs.try_emplace(file, path).first->second != path)
        rebuilt = file;
      std::partial_sum(addresses.begin(), addresses.end(), addresses.begin());
      if (!std::ranges::is_sorted(addresses)) return absl::DataLossError(path + ": it is damaged");
      module->second.AddAudited(addresses);
    }
    std::ranges::move(run.findings, std::back_inserter(result.findings));
    std::ranges::move(run.problems, std::back_inserter(result.problems));
    for (const auto& [text, has_matched] : run.patterns) result.patterns[text] |= has_matched;
    others.insert(run.others.begin(), run.others.end());
    warnings.insert(run.warnings.begin(), run.warnings.end());
  }
  if (!rebuilt.empty())
    warnings.insert("the runs are of several builds of " + rebuilt +
                    "; empty the folder before each round of tests");
  std::ranges::for_each(warnings, warn);
  result.others.assign(others.begin(), others.end());
  return result;
}

}  // namespace truestack::audit
