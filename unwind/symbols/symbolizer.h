// Says what is at a code address: its function, inlined calls and source line.
#pragma once

#include <map>
#include <mutex>

#include "unwind/symbols/kernel_symbols.h"
#include "unwind/symbols/range_index.h"
#include "unwind/symbols/source_lines.h"

namespace truestack {

// An instruction, in the terms that decide its name, so that it can key a cache.
struct CodeLocation {
  enum Kind : uint8_t {
    kFile,
    kWholeFunction,  // In a file, at no known instruction, so with no line or inlined calls.
    kKernel,
    kGenerated,
    kNowhere,
  };

  const Module* module = nullptr;
  uint64_t position = 0;  // An offset in a file, and otherwise a virtual address.
  // For kGenerated, the processes whose perf-PID.map may name it.
  int32_t pid = 0;
  int32_t mapped_by = 0;
  Kind kind = kNowhere;
  // For kGenerated, what the process's jitdump had there when it was sampled. `module` is that
  // dump.
  const JitFunction* jit_function = nullptr;

  bool operator==(const CodeLocation&) const = default;
};

struct Symbolized {
  std::string symbol;   // Demangled. Empty if unknown.
  uint64_t offset = 0;  // From the symbol's start.
  std::string module;   // Empty if unknown.
  bool unverified = false;
  SourcePlace place;
};

std::string JitMapPath(int32_t pid);

struct SymbolOptions {
  KernelFiles kernel;
  SourceLines::Wanted wanted;
};

// Slow next to unwinding, so callers keep its answers. Threads may share one.
class Symbolizer {
 public:
  // `header`, `search` and `tasks` outlive it.
  Symbolizer(const SymbolOptions& options, const perf::Header& header, const FileSearch& search,
             const TaskTable& tasks, Warn warn);
  ~Symbolizer();

  Symbolized Describe(const CodeLocation& location);
  // The symbol, if it alone decides every name that Describe() would give, or null if that would
  // give none. This is far quicker.
  std::optional<const FunctionSymbol*> SoleFunctionAt(const CodeLocation& location);

 private:
  // What a module's file has besides its symbols. Each part is read when first needed.
  struct Extras {
    LoadedOnce<std::vector<Section>> sections_of_stubs;
    LoadedOnce<RangeIndex<std::string>> stubs;
    LoadedOnce<std::unique_ptr<SourceLines>> source;
  };

  const Extras& ExtrasOf(const Module& module);
  const RangeIndex<std::string>::Range* StubAt(const Module& module, uint64_t address);
  // Null if there is nothing that is wanted at the address.
  SourceLines* SourceAt(const Module& module, uint64_t address);
  void DescribeLinked(const Module& module, uint64_t address, Symbolized& result);
  void DescribeKernel(const CodeLocation& location, Symbolized& result);
  void DescribeGenerated(const CodeLocation& location, Symbolized& result);
  const JitMap* JitMapAt(const std::string& path);

  SourceLines::Wanted wanted_;
  const perf::Header& header_;
  const FileSearch& search_;
  Warn warn_;
  std::mutex kernel_mutex_;
  KernelSymbols kernel_;
  std::mutex extras_mutex_;
  std::map<const Module*, Extras> extras_;
  // The lock on libelf guards this.
  std::map<std::string, std::unique_ptr<JitMap>> jit_maps_;  // Null where there is none.
};

}  // namespace truestack
