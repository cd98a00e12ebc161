// Makes names of any bytes safe for each output format.
#pragma once

#include <string>
#include <string_view>

namespace truestack {

// Writes \xNN for control characters, bytes that are not UTF-8, and any of `reserved`.
std::string Printable(std::string_view name, std::string_view reserved = "");

inline std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// With its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(std::string_view name);

}  // namespace truestack
