#include "unwind/process/module_store.h"

#include <fmt/format.h>
#include <sys/sysmacros.h>

#include <ctime>
#include <filesystem>

#include "unwind/elf/build_identity.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/features.h"
#include "unwind/process/changed_file.h"
#include "unwind/process/running_kernel.h"

namespace truestack {
namespace {

// Its path() is then that of the archive, whose inode and time the recording has.
absl::StatusOr<std::unique_ptr<ElfFile>> OpenFileOrMember(const std::string& path) {
  auto file = ElfFile::Open(path);
  const size_t mark = path.find(kInsideArchive);
  if (mark == std::string::npos || !absl::IsNotFound(file.status())) return file;
  ASSIGN_OR_RETURN(const auto archive, MappedFile::Open(path.substr(0, mark)));
  for (const ArchiveMember& member : StoredMembersOf(archive->bytes())) {
    if (member.name != path.substr(mark + kInsideArchive.size())) continue;
    return ElfFile::FromImage(
        path.substr(0, mark),
        std::string(AsText(archive->bytes().subspan(member.offset, member.size))));
  }
  return file;
}

}  // namespace

const Architecture* WithWordSize(const Architecture* arch, int word_size) {
  if (arch == nullptr || arch->word_size == word_size) return arch;
  for (const Architecture* other : Architectures()) {
    if (other->name == arch->compat || other->compat == arch->name) return other;
  }
  return arch;
}

void FileWarnings::Add(Kind kind, Lines lines) {
  if (!held_) return Tell(kind, lines);
  held_->emplace(kind, std::move(lines));
}

void FileWarnings::Release() {
  if (!held_) return;
  for (const auto& [kind, lines] : *held_) Tell(kind, lines);
  held_.reset();
}

void FileWarnings::Tell(Kind kind, const Lines& lines) {
  // A system-wide recording from another machine lacks hundreds of files.
  constexpr int kMostOfAKind = 5;
  const int count = ++counts_[kind];
  if (tells_all_ || count <= kMostOfAKind) {
    for (const std::string& line : lines) warn_(line);
  } else if (count == kMostOfAKind + 1 && kind != kRefusedDebugFile) {
    warn_(fmt::format("more binaries are {}; `truestack info` lists them all",
                      kind == kMissingBinary ? "missing" : "refused"));
  }
}

bool FileFinder::IsCompatVdso(const Module& module) const {
  const Architecture* kernel = ArchitectureOfUname(header_.arch);
  return module.identity().word_size == 4 && kernel != nullptr && kernel->word_size == 8;
}

std::string_view FileFinder::ListedBuildId(std::string_view path) const {
  const auto listed = header_.build_ids.find(path);
  return listed == header_.build_ids.end() ? std::string_view() : listed->second;
}

std::string_view FileFinder::RecordedBuildId(const Module& module) const {
  if (!module.identity().build_id.empty()) return module.identity().build_id;
  return ListedBuildId(IsCompatVdso(module) ? kCompatVdsoPath : module.path());
}

std::string_view FileFinder::RecordedDigest(const Module& module) const {
  const auto listed = header_.file_digests.find(module.path());
  return listed == header_.file_digests.end() ? std::string_view() : listed->second;
}

bool FileFinder::CanVerify(const Module& module) const {
  return !RecordedBuildId(module).empty() || !RecordedDigest(module).empty();
}

bool FileFinder::IsOfRecordedArchitecture(const Module& module, const ElfFile& file) const {
  const int word_size = module.identity().word_size;
  const Architecture* expected = WithWordSize(ArchitectureOfUname(header_.arch), file.word_size());
  return (word_size == 0 || word_size == file.word_size()) &&
         file.byte_order() == header_.byte_order &&
         (header_.arch.empty() || file.arch() == expected);
}

// The best evidence that the recording has decides.
std::optional<std::string> FileFinder::SignOfOtherBuild(const Module& module,
                                                        const ElfFile& file) const {
  if (const std::string_view recorded = RecordedBuildId(module); !recorded.empty()) {
    if (perf::BuildIdMatches(recorded, file.build_id())) return std::nullopt;
    return fmt::format("build ID {} is not the recorded {}",
                       file.build_id().empty() ? "(none)" : HexOf(file.build_id()),
                       HexOf(recorded));
  }
  if (const std::string_view recorded = RecordedDigest(module); !recorded.empty()) {
    if (DigestMatches(recorded, file)) return std::nullopt;
    return "its contents are not those that were recorded";
  }
  if (!IsOfRecordedArchitecture(module, file)) return "built for another architecture";
  if (!module.path().starts_with('/')) return std::nullopt;
  // What lies under a symfs is meant to be a copy, so its inode and time say nothing.
  return SignOfChange(header_, module, file, /*is_copy=*/!search_.symfs.empty());
}

FoundFile FileFinder::Choose(const Module& module, const Paths& paths) const {
  FoundFile failure;
  for (const std::string& path : paths) {
    auto file = OpenFileOrMember(path);
    if (absl::IsNotFound(file.status())) continue;
    FoundFile refused = {.status = FoundFile::kRefused};
    if (!file.ok()) {
      refused.refusal = std::string(file.status().message());
    } else if ((*file)->is_debug_only() && !module.identity().in_kernel) {
      refused.refusal = path + ": debug information with no code";
    } else if (const std::optional<std::string> sign = SignOfOtherBuild(module, **file)) {
      refused.refusal = path + ": " + *sign;
      refused.is_other_build = true;
    } else {
      return {CanVerify(module) ? FoundFile::kVerified : FoundFile::kUnverified, *std::move(file)};
    }
    if (failure.refusal.empty()) failure = std::move(refused);
  }
  return failure;
}

// With --buildid-mmap the vDSO has no build ID, as it has no file. But it is a part of the kernel.
FoundFile FileFinder::VdsoOfThisMachine(const Module& module) const {
  const std::string_view recorded = RecordedBuildId(module);
  const std::string_view kernel =
      kernel_build_id_.empty() ? ListedBuildId(kKernelPath) : kernel_build_id_;
  const bool is_verified = !recorded.empty() || !kernel.empty();
  const bool is_this_kernel = kernel.empty() ? NamesThisSystem(header_) : IsRunningKernel(kernel);
  if (search_.is_sealed || (recorded.empty() && !is_this_kernel)) return {};
  std::unique_ptr<ElfFile> vdso = OwnVdso();
  if (vdso != nullptr && IsCompatVdso(module)) {
    if (vdso->arch() != ArchitectureOfUname(header_.arch)) return {};
    vdso = CompatVdso(*WithWordSize(vdso->arch(), 4));
  }
  if (vdso == nullptr || (!recorded.empty() && !perf::BuildIdMatches(recorded, vdso->build_id())))
    return {};
  return {is_verified ? FoundFile::kVerified : FoundFile::kUnverified, std::move(vdso)};
}

Paths FileFinder::FromServers(const std::string& kind, std::string_view build_id) {
  if (search_.is_sealed) return {};
  const absl::StatusOr<std::string> path = servers_.Fetch(kind, build_id);
  if (!path.ok()) {
    warnings_.Add(FileWarnings::kRefusedDebugFile, {"DEBUGINFOD_URLS is not used any further: " +
                                                    std::string(path.status().message())});
  }
  return path.ok() && !path->empty() ? Paths{*path} : Paths{};
}

const ArchiveMember* FileFinder::MemberAt(const std::string& archive, uint64_t offset) {
  const auto [known, is_new] = archives_.try_emplace(archive);
  std::vector<ArchiveMember>& members = known->second;
  for (const std::string& path : is_new ? search_.Rooted(archive) : Paths()) {
    if (const auto file = MappedFile::Open(path); file.ok() && members.empty())
      members = StoredMembersOf((*file)->bytes());
  }
  const auto after = std::ranges::upper_bound(members, offset, {}, &ArchiveMember::offset);
  return after != members.begin() && offset - after[-1].offset < after[-1].size ? &after[-1]
                                                                                : nullptr;
}

std::unique_ptr<JitDump> FileFinder::FindJitDump(const Module& module) {
  Paths paths = search_.Rooted(module.path());
  for (std::string& copy : search_.Rooted(std::filesystem::path(module.path()).filename()))
    paths.push_back(std::move(copy));
  std::string fault = "not found";
  for (const std::string& path : paths) {
    const auto file = MappedFile::Open(path);
    if (absl::IsNotFound(file.status())) continue;
    auto dump = file.ok() ? JitDump::Parse((*file)->bytes(), header_.clock_id == CLOCK_MONOTONIC)
                          : file.status();
    if (dump.ok()) return *std::move(dump);
    fault = std::string(dump.status().message());
  }
  warnings_.Add(FileWarnings::kRefusedDebugFile,
                {fmt::format("{}: {}; generated code has no names from it", module.path(), fault)});
  return nullptr;
}

FoundFile FileFinder::FindFile(const Module& module) {
  if (!module.names_file() || module.is_jit_dump()) return {};
  Paths paths = search_.ForBinary(module.path(), RecordedBuildId(module));
  // As with a build ID, a guess is then safe.
  if (!RecordedDigest(module).empty()) {
    for (std::string& copy : search_.Rooted(std::filesystem::path(module.path()).filename()))
      paths.push_back(std::move(copy));
  }
  if (module.identity().word_size == 4) {
    const Paths compat = search_.Rooted(std::string(kCompatVdsoPath));
    paths.insert(paths.begin(), compat.begin(), compat.end());
  }
  FoundFile found = Choose(module, paths);
  if (found.file == nullptr && module.path() == kVdsoPath) {
    if (FoundFile vdso = VdsoOfThisMachine(module); vdso.file != nullptr) return vdso;
  }
  if (found.file == nullptr && !module.identity().in_kernel) {
    FoundFile fetched = Choose(module, FromServers("executable", RecordedBuildId(module)));
    if (fetched.file != nullptr) return fetched;
  }
  if (found.file == nullptr) WarnOfFailure(module, found, paths);
  return found;
}

void FileFinder::WarnOfFailure(const Module& module, const FoundFile& found, const Paths& tried) {
  const bool is_missing = found.status == FoundFile::kMissing;
  FileWarnings::Lines lines = {
      fmt::format("{}: {}; its frames have no names, and stacks may stop there", module.path(),
                  is_missing ? "not found" : "refused " + found.refusal)};
  if (search_.verbose) {
    for (const std::string& path : tried)
      lines.push_back(fmt::format("{}: tried {}", module.path(), path));
  }
  warnings_.Add(is_missing ? FileWarnings::kMissingBinary : FileWarnings::kRefusedBinary,
                std::move(lines));
}

std::unique_ptr<ElfFile> FileFinder::OpenDebugFile(const std::string& path) {
  auto file = ElfFile::Open(path);
  if (absl::IsResourceExhausted(file.status()))
    warnings_.Add(FileWarnings::kRefusedDebugFile,
                  {"refused " + std::string(file.status().message())});
  return std::move(file).value_or(nullptr);
}

std::unique_ptr<ElfFile> FileFinder::FindDebugFile(const Module& module) {
  const ElfFile& binary = *module.file();
  if (binary.HasSection(".debug_info")) return nullptr;
  const std::optional<DebugLink> link = DebugLinkOf(binary);
  Paths paths = search_.ForDebugFile(module.path(), binary.build_id(), link ? link->name : "");
  // The binary may have been found somewhere other than at its recorded path.
  if (link && !search_.is_sealed)
    paths.push_back(std::filesystem::path(binary.path()).replace_filename(link->name));

  std::unique_ptr<ElfFile> with_symbols;
  std::string stale;
  for (const std::string& path : paths) {
    std::unique_ptr<ElfFile> file = OpenDebugFile(path);
    if (file == nullptr || path == binary.path()) continue;
    const bool has_ids = !binary.build_id().empty() && !file->build_id().empty();
    if (has_ids ? file->build_id() != binary.build_id() : !link || !link->Matches(*file)) {
      if (link && path.ends_with(link->name)) stale = path;
    } else if (file->HasSection(".debug_info")) {
      return file;
    } else if (file->HasSection(".symtab") || file->HasSection(".debug_frame")) {
      with_symbols = std::move(file);
    }
  }
  for (const std::string& path : FromServers("debuginfo", binary.build_id())) {
    std::unique_ptr<ElfFile> file = OpenDebugFile(path);
    if (file != nullptr && file->build_id() == binary.build_id()) return file;
  }
  if (with_symbols == nullptr && !stale.empty()) {
    warnings_.Add(
        FileWarnings::kRefusedDebugFile,
        {fmt::format("{}: refused {}: the debug file of another build", module.path(), stale)});
  }
  return with_symbols;
}

std::unique_ptr<ElfFile> FileFinder::FindSharedDebugFile(const ElfFile& dwarf_file) {
  const std::optional<SharedDebugLink> link = SharedDebugLinkOf(dwarf_file);
  if (!link) return nullptr;
  Paths paths = search_.ForBinary(link->path, link->build_id);
  if (!search_.is_sealed)
    paths.push_back(std::filesystem::path(dwarf_file.path()).parent_path() / link->path);
  const auto first_of = [&](const Paths& candidates) -> std::unique_ptr<ElfFile> {
    for (const std::string& path : candidates) {
      std::unique_ptr<ElfFile> file = OpenDebugFile(path);
      if (file != nullptr && file->build_id() == link->build_id) return file;
    }
    return nullptr;
  };
  std::unique_ptr<ElfFile> file = first_of(paths);
  return file != nullptr ? std::move(file) : first_of(FromServers("debuginfo", link->build_id));
}

perf::Mmap ModuleStore::InsideArchive(perf::Mmap mmap, std::string& path) {
  if (!mmap.executable || !IsPathOfArchive(mmap.path)) return mmap;
  path = mmap.path;
  const ArchiveMember* member = finder_.MemberAt(path, mmap.file_offset);
  if (member == nullptr) return mmap;
  mmap.path = path.append(kInsideArchive).append(member->name);
  mmap.file_offset -= member->offset;
  return mmap;
}

const Module& ModuleStore::Get(const perf::Mmap& mmap, uint64_t time) {
  ModuleIdentity identity = {
      .path = std::string(mmap.path.starts_with(kKernelPath) ? kKernelPath : mmap.path),
      .build_id = std::string(mmap.build_id),
      .in_kernel = mmap.kernel,
      .function_start = mmap.is_function ? mmap.start : 0};
  if (mmap.kernel && identity.path == kKernelPath) finder_.NoteKernel(mmap.build_id);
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
