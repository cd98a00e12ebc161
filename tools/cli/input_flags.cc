#include "tools/cli/input_flags.h"

#include <unistd.h>

#include <filesystem>

#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack::cli {
namespace {

absl::Status ExpectDirectories(const char* flag, const Paths& paths) {
  for (const std::string& path : paths) {
    std::error_code error;
    if (!std::filesystem::is_directory(path, error))
      return absl::NotFoundError(flag + (' ' + path) + ": no such directory");
  }
  return absl::OkStatus();
}

}  // namespace

Flag InputFlag(std::string& input) {
  return {"-i,--input", "FILE", "The recording or reproducer, or - for stdin (default: perf.data)",
          &input};
}

std::vector<Flag> SearchFlags::After(std::vector<Flag> flags) {
  flags.insert(
      flags.end(),
      {{"--symfs", "DIR", "Look for binaries under this root; may be repeated", &search_.symfs},
       {"--buildid-dir", "DIR", "perf's build-ID cache (default: ~/.debug, or SYMFS/.debug)",
        &search_.build_id_caches},
       {"-v,--verbose", "", "List the paths tried for each missing file", &search_.verbose}});
  return flags;
}

absl::StatusOr<FileSearch> SearchFlags::Search() const {
  RETURN_IF_ERROR(ExpectDirectories("--symfs", search_.symfs));
  RETURN_IF_ERROR(ExpectDirectories("--buildid-dir", search_.build_id_caches));
  FileSearch search = search_;
  if (search.build_id_caches.empty()) search.build_id_caches = DefaultBuildIdCaches(search.symfs);
  return search;
}

absl::Status SearchFlags::Open(std::string& input, FileSearch& search, KernelFiles* kernel) {
  ASSIGN_OR_RETURN(search, Search());
  ASSIGN_OR_RETURN(unpacked_, UnpackIfReproducer(input, search, kernel, PrintWarning));
  return absl::OkStatus();
}

std::vector<Flag> EngineFlags::After(std::vector<Flag> flags) {
  flags = SearchFlags::After(std::move(flags));
  flags.push_back({"--methods", "LIST", "Use only these of " + MethodSet::Names(), &methods_});
  return flags;
}

absl::StatusOr<MethodSet> EngineFlags::Methods() const {
  return methods_ ? MethodSet::Parse(*methods_) : MethodSet::All();
}

std::vector<Flag> FilterFlags::After(std::vector<Flag> flags) {
  flags.insert(flags.end(),
               {{"--pid", "LIST", "Only these processes", &lists_.pids},
                {"--tid", "LIST", "Only these threads", &lists_.tids},
                {"-c,--comm,--comms", "LIST", "Only threads with these names", &lists_.comms},
                {"-e,--event", "LIST", "Only these events", &lists_.events},
                {"--time", "RANGES",
                 "Only these times: START,STOP in seconds, or as 10%/2 or 0%-10%", &lists_.times}});
  return flags;
}

std::vector<Flag> KernelFlags::After(std::vector<Flag> flags) {
  flags.insert(
      flags.end(),
      {{"--kallsyms", "FILE", "A copy of the recorded machine's /proc/kallsyms", &files_.kallsyms},
       {"-k,--vmlinux", "FILE", "The recorded kernel's ELF file", &files_.vmlinux}});
  return flags;
}

absl::StatusOr<KernelFiles> KernelFlags::Files() const {
  for (const std::string& path : {files_.kallsyms, files_.vmlinux}) {
    if (path.empty()) continue;
    RETURN_IF_ERROR(OpenRegularFile(path).status());
  }
  return files_;
}

absl::Status ReadingFlags::Fill(ReadingOptions& options) {
  ASSIGN_OR_RETURN(options.filter, filter_.Filter());
  ASSIGN_OR_RETURN(options.methods, engine_.Methods());
  ASSIGN_OR_RETURN(options.kernel, kernel_.Files());
  options.progress = stderr;
  return engine_.Open(options.input, options.search, &options.kernel);
}

}  // namespace truestack::cli
