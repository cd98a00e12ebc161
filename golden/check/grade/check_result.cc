#include "golden/check/grade/check_result.h"

#include <algorithm>
#include <array>

#include "golden/check/grade/entrant.h"

namespace truestack {

bool UnwinderResult::fails_check() const { return name == kEngineName && score.samples.failed(); }

void UnwinderResult::Add(const UnwinderResult& other) {
  score.Add(other.score);
  for (const auto& [path, tally] : other.modules) modules[path].Add(tally);
  unanswered += other.unanswered;
  if (status != UnwinderStatus::kGraded) return;
  status = other.status;
  message = other.message;
}

bool CheckResult::engine_failed() const {
  return std::ranges::any_of(unwinders, &UnwinderResult::fails_check);
}

std::string_view NameOf(UnwinderStatus status) {
  constexpr std::array kNames = {"graded", "not-installed", "crashed", "hung"};
  return kNames[static_cast<size_t>(status)];
}

}  // namespace truestack
