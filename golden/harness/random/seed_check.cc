#include "golden/harness/random/seed_check.h"

#include <fmt/format.h>

#include <fstream>
#include <map>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "generators/random_programs/random_program.h"
#include "golden/check/blame/mismatch.h"
#include "golden/check/grade/check.h"
#include "unwind/io/child_process.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {

std::vector<EmbeddedFile> EmbeddedBuildTable();

namespace {

constexpr std::string_view kWholeStack = "dwarf,65528";
constexpr std::string_view kCaptures[] = {kWholeStack, "fp"};

struct Recipe {
  std::string variant;
  std::string strip;
  std::vector<std::string> compile;
};

using RecipesByArch = std::map<std::string, std::vector<Recipe>>;

RecipesByArch ReadRecipes() {
  RecipesByArch recipes;
  // Bazel puts the pinned compilers beside the folder in which it starts us.
  const std::string table =
      absl::StrReplaceAll(std::string(EmbeddedBuildTable().front().contents), {{"$PINNED", ".."}});
  for (const absl::string_view line : absl::StrSplit(table, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    recipes[words[0]].push_back({words[1], words[2] + "strip", {words.begin() + 3, words.end()}});
  }
  return recipes;
}

// `symbols` come from the unstripped program, which the engine does not see.
bool IsInOwnCode(const GradedSample& sample, const SeedBuild& build, const SymbolTable& symbols) {
  const uint64_t pc = sample.truth.frames.front().address;
  const Mapping* mapping = sample.task.user.Find(pc);
  if (mapping == nullptr || mapping->module->path() != build.program) return false;
  const ElfFile* file = mapping->module->file();
  const auto address = file ? file->AddressOfOffset(mapping->OffsetOf(pc)) : std::nullopt;
  const FunctionSymbol* function = address ? symbols.Find(*address) : nullptr;
  return function != nullptr && IsGeneratedFunction(function->name);
}

// clang does not save LR in an Arm function that never returns, and then no unwinder can go on.
bool IsCutWhereNothingIsLeft(const GradedSample& sample) {
  if (sample.verdict != Verdict::kCut) return false;
  const Architecture& arch = *sample.task.arch;
  const uint64_t wanted = sample.truth.frames[sample.stack.frames.size()].address;
  const auto is_wanted = [&](uint64_t word) { return (word & arch.code_address_mask) == wanted; };
  for (size_t i = 0; i < sample.capture.registers.size(); ++i) {
    if (is_wanted(sample.capture.registers[i])) return false;
  }
  for (ByteReader in(sample.capture.stack, arch.byte_order); in.remaining() >= 8;) {
    if (is_wanted(in.Word(arch.word_size))) return false;
  }
  return true;
}

// Samples with one kind of fault.
struct Misses {
  void Add(const GradedSample& sample) {
    if (count++ == 0) first = DescribeMismatch(sample);
  }

  void Report(std::string_view capture, std::string_view kind, SeedResult& result) const {
    if (count > 0)
      result.faults.push_back(fmt::format("{}: {} {}\n{}", capture, count, kind, first));
  }

  int count = 0;
  std::string first;
};

}  // namespace

std::string SeedBuild::ShellCommand() const {
  std::string text;
  for (const auto& command : commands)
    text += fmt::format("{}{}", text.empty() ? "" : " && ", fmt::join(command, " "));
  return text;
}

SeedBuild PlanBuild(uint64_t seed, const std::string& directory) {
  static const RecipesByArch all = ReadRecipes();
  const auto& [arch, recipes] = *std::next(all.begin(), static_cast<int>(seed % all.size()));
  Dice dice(~seed);  // The program's own dice start from the seed.
  const Recipe& recipe = dice.Pick(recipes);
  const std::string path = fmt::format("{}/seed{}", directory, seed);
  SeedBuild build = {.name = arch + "-" + recipe.variant,
                     .source = path + ".c",
                     .program = path,
                     .unstripped = path,
                     .commands = {recipe.compile}};
  build.commands[0].insert(build.commands[0].end(), {build.source, "-o", build.unstripped});
  if (dice.OneIn(3)) {
    build.name += "-stripped";
    build.program += ".stripped";
    build.commands.push_back({recipe.strip, build.unstripped, "-o", build.program});
  }
  return build;
}

absl::Status Compile(const SeedBuild& build, const std::string& text) {
  if (!(std::ofstream(build.source) << text << std::flush))
    return absl::UnavailableError(build.source + ": cannot be written");
  for (const std::vector<std::string>& command : build.commands) {
    ASSIGN_OR_RETURN(const CommandResult result, RunCommand(command));
    if (result.exit_code != 0)
      return absl::InternalError(command.front() + " failed:\n" + result.errors);
  }
  return absl::OkStatus();
}

absl::StatusOr<SeedResult> CheckSeed(const SeedBuild& build, const EngineOptions& engine) {
  ASSIGN_OR_RETURN(const auto unstripped, ElfFile::Open(build.unstripped));
  const SymbolTable symbols(*unstripped);
  SeedResult result;
  const auto warn = [&](const std::string& warning) { result.faults.push_back(warning + "\n"); };
  for (const std::string_view capture : kCaptures) {
    Misses untrue;
    Misses inexact;
    const auto observe = [&](const GradedSample& sample) {
      const bool must_be_exact = capture == kWholeStack && IsInOwnCode(sample, build, symbols);
      if (must_be_exact) result.own_code.Add(sample.verdict);
      if (IsFailure(sample.verdict)) {
        untrue.Add(sample);
      } else if (must_be_exact && IsCutWhereNothingIsLeft(sample)) {
        ++result.unrecoverable;
      } else if (must_be_exact && sample.verdict != Verdict::kExact) {
        inexact.Add(sample);
      }
    };
    const RecorderOptions program = {.guest = {.command = {build.program}},
                                     .capture = {.call_graph = std::string(capture)},
                                     .timeout = std::chrono::minutes(1),
                                     .output = GuestOutput::kDiscard,
                                     .skip_loader = true};
    ASSIGN_OR_RETURN(const CheckResult check,
                     CheckProgram(program, {.engine = engine, .observe = observe}, warn));
    result.scores.push_back(check.score);
    untrue.Report(capture, "wrong or silent", result);
    inexact.Report(capture, "not exact in the program's own code", result);
  }
  if (result.own_code.graded() == 0) warn("no sample is in the program's own code");
  return result;
}

}  // namespace truestack
