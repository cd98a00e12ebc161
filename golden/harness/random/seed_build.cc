#include "golden/harness/random/seed_build.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "absl/strings/str_split.h"
#include "generators/random_programs/random_program.h"
#include "unwind/io/child_process.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {

std::vector<EmbeddedFile> EmbeddedBuildTable();

namespace {

struct Recipe {
  std::string variant;
  std::string strip;
  std::vector<std::string> compile;
};

using RecipesByArch = std::map<std::string, std::vector<Recipe>>;

RecipesByArch ReadRecipes() {
  RecipesByArch recipes;
  const std::string table(EmbeddedBuildTable().front().contents);
  for (const absl::string_view line : absl::StrSplit(table, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    recipes[words[0]].push_back({words[1], words[2], {words.begin() + 3, words.end()}});
  }
  return recipes;
}

// clang finds its libraries by ".." from where it was started, and mold folds ".." without
// following links. So neither works through /bin, where that is a link to /usr/bin.
std::string InRealDirectory(const std::string& tool) {
  const std::filesystem::path found = FindOnPath(tool).value_or(tool);
  std::error_code error;
  return std::filesystem::canonical(found.parent_path(), error) / tool;
}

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
  for (std::vector<std::string> command : build.commands) {
    command.front() = InRealDirectory(command.front());
    ASSIGN_OR_RETURN(const CommandResult result, RunCommand(command));
    if (result.exit_code != 0)
      return absl::InternalError(command.front() + " failed:\n" + result.errors);
  }
  return absl::OkStatus();
}

}  // namespace truestack
