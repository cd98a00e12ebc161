#include "tools/cli/command.h"

#include <cerrno>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "unwind/io/regular_file.h"
#include "unwind/output/escape.h"

namespace truestack::cli {

std::vector<std::string> Flag::Names() const { return absl::StrSplit(names, ','); }

void PrintMessage(std::string_view text) {
  std::string line = "truestack: ";
  for (const char letter : text) {
    line += absl::ascii_iscntrl(letter) ? absl::CEscape({&letter, 1}) : std::string(1, letter);
  }
  std::fprintf(stderr, "%s\n", Printable(line).c_str());
}

void PrintWarning(const std::string& text) { PrintMessage("warning: " + text); }

absl::Status Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return absl::OkStatus();
  return FileError("standard output", errno);
}

}  // namespace truestack::cli
