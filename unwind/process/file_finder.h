// Chooses, among the places where a module's files may be, those that match the recording.
#pragma once

#include "unwind/perf_data/read/reader.h"
#include "unwind/process/file_search.h"
#include "unwind/process/file_warnings.h"
#include "unwind/process/module.h"

namespace truestack {

class FileFinder final : public ModuleFinder {
 public:
  // `header` outlives the finder, and may gain build IDs as records come.
  FileFinder(const perf::Header& header, FileSearch search, Warn warn)
      : header_(header), search_(std::move(search)), warnings_(std::move(warn), search_.verbose) {}

  FoundFile FindFile(const Module& module) override;
  std::unique_ptr<ElfFile> FindDebugFile(const Module& module) override;
  std::unique_ptr<ElfFile> FindSharedDebugFile(const ElfFile& dwarf_file) override;

  FileWarnings& warnings() { return warnings_; }
  // These are empty if the recording has none.
  std::string_view ListedBuildId(std::string_view path) const;
  std::string_view RecordedBuildId(const Module& module) const;
  std::string_view RecordedDigest(const Module& module) const;
  // Whether it has either.
  bool CanVerify(const Module& module) const;
  // Takes the first of `paths` that can be the module's file, and warns of nothing.
  FoundFile Choose(const Module& module, const Paths& paths) const;

 private:
  bool IsCompatVdso(const Module& module) const;
  bool IsOfRecordedArchitecture(const Module& module, const ElfFile& file) const;
  std::optional<std::string> SignOfOtherBuild(const Module& module, const ElfFile& file) const;
  std::unique_ptr<ElfFile> VdsoOfThisMachine(const Module& module) const;
  std::unique_ptr<ElfFile> OpenDebugFile(const std::string& path);
  void WarnOfFailure(const Module& module, const FoundFile& found, const Paths& tried);

  const perf::Header& header_;
  FileSearch search_;
  FileWarnings warnings_;
};

}  // namespace truestack
