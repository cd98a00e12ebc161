// The modules of a recording, and the search for their files on this machine.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "unwind/perf_data/reader.h"
#include "unwind/process/module.h"

namespace truestack {

struct FileSearch {
  // Directories that stand for the recorded machine's root. With none, this machine's root does.
  std::vector<std::string> symfs;
};

class ModuleStore {
 public:
  ModuleStore(FileSearch search, Warn warn) : search_(std::move(search)), warn_(std::move(warn)) {}
  ModuleStore(const ModuleStore&) = delete;
  ModuleStore& operator=(const ModuleStore&) = delete;

  const Module& Get(std::string_view path, std::string_view build_id);

 private:
  std::unique_ptr<ElfFile> Find(const Module& module) const;

  FileSearch search_;
  Warn warn_;
  std::map<std::pair<std::string, std::string>, Module> modules_;
};

}  // namespace truestack
