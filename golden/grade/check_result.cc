#include "golden/grade/check_result.h"

#include <algorithm>
#include <array>

#include "golden/grade/entrant.h"

namespace truestack {

bool CheckResult::engine_failed() const {
  return std::ranges::any_of(unwinders, [](const UnwinderResult& unwinder) {
    return unwinder.name == kEngineName && unwinder.score.samples.failed();
  });
}

std::string_view NameOf(UnwinderStatus status) {
  constexpr std::array kNames = {"graded", "not-installed", "crashed", "hung"};
  return kNames[static_cast<size_t>(status)];
}

}  // namespace truestack
