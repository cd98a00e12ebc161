// Turns C++ and Rust symbols into the names that their source uses. The adapter over libiberty.
#pragma once

#include <string>
#include <string_view>

namespace truestack {

// Leaves out parameters and Rust's hashes, as perf does. Any other symbol comes back as it is.
std::string Demangle(std::string_view symbol);

}  // namespace truestack
