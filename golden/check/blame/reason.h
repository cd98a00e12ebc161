// Why an unwinder missed a frame, and whose fault that is.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace truestack {

enum class BlameCause : uint8_t { kCapture, kTable, kUnwinder };

inline constexpr std::array kCauses = {BlameCause::kCapture, BlameCause::kTable,
                                       BlameCause::kUnwinder};

enum class Reason : uint8_t {
  kStackBytes,
  kRegister,
  // The files are the rest of an unwinder's input, so these two count against the capture.
  kMissingFile,
  kWrongFile,
  kNoTable,
  kWrongTable,
  kUnwinder,
};

inline constexpr std::array<std::string_view, 7> kReasonNames = {
    "stack-bytes", "register", "missing-file", "wrong-file", "no-table", "wrong-table", "unwinder"};

constexpr BlameCause CauseOf(Reason reason) {
  if (reason == Reason::kUnwinder) return BlameCause::kUnwinder;
  return reason >= Reason::kNoTable ? BlameCause::kTable : BlameCause::kCapture;
}

constexpr std::string_view NameOf(Reason reason) {
  return kReasonNames[static_cast<size_t>(reason)];
}

constexpr std::string_view NameOf(BlameCause cause) {
  return std::array{"capture", "table", "unwinder"}[static_cast<size_t>(cause)];
}

constexpr std::optional<Reason> ReasonNamed(std::string_view name) {
  for (size_t i = 0; i < kReasonNames.size(); ++i) {
    if (kReasonNames[i] == name) return static_cast<Reason>(i);
  }
  return std::nullopt;
}

}  // namespace truestack
