#include "unwind/output/text_output.h"

#include <cerrno>

#include "unwind/elf/regular_file.h"

namespace truestack {

absl::Status TextOutput::Flush() {
  const bool written =
      std::fwrite(text_.data(), 1, text_.size(), file_) == text_.size() && std::fflush(file_) == 0;
  text_.clear();
  if (written) return absl::OkStatus();
  return errno == EPIPE ? absl::CancelledError("closed pipe") : FileError("standard output", errno);
}

}  // namespace truestack
