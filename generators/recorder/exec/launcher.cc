// What a native process runs in place of a program that needs QEMU. It has that program's arguments
// and environment, and asks the recorder for the rest.
#include <array>
#include <cstdio>
#include <cstring>

#include "generators/recorder/exec/exec_link.h"

namespace truestack {
namespace {

// This program is a file in memory, which the recorder names after its socket.
std::string SocketName() {
  std::array<char, 128> link{};
  if (readlink("/proc/self/exe", link.data(), link.size() - 1) < 0) return "";
  const std::string name = link.data();  // Such as "/memfd:NAME (deleted)".
  const size_t start = name.find(':') + 1;
  return name.substr(start, name.find(' ') - start);
}

int Launch(char** arguments) {
  ExecRequest request = {.kind = ExecRequest::kFromLauncher};
  for (char** word = arguments; *word != nullptr; ++word) request.arguments.emplace_back(*word);
  for (char** word = environ; *word != nullptr; ++word) request.environment.emplace_back(*word);
  const std::string recorder = SocketName();
  std::optional<ExecPlan> plan = AskRecorder(recorder, request);
  if (plan) plan->CarryOut();
  // The caller is gone, so it cannot be told as exec would tell it. This is how a shell does.
  const int error = errno;
  std::fprintf(stderr, "truestack: cannot run %s: %s\n", arguments[0], std::strerror(error));
  if (plan && plan->is_followed) AskRecorder(recorder, {.kind = ExecRequest::kGaveUp});
  return error == ENOENT ? 127 : 126;
}

}  // namespace
}  // namespace truestack

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken invariant throws.
int main(int /*argc*/, char** argv) { return truestack::Launch(argv); }
