#include "golden/demo/demo.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "tools/libraries/status_macros.h"
#include "tools/rules/embedded_file.h"
#include "unwind/elf/regular_file.h"
#include "unwind/perf_data/output_file.h"

namespace truestack {

std::vector<EmbeddedFile> DemoPrograms();

namespace {

namespace fs = std::filesystem;

absl::StatusOr<Score> CheckEmbedded(const EmbeddedFile& program, const fs::path& directory,
                                    RecorderOptions options, const Warn& warn) {
  const std::string path = directory / program.name;
  RETURN_IF_ERROR(WriteWholeFile(path, program.contents));
  std::error_code error;
  fs::permissions(path, fs::perms::owner_all, error);
  options.guest.command = {path};
  ASSIGN_OR_RETURN(const CheckResult result, CheckProgram(options, {}, warn));
  return result.score;
}

}  // namespace

absl::StatusOr<std::vector<Score>> RunDemo(const std::function<void(size_t, size_t)>& progress,
                                           const Warn& warn) {
  std::error_code error;
  std::string directory = fs::temp_directory_path(error) / "truestack-demo-XXXXXX";
  if (error || mkdtemp(directory.data()) == nullptr)
    return FileError("the temporary directory", error ? error.value() : errno);
  const absl::Cleanup remove = [&] { fs::remove_all(directory, error); };

  const std::vector<EmbeddedFile> programs = DemoPrograms();
  std::vector<Score> scores;
  size_t done = 0;
  for (const Architecture* arch : Architectures()) {
    // Each capture gets the builds that it is meant for.
    for (const auto& [call_graph, variant] :
         {std::pair("dwarf", "O2-nofp"), std::pair("fp", "O2-fp")}) {
      const std::string suffix = absl::StrCat(".", std::string(arch->name), ".", variant);
      // The loader does the same for each program, so only the first is graded through it.
      RecorderOptions options = {.capture = {.call_graph = call_graph},
                                 .output = GuestOutput::kDiscard};
      for (const EmbeddedFile& program : programs) {
        if (!program.name.ends_with(suffix)) continue;
        ASSIGN_OR_RETURN(const Score score, CheckEmbedded(program, directory, options, warn));
        if (options.skip_loader) {
          scores.back().Add(score);
        } else {
          scores.push_back(score);
        }
        options.skip_loader = true;
        progress(++done, programs.size());
      }
    }
  }
  return scores;
}

}  // namespace truestack
