// The modules of a recording, each kept once however many processes map it.
#pragma once

#include <map>

#include "unwind/process/file_finder.h"

namespace truestack {

class ModuleStore {
 public:
  ModuleStore(const perf::Header& header, FileSearch search, Warn warn)
      : finder_(header, std::move(search), std::move(warn)) {}
  ModuleStore(const ModuleStore&) = delete;
  ModuleStore& operator=(const ModuleStore&) = delete;

  // `time` is that of the record.
  const Module& Get(const perf::Mmap& mmap, uint64_t time = 0);

  const std::map<ModuleIdentity, Module>& all() const { return modules_; }
  size_t bytes_of_paths() const { return bytes_of_paths_; }
  const FileFinder& finder() const { return finder_; }
  FileWarnings& warnings() { return finder_.warnings(); }

 private:
  FileFinder finder_;
  std::map<ModuleIdentity, Module> modules_;
  size_t bytes_of_paths_ = 0;
};

}  // namespace truestack
