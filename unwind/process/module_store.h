// Keeps each module of a recording once, however many processes map it, and chooses among the
// places where its files may be those that match the recording.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>

#include "unwind/arch/architecture.h"
#include "unwind/perf_data/read/reader.h"
#include "unwind/process/debuginfod.h"
#include "unwind/process/file_search.h"
#include "unwind/process/module.h"
#include "unwind/process/zip_archive.h"

namespace truestack {

// The architecture with that word size whose programs can share a kernel with those of `arch`, or
// else `arch` itself.
const Architecture* WithWordSize(const Architecture* arch, int word_size);

// Tells of files that are missing or refused, but only of the first few of each kind.
class FileWarnings {
 public:
  enum Kind { kMissingBinary, kRefusedBinary, kRefusedDebugFile };
  using Lines = std::vector<std::string>;

  FileWarnings(Warn warn, bool tells_all) : warn_(std::move(warn)), tells_all_(tells_all) {}

  void Add(Kind kind, Lines lines);

  // Threads come upon files in any order. What is held is told sorted, once it is released.
  void Hold() { held_.emplace(); }
  void Release();

 private:
  void Tell(Kind kind, const Lines& lines);

  Warn warn_;
  bool tells_all_;
  std::array<int, 3> counts_ = {};
  std::optional<std::set<std::pair<Kind, Lines>>> held_;
};

class FileFinder final : public ModuleFinder {
 public:
  // `header` outlives the finder, and may gain build IDs as records come.
  FileFinder(const perf::Header& header, FileSearch search, Warn warn)
      : header_(header), search_(std::move(search)), warnings_(std::move(warn), search_.verbose) {}

  FoundFile FindFile(const Module& module) override;
  std::unique_ptr<ElfFile> FindDebugFile(const Module& module) override;
  std::unique_ptr<ElfFile> FindSharedDebugFile(const ElfFile& dwarf_file) override;
  std::unique_ptr<JitDump> FindJitDump(const Module& module) override;

  const perf::Header& header() const { return header_; }
  FileWarnings& warnings() { return warnings_; }
  void NoteKernel(std::string_view build_id) { kernel_build_id_ = build_id; }
  // The member of the archive at that recorded path which holds the offset, or null.
  const ArchiveMember* MemberAt(const std::string& archive, uint64_t offset);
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
  FoundFile VdsoOfThisMachine(const Module& module) const;
  Paths FromServers(const std::string& kind, std::string_view build_id);
  std::unique_ptr<ElfFile> OpenDebugFile(const std::string& path);
  void WarnOfFailure(const Module& module, const FoundFile& found, const Paths& tried);

  const perf::Header& header_;
  FileSearch search_;
  FileWarnings warnings_;
  std::string kernel_build_id_;  // Empty unless its MMAP record has it.
  std::map<std::string, std::vector<ArchiveMember>> archives_;
  Debuginfod servers_;
};

class ModuleStore {
 public:
  ModuleStore(const perf::Header& header, FileSearch search, Warn warn)
      : finder_(header, std::move(search), std::move(warn)) {}
  ModuleStore(const ModuleStore&) = delete;
  ModuleStore& operator=(const ModuleStore&) = delete;

  // `time` is that of the record.
  const Module& Get(const perf::Mmap& mmap, uint64_t time = 0);
  // The same mapping, in terms of the archive's member if it is of one. `path` holds its new path.
  perf::Mmap InsideArchive(perf::Mmap mmap, std::string& path);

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
