#include "unwind/output/progress_line.h"

#include <fmt/format.h>
#include <unistd.h>

namespace truestack {
namespace {

constexpr std::chrono::milliseconds kInterval(500);
constexpr char kClearLine[] = "\r\033[K";

}  // namespace

ProgressLine::ProgressLine(std::FILE* terminal)
    : terminal_(terminal != nullptr && isatty(fileno(terminal)) ? terminal : nullptr),
      next_(std::chrono::steady_clock::now() + kInterval) {}

void ProgressLine::Draw(const perf::Progress& progress) {
  std::string line =
      fmt::format("{}truestack: read {} MB", kClearLine, progress.consumed / 1'000'000);
  if (progress.total.value_or(0) != 0)
    line += fmt::format(" ({}%)", progress.consumed * 100 / *progress.total);
  const std::lock_guard lock(mutex_);
  std::fputs(line.c_str(), terminal_);
  std::fflush(terminal_);
  is_shown_ = true;
  next_ = std::chrono::steady_clock::now() + kInterval;
}

void ProgressLine::Erase() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_shown_, false)) std::fputs(kClearLine, terminal_);
}

Warn ProgressLine::Around(Warn warn) {
  return [this, warn = std::move(warn)](const std::string& text) {
    const std::lock_guard lock(mutex_);
    Erase();
    warn(text);
  };
}

}  // namespace truestack
