// The release's number. The Debian package asks the program for it.
#pragma once

#include <string_view>

namespace truestack::cli {

inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace truestack::cli
