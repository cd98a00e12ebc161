// Reads a text file however it was saved, or copied from a serial console.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace truestack {

// In UTF-8, with no byte-order mark. The file is that, or UTF-16 with its mark.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// A line ends with LF, CRLF, CR or the text, and comes with no white space around it. Blank lines
// come too, so that lines can be counted.
void ForEachLine(std::string_view text, absl::FunctionRef<void(std::string_view)> visit);

// Removes the first word of `line`, and the white space after it.
std::string_view TakeWord(std::string_view& line);

// With single spaces between words and none around them. Blank lines stay.
absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path);

}  // namespace truestack
