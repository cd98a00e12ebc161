// How baselines know a function.
#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace truestack {

// The module of the command's own functions. Those of a program that it runs go by the file's name.
inline constexpr std::string_view kProgram = "[program]";
inline constexpr std::string_view kUnnamed = "[unnamed]";

// A function's identity across builds and checkouts: no directory, version, address or clone
// suffix. Both parts are printable. `module` is one word, and `function` is words with single
// spaces.
struct FunctionKey {
  std::string module;
  std::string function;

  auto operator<=>(const FunctionKey&) const = default;
};

// `name` is demangled.
FunctionKey KeyOfFunction(std::string_view module_path, std::string_view name);

// The functions of a library with no ".so" in its name count as the program's. This stands beside
// them, with no samples, so that a baseline can tell when that library did not run.
FunctionKey KeyOfPlugin(std::string_view path);

}  // namespace truestack
