// `truestack info`: takes stock of a recording's samples, tasks and binaries, and prints it.
#pragma once

#include <cstdio>
#include <map>

#include "unwind/symbols/kernel_symbols.h"

namespace truestack {

struct InventoryOptions {
  std::string input = "perf.data";
  FileSearch search;
  KernelFiles kernel;
  std::FILE* progress = nullptr;  // Used only if it is a terminal.
};

struct Inventory {
  struct Binary {
    std::string path;
    std::string build_id;  // In hex. Empty if the recording has none.
    uint64_t samples = 0;  // Those taken in it, not those that pass through it.
    FoundFile::Status status = FoundFile::kMissing;
    std::string file;
    std::string debug_file;
    std::string refusal;
  };

  perf::Header header;
  std::string arch;  // By our name for it, where we have one. Empty if nothing tells.
  bool is_cut = false;
  uint64_t samples = 0;
  uint64_t lost_samples = 0;
  uint64_t nanoseconds = 0;  // From the first sample to the last.
  uint64_t processes = 0;    // Those that were sampled.
  uint64_t threads = 0;
  std::vector<uint64_t> samples_by_event;
  std::map<std::string_view, uint64_t> user_samples_by_arch;
  std::vector<Binary> binaries;  // The most sampled first.
  uint64_t kernel_samples = 0;
  std::string kernel_symbols;  // The file that names the kernel's frames, if any.
};

absl::StatusOr<Inventory> TakeInventory(const InventoryOptions& options, const Warn& warn);

enum class InfoFormat { kText, kJson };

absl::Status RunInfo(const InventoryOptions& options, InfoFormat format, std::FILE* out,
                     const Warn& warn);

}  // namespace truestack
