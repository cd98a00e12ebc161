#include "unwind/process/debuginfod.h"

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "unwind/io/child_process.h"
#include "unwind/process/file_search.h"

namespace truestack {

absl::StatusOr<std::string> Debuginfod::Fetch(const std::string& kind, std::string_view build_id) {
  const char* urls = std::getenv("DEBUGINFOD_URLS");
  if (urls == nullptr || absl::StripAsciiWhitespace(urls).empty() || build_id.empty() ||
      has_failed_)
    return "";
  // In the C locale, its errors can be told apart.
  const auto result =
      FindOnPath("debuginfod-find")
          ? RunCommand({"env", "LC_ALL=C", "debuginfod-find", kind, HexOf(build_id)})
          : absl::NotFoundError(
                "debuginfod-find is not on PATH; it comes with elfutils' debuginfod");
  if (result.ok() && result->exit_code == 0)
    return std::string(absl::StripTrailingAsciiWhitespace(result->output));
  if (result.ok() && result->errors.find("No such file or directory") != std::string::npos)
    return "";
  // A server that is down or slow would cost its whole time limit for each file.
  has_failed_ = true;
  return absl::UnavailableError(result.ok() ? absl::StripAsciiWhitespace(result->errors)
                                            : result.status().message());
}

}  // namespace truestack
