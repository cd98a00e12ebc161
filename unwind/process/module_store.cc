#include "unwind/process/module_store.h"

namespace truestack {

const Module& ModuleStore::Get(const perf::Mmap& mmap) {
  ModuleIdentity identity = {
      .path = std::string(mmap.path.starts_with(kKernelPath) ? kKernelPath : mmap.path),
      .build_id = std::string(mmap.build_id),
      .in_kernel = mmap.kernel};
  if (mmap.path == kVdsoPath) identity.word_size = mmap.start <= UINT32_MAX ? 4 : 8;
  const auto [entry, is_new] = modules_.try_emplace(identity, identity, finder_);
  if (is_new) bytes_of_paths_ += identity.path.size();
  return entry->second;
}

}  // namespace truestack
