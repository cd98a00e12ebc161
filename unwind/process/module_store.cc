#include "unwind/process/module_store.h"

#include <sys/sysmacros.h>

namespace truestack {

const Module& ModuleStore::Get(const perf::Mmap& mmap, uint64_t time) {
  ModuleIdentity identity = {
      .path = std::string(mmap.path.starts_with(kKernelPath) ? kKernelPath : mmap.path),
      .build_id = std::string(mmap.build_id),
      .in_kernel = mmap.kernel};
  if (mmap.path == kVdsoPath) identity.word_size = mmap.start <= UINT32_MAX ? 4 : 8;
  if (mmap.inode != 0 && mmap.path.starts_with('/') && finder_.ListedBuildId(mmap.path).empty()) {
    identity.device = makedev(mmap.device_major, mmap.device_minor);
    identity.inode = mmap.inode;
    // perf lists the mappings of running processes first, and without generations.
    if (const auto known = modules_.find(identity); known != modules_.end()) return known->second;
    identity.generation = mmap.generation;
  }
  // A record with neither was made up by a tool, as a reproducer's are for its excerpts.
  const bool is_real = mmap.executable && !mmap.kernel && (mmap.inode != 0 || time != 0);
  const auto [entry, is_new] = modules_.try_emplace(
      identity, identity, finder_, is_real ? FileRange{mmap.file_offset, mmap.size} : FileRange());
  if (is_new) bytes_of_paths_ += identity.path.size();
  return entry->second;
}

}  // namespace truestack
