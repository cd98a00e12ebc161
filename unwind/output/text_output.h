// Builds a command's text quickly, and writes it in large blocks.
#pragma once

#include <charconv>
#include <cstdio>
#include <string>

#include "absl/status/status.h"

namespace truestack {

// Fills it on the left to `width`. fmt is as quick only with FMT_COMPILE, which is slow to build.
template <int kBase = 10, typename Number>
void AppendNumber(std::string& text, Number number, size_t width = 0, char fill = ' ') {
  char digits[20];
  const size_t size = std::to_chars(digits, std::end(digits), number, kBase).ptr - digits;
  if (size < width) text.append(width - size, fill);
  text.append(digits, size);
}

// A failed write is a status that names the cause; a closed pipe is kCancelled.
class TextOutput {
 public:
  explicit TextOutput(std::FILE* file) : file_(file) {}

  std::string& text() { return text_; }

  absl::Status FlushIfFull() { return text_.size() < kBlockSize ? absl::OkStatus() : Flush(); }
  absl::Status Flush();
  // Adds to the text, and flushes if it is full. A large block is not copied.
  absl::Status Write(std::string_view more);

 private:
  static constexpr size_t kBlockSize = 64 << 10;

  absl::Status Send(std::string_view block);

  std::FILE* file_;
  std::string text_;
};

// Whoever closed the pipe has read all they want, which is no failure.
inline absl::Status IgnoreClosedPipe(const absl::Status& status) {
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

}  // namespace truestack
