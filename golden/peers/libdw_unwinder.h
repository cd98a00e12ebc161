// elfutils' unwinder, given a sample's registers and stack bytes. The adapter over libdwfl.
#pragma once

#include <set>
#include <vector>

#include "unwind/perf_data/records.h"
#include "unwind/process/address_space.h"

struct Dwfl;

namespace truestack {

// For one process that unloads nothing. Its session, and so libdw's caches, last across samples.
class LibdwUnwinder {
 public:
  explicit LibdwUnwinder(const Architecture& arch);
  LibdwUnwinder(const LibdwUnwinder&) = delete;
  LibdwUnwinder& operator=(const LibdwUnwinder&) = delete;
  ~LibdwUnwinder();

  // Does nothing for a mapping without a file.
  void Map(const Mapping& mapping);

  // The sampled PC, then return addresses. libdw cannot tell whether it reached the end.
  void Unwind(const perf::Sample& sample, std::vector<uint64_t>& addresses);

 private:
  struct Walk;

  const Architecture& arch_;
  Dwfl* session_;
  std::set<const Module*> reported_;
  bool attached_ = false;
  Walk* walk_ = nullptr;  // For libdw's callbacks, during Unwind().
};

}  // namespace truestack
