#include "unwind/io/text_lines.h"

#include "absl/strings/str_cat.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/text_file.h"

namespace truestack {

absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  constexpr size_t kMaxLines = 1 << 22;
  std::vector<std::string> lines;
  ForEachLine(text, [&](std::string_view rest) {
    if (lines.size() > kMaxLines) return;
    std::string& line = lines.emplace_back(TakeWord(rest));
    while (!rest.empty()) (line += ' ') += TakeWord(rest);
  });
  if (lines.size() > kMaxLines)
    return absl::InvalidArgumentError(absl::StrCat(path, ": more than ", kMaxLines, " lines"));
  return lines;
}

}  // namespace truestack
