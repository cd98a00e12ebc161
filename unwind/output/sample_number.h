// Samples are numbered from 0, in the order that `script` prints them.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace truestack {

inline absl::StatusOr<uint64_t> ParseSampleNumber(const std::string& text) {
  if (uint64_t number = 0; absl::SimpleAtoi(text, &number)) return number;
  return absl::InvalidArgumentError("--sample " + text + ": expected a number from 0");
}

inline absl::Status NoSuchSample(uint64_t number, uint64_t samples) {
  return absl::OutOfRangeError(absl::StrCat(
      "--sample ", number, ": ",
      samples == 0 ? "the recording has no samples"
                   : absl::StrCat("the samples are numbered from 0 to ", samples - 1)));
}

}  // namespace truestack
