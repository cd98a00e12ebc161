// `truestack report`: where a recording's weight is, and how much of that can be trusted.
#pragma once

#include "unwind/report/profile.h"

namespace truestack {

struct ProfileOutputs {
  bool json = false;
  bool prints_header = false;
  uint64_t limit = 15;  // Of the functions in each table of the text.
  std::optional<std::string> html;
  std::string subject;  // The heading of that page.
};

absl::Status RunReport(const ProfileOptions& options, const ProfileOutputs& outputs, std::FILE* out,
                       const Warn& warn);

}  // namespace truestack
