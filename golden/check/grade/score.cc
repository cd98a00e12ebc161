#include "golden/check/grade/score.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace truestack {

bool UnwinderResult::fails_check() const { return name == kEngineName && score.samples.failed(); }

void UnwinderResult::Add(const UnwinderResult& other) {
  score.Add(other.score);
  for (const auto& [path, tally] : other.modules) modules[path].Add(tally);
  for (const auto& [program, tally] : other.programs) programs[program].Add(tally);
  unanswered += other.unanswered;
  if (status != UnwinderStatus::kGraded) return;
  status = other.status;
  message = other.message;
}

void CheckResult::TakeFirstScore() {
  auto first = std::ranges::find_if(unwinders, &UnwinderResult::has_score);
  if (first == unwinders.end()) first = unwinders.begin();
  score = first->score;
  modules = first->modules;
}

std::vector<const CheckResult*> CheckResult::Architectures() const {
  std::vector<const CheckResult*> all = {this};
  for (const CheckResult& other : other_architectures) all.push_back(&other);
  return all;
}

bool CheckResult::engine_failed() const {
  return std::ranges::any_of(unwinders, &UnwinderResult::fails_check);
}

std::string_view NameOf(UnwinderStatus status) {
  constexpr std::array kNames = {"graded", "not-installed", "crashed", "hung"};
  return kNames[static_cast<size_t>(status)];
}

std::string Percent(uint64_t part, uint64_t whole, int decimals) {
  if (whole == 0) return "-";
  long double scale = 1;
  for (int i = 0; i < decimals; ++i) scale *= 10;
  return fmt::format("{:.{}f}%", std::floor(100 * scale * part / whole) / scale, decimals);
}

}  // namespace truestack
