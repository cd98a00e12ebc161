#include "bench/speed/timed_command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <fstream>

#include "bench/speed/inputs.h"
#include "unwind/io/child_process.h"
#include "unwind/io/regular_file.h"

namespace truestack::bench {

absl::StatusOr<double> TimedCommand::Run(const std::string& output) {
  // A child's peak would start from this process's, so GNU time, which is small, stands between.
  const std::string peak = ScratchPath("peak");
  const std::string errors = ScratchPath("errors");
  Words words = {"time", "--quiet", "--format=%M", "--output=" + peak};
  words.insert(words.end(), words_.begin(), words_.end());
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  constexpr int kReplace = O_WRONLY | O_CREAT | O_TRUNC;
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), kReplace, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors.c_str(), kReplace, 0600);

  const auto start = std::chrono::steady_clock::now();
  pid_t child = 0;
  const int error = posix_spawnp(&child, "time", &files, nullptr, ExecArray(words).data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return FileError("GNU time", error);
  int status = 0;
  waitpid(child, &status, 0);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (status != 0)
    return absl::AbortedError(words_.front() + " failed: " + ReadWholeFile(errors).value_or(""));

  double kib = 0;
  std::ifstream(peak) >> kib;
  peak_mib_ = std::max(peak_mib_, kib / 1024);
  return elapsed.count();
}

}  // namespace truestack::bench
