#include "tools/demo/demo.h"

#include <algorithm>
#include <filesystem>

#include "generators/recorder/guest/guest.h"
#include "unwind/io/output_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {

std::vector<EmbeddedFile> DemoPrograms();

std::vector<EmbeddedFile> DemoProgramsFor(const Architecture& arch, const std::string& variant) {
  const std::string suffix = "." + std::string(arch.name) + "." + variant;
  std::vector<EmbeddedFile> programs = DemoPrograms();
  std::erase_if(programs, [&](const EmbeddedFile& file) { return !file.name.ends_with(suffix); });
  return programs;
}

absl::StatusOr<std::string> WriteProgram(const EmbeddedFile& program,
                                         const std::string& directory) {
  const std::string path = std::filesystem::path(directory) / program.name;
  RETURN_IF_ERROR(WriteWholeFile(path, program.contents));
  std::error_code error;
  std::filesystem::permissions(path, std::filesystem::perms::owner_all, error);
  return path;
}

absl::StatusOr<std::vector<UnwinderResult>> RunDemo(
    const DemoOptions& demo, const std::function<void(size_t, size_t)>& progress,
    const Warn& warn) {
  if (demo.call_graph && *demo.call_graph != "dwarf" && *demo.call_graph != "fp")
    return absl::InvalidArgumentError("--call-graph " + *demo.call_graph +
                                      ": expected dwarf or fp");
  ASSIGN_OR_RETURN(const auto directory, TemporaryDirectory::Create());
  const size_t rows = demo.archs.size() * (demo.call_graph ? 1 : 2);
  std::vector<UnwinderResult> results;
  size_t done = 0;
  for (const Architecture* arch : demo.archs) {
    // Each capture gets the builds that it is meant for.
    for (const auto& [call_graph, variant] :
         {std::pair("dwarf", "O2-nofp"), std::pair("fp", "O2-fp")}) {
      if (demo.call_graph.value_or(call_graph) != call_graph) continue;
      // The loader does the same for each program, so only the first is graded through it.
      RecorderOptions options = {.guest = {.uses_bundled_libc = true},
                                 .capture = {.call_graph = call_graph},
                                 .output = GuestOutput::kDiscard};
      if (demo.has_largest_dump) options.capture.call_graph += ",65528";
      const std::vector<EmbeddedFile> programs = DemoProgramsFor(*arch, variant);
      for (const EmbeddedFile& program : programs) {
        ASSIGN_OR_RETURN(const std::string path, WriteProgram(program, directory->path()));
        options.guest.command = {path};
        ASSIGN_OR_RETURN(const CheckResult check,
                         CheckProgram(options, {.unwinders = demo.unwinders}, warn));
        if (check.guest.failed())
          return absl::AbortedError(std::string(program.name) + " did not run to its end");
        if (options.skip_loader) {
          auto row = results.end() - std::ssize(check.unwinders);
          for (const UnwinderResult& result : check.unwinders) (row++)->Add(result);
        } else {
          results.insert(results.end(), check.unwinders.begin(), check.unwinders.end());
        }
        options.skip_loader = true;
        progress(++done, programs.size() * rows);
      }
    }
  }
  return results;
}

std::optional<std::string> DemoNotice() {
  for (const Architecture* arch : Architectures()) {
    const absl::StatusOr<Qemu> qemu = FindQemu(*arch);
    if (qemu.ok() && qemu->notice) return qemu->notice;
  }
  return std::nullopt;
}

absl::Status ExpectEachGraded(const std::vector<Entrant>& unwinders,
                              const std::vector<UnwinderResult>& results) {
  for (const Entrant& entrant : unwinders) {
    const auto is_graded = [&](const UnwinderResult& result) {
      return result.name == entrant.name && result.has_score();
    };
    if (std::ranges::none_of(results, is_graded))
      return absl::NotFoundError(entrant.name + " is not installed for any architecture");
  }
  return absl::OkStatus();
}

}  // namespace truestack
