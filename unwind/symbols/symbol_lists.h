// The two text files that name code with no ELF file behind it: kallsyms and perf-PID.map.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "unwind/symbols/frame_name.h"
#include "unwind/symbols/range_index.h"

namespace truestack {

// Lines of "ADDRESS TYPE NAME [MODULE]". System.map has the same form. It is for one thread at a
// time.
class Kallsyms {
 public:
  explicit Kallsyms(std::string text);
  Kallsyms(const Kallsyms&) = delete;
  Kallsyms& operator=(const Kallsyms&) = delete;

  // A reader without privilege is shown zeros, which leaves it so.
  bool empty() const { return empty_; }
  std::optional<uint64_t> AddressOf(const std::string& symbol) const;
  std::optional<FrameName> Find(uint64_t address) const;

 private:
  using Functions = RangeIndex<std::string_view>;
  // Most of a list is sorted, and is never sampled. Those parts are parsed when first needed.
  struct Part {
    uint64_t start;
    std::string_view text;
    mutable std::optional<Functions> functions;

    const Functions& Parsed() const;
  };

  std::string text_;
  std::vector<Part> sorted_parts_;
  Functions others_;
  bool empty_ = true;
};

// Lines of "START SIZE NAME", in hex. A JIT reuses memory, so a line replaces what it overlaps.
class JitMap {
 public:
  explicit JitMap(std::string text);
  JitMap(const JitMap&) = delete;
  JitMap& operator=(const JitMap&) = delete;

  std::optional<FrameName> Find(uint64_t address) const;

 private:
  struct Piece {
    uint64_t start;
    uint64_t entry;  // The start of its function, which a later one may cover.
    std::string_view name;
  };

  void Add(uint64_t start, uint64_t end, std::string_view name);

  std::string text_;
  std::map<uint64_t, Piece> by_end_;
};

}  // namespace truestack
