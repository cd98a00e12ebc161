#include "golden/demo/demo.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tools/libraries/status_macros.h"
#include "tools/rules/embedded_file.h"
#include "unwind/perf_data/output_file.h"
#include "unwind/process/temporary_directory.h"

namespace truestack {

std::vector<EmbeddedFile> DemoPrograms();

namespace {

namespace fs = std::filesystem;

absl::StatusOr<CheckResult> CheckEmbedded(const EmbeddedFile& program, const fs::path& directory,
                                          RecorderOptions options, const DemoOptions& demo,
                                          const Warn& warn) {
  const std::string path = directory / program.name;
  RETURN_IF_ERROR(WriteWholeFile(path, program.contents));
  std::error_code error;
  fs::permissions(path, fs::perms::owner_all, error);
  options.guest.command = {path};
  return CheckProgram(options, {.unwinders = demo.unwinders}, warn);
}

}  // namespace

absl::StatusOr<std::vector<UnwinderResult>> RunDemo(
    const DemoOptions& demo, const std::function<void(size_t, size_t)>& progress,
    const Warn& warn) {
  if (demo.call_graph && *demo.call_graph != "dwarf" && *demo.call_graph != "fp")
    return absl::InvalidArgumentError("--call-graph " + *demo.call_graph +
                                      ": expected dwarf or fp");
  ASSIGN_OR_RETURN(const auto directory, TemporaryDirectory::Create());
  const std::vector<EmbeddedFile> programs = DemoPrograms();
  std::vector<UnwinderResult> results;
  size_t done = 0;
  for (const Architecture* arch : Architectures()) {
    // Each capture gets the builds that it is meant for.
    for (const auto& [call_graph, variant] :
         {std::pair("dwarf", "O2-nofp"), std::pair("fp", "O2-fp")}) {
      if (demo.call_graph.value_or(call_graph) != call_graph) continue;
      const std::string suffix = absl::StrCat(".", std::string(arch->name), ".", variant);
      // The loader does the same for each program, so only the first is graded through it.
      RecorderOptions options = {.capture = {.call_graph = call_graph},
                                 .output = GuestOutput::kDiscard};
      for (const EmbeddedFile& program : programs) {
        if (!program.name.ends_with(suffix)) continue;
        ASSIGN_OR_RETURN(const CheckResult check,
                         CheckEmbedded(program, directory->path(), options, demo, warn));
        if (options.skip_loader) {
          auto row = results.end() - std::ssize(check.unwinders);
          for (const UnwinderResult& result : check.unwinders) (row++)->Add(result);
        } else {
          results.insert(results.end(), check.unwinders.begin(), check.unwinders.end());
        }
        options.skip_loader = true;
        progress(++done, programs.size() / (demo.call_graph ? 2 : 1));
      }
    }
  }
  return results;
}

}  // namespace truestack
