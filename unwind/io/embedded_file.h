// A file that embed.bzl put inside the program.
#pragma once

#include <string_view>
#include <vector>

namespace truestack {

struct EmbeddedFile {
  std::string_view name;
  std::string_view contents;
};

}  // namespace truestack
