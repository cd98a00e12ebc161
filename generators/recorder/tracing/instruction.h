// What a recorder has learned of one guest instruction.
#pragma once

#include <atomic>
#include <cstdint>

#include "generators/truth/shadow_stack.h"

namespace truestack {

struct Instruction {
  // Found by comparing the registers before and after the first run, so it needs no decoder.
  enum class Effect : uint8_t { kUnknown, kNoCall, kCall };

  uint64_t address = 0;
  uint64_t next = 0;
  size_t code_hash = 0;
  uint32_t number = 0;  // In order of translation, so neighbours are near in a table.
  std::atomic<Effect> effect = Effect::kUnknown;
  // A function that does not return may call the one that follows it.
  std::atomic<bool> calls_next = false;
  std::atomic<bool> starts_handler = false;
  bool in_program = false;       // As opposed to its loader and libraries.
  bool reads_timestamp = false;  // In the loader.
  CallSite call_site;
  // The site at which it last ran, while the process has only one thread.
  uint64_t last_return_address = UINT64_MAX;
  std::atomic<uint64_t>* last_runs = nullptr;
};

}  // namespace truestack
