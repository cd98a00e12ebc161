#include "tools/demo/demo.h"

#include "tools/demo/demo_programs.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {

absl::StatusOr<std::vector<UnwinderResult>> RunDemo(
    const DemoOptions& demo, const std::function<void(size_t, size_t)>& progress,
    const Warn& warn) {
  if (demo.call_graph && *demo.call_graph != "dwarf" && *demo.call_graph != "fp")
    return absl::InvalidArgumentError("--call-graph " + *demo.call_graph +
                                      ": expected dwarf or fp");
  ASSIGN_OR_RETURN(const auto directory, TemporaryDirectory::Create());
  const size_t rows = Architectures().size() * (demo.call_graph ? 1 : 2);
  std::vector<UnwinderResult> results;
  size_t done = 0;
  for (const Architecture* arch : Architectures()) {
    // Each capture gets the builds that it is meant for.
    for (const auto& [call_graph, variant] :
         {std::pair("dwarf", "O2-nofp"), std::pair("fp", "O2-fp")}) {
      if (demo.call_graph.value_or(call_graph) != call_graph) continue;
      // The loader does the same for each program, so only the first is graded through it.
      RecorderOptions options = {.capture = {.call_graph = call_graph},
                                 .output = GuestOutput::kDiscard};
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

}  // namespace truestack
