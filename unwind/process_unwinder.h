// The public face of the engine: registers and stack bytes in, frames out. See docs/library.md.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace truestack {

// Unwinds the threads of one process, of any architecture. One thread may use it at a time.
class ProcessUnwinder {
 public:
  struct Options {
    std::string arch;  // Such as "aarch64", or what `uname -m` prints.
    // Directories that stand for the process's root. With none, this machine's root does.
    std::vector<std::string> symfs;
    // Told of each file that is missing, or is not the one that was mapped. It may be null.
    std::function<void(const std::string&)> warn;
  };

  // Executable memory, as a line of /proc/PID/maps gives it.
  struct Mapping {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t file_offset = 0;
    std::string path;
    std::string build_id;  // In hexadecimal. If given, a file with another one is refused.
  };

  struct Register {
    std::string_view name;  // As `perf record --user-regs` spells it, or "pc", "sp", "fp" or "lr".
    uint64_t value = 0;
  };

  // Its views last as long as the unwinder.
  struct Frame {
    // None for an inferred frame, of which only the function is known.
    std::optional<uint64_t> address;
    std::string_view module;  // Empty outside all mappings.
    uint64_t file_offset = 0;
    std::string_view method;
    bool is_return_address = false;
    bool after_gap = false;            // Frames may be missing between the one before and this one.
    const void* module_key = nullptr;  // For SymbolOf().
  };

  struct Stack {
    std::vector<Frame> frames;  // Innermost first.
    bool complete = false;
    std::string_view stop;
  };

  static absl::StatusOr<ProcessUnwinder> Create(Options options);
  ProcessUnwinder(ProcessUnwinder&& other) noexcept;
  ProcessUnwinder& operator=(ProcessUnwinder&& other) noexcept;
  ~ProcessUnwinder();

  // Replaces whatever it overlaps. The file is opened when a stack first reaches it.
  absl::Status Map(const Mapping& mapping);
  void Unmap(uint64_t start, uint64_t end);

  // `registers` holds at least PC and SP, and `stack` is the memory from SP upward. A walk that
  // stops early is no error.
  absl::StatusOr<Stack> Unwind(const std::vector<Register>& registers,
                               std::span<const uint8_t> stack);

  // The demangled name of a frame's function, or "". The frame's unwinder must still exist.
  static std::string SymbolOf(const Frame& frame);

 private:
  struct State;

  explicit ProcessUnwinder(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace truestack
