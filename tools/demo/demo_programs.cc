#include "tools/demo/demo_programs.h"

#include <filesystem>

#include "unwind/io/output_file.h"
#include "unwind/io/status_macros.h"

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

}  // namespace truestack
