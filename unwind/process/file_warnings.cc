#include "unwind/process/file_warnings.h"

#include <fmt/format.h>

namespace truestack {

void FileWarnings::Add(Kind kind, Lines lines) {
  if (!held_) return Tell(kind, lines);
  held_->emplace(kind, std::move(lines));
}

void FileWarnings::Release() {
  if (!held_) return;
  for (const auto& [kind, lines] : *held_) Tell(kind, lines);
  held_.reset();
}

void FileWarnings::Tell(Kind kind, const Lines& lines) {
  // A system-wide recording from another machine lacks hundreds of files.
  constexpr int kMostOfAKind = 5;
  const int count = ++counts_[kind];
  if (tells_all_ || count <= kMostOfAKind) {
    for (const std::string& line : lines) warn_(line);
  } else if (count == kMostOfAKind + 1 && kind != kRefusedDebugFile) {
    warn_(fmt::format("more binaries are {}; `truestack info` lists them all",
                      kind == kMissingBinary ? "missing" : "refused"));
  }
}

}  // namespace truestack
