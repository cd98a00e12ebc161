#include "unwind/output/text_output.h"

#include <cerrno>

#include "unwind/io/regular_file.h"

namespace truestack {

absl::Status TextOutput::Flush() {
  absl::Status status = Send(text_);
  text_.clear();
  return status;
}

absl::Status TextOutput::Write(std::string_view more) {
  if (text_.empty() && more.size() >= kBlockSize) return Send(more);
  text_ += more;
  return FlushIfFull();
}

absl::Status TextOutput::Send(std::string_view block) {
  const bool written =
      std::fwrite(block.data(), 1, block.size(), file_) == block.size() && std::fflush(file_) == 0;
  if (written) return absl::OkStatus();
  return errno == EPIPE ? absl::CancelledError("closed pipe") : FileError("standard output", errno);
}

}  // namespace truestack
