#include "unwind/symbols/kernel_symbols.h"

#include <filesystem>

#include "unwind/io/text_file.h"
#include "unwind/process/running_kernel.h"

namespace truestack {
namespace {

bool IsInKernelImage(const Module* module) {
  return module == nullptr || module->path() == kKernelPath;
}

// How far the recorded kernel was from where `list` has it. Nothing if the list cannot be placed.
std::optional<uint64_t> SlideOf(const Kallsyms& list, const KernelAnchor& anchor) {
  if (anchor.address == 0 || anchor.symbol.empty()) return 0;
  if (const auto listed = list.AddressOf(anchor.symbol)) return anchor.address - *listed;
  // Several symbols start the kernel, and an excerpt may have kept another.
  const std::optional<FrameName> there = list.Find(anchor.address);
  return there && there->offset == 0 ? std::optional<uint64_t>(0) : std::nullopt;
}

}  // namespace

KernelSymbols::KernelSymbols(KernelFiles files, const FileSearch& search, const TaskTable& tasks,
                             Warn warn)
    : files_(std::move(files)), search_(search), tasks_(tasks), warn_(std::move(warn)) {}

FoundFile KernelSymbols::FindFile(const Module& module) {
  const FileFinder& finder = tasks_.modules().finder();
  if (files_.vmlinux.empty()) {
    // perf caches a vmlinux in place of kallsyms when it finds one.
    if (!files_.kallsyms.empty()) return {};
    return finder.Choose(module, search_.Cached(finder.RecordedBuildId(module), "elf"));
  }
  FoundFile found = finder.Choose(module, {files_.vmlinux});
  if (found.file == nullptr) warn_("--vmlinux: refused " + found.refusal);
  return found;
}

Paths KernelSymbols::KallsymsPaths() const {
  if (!files_.kallsyms.empty()) return {files_.kallsyms};
  const std::string_view build_id = tasks_.modules().finder().RecordedBuildId(*vmlinux_);
  Paths paths = search_.Cached(build_id, "kallsyms");
  if (const std::string& own = tasks_.modules().finder().header().kcore_directory; !own.empty())
    paths.insert(paths.begin(), own + "/kallsyms");
  if (!search_.is_sealed && IsRunningKernel(build_id)) paths.emplace_back("/proc/kallsyms");
  for (const std::string& copy : search_.Rooted("/proc/kallsyms")) {
    // A root of "/" leads to this machine's own.
    std::error_code absent;
    if (!std::filesystem::equivalent(copy, "/proc/kallsyms", absent)) paths.push_back(copy);
  }
  return paths;
}

void KernelSymbols::LoadKallsyms() {
  const KernelAnchor& anchor = tasks_.kernel_anchor();
  for (const std::string& path : KallsymsPaths()) {
    absl::StatusOr<std::string> text = ReadTextFile(path);
    if (absl::IsResourceExhausted(text.status()))
      warn_("refused " + std::string(text.status().message()));
    auto list = std::make_unique<Kallsyms>(std::move(text).value_or(""));
    if (list->empty()) continue;
    const std::optional<uint64_t> slide = SlideOf(*list, anchor);
    if (!slide) {
      warn_("refused " + path + ": it lacks " + anchor.symbol +
            ", which tells where the kernel was; copy the whole of /proc/kallsyms");
      has_refused_kallsyms_ = true;
      continue;
    }
    kallsyms_ = std::move(list);
    kallsyms_slide_ = *slide;
    if (vmlinux_->file() == nullptr) source_ = path;
    // A copy from another boot serves, but one from the same boot also names the modules.
    if (kallsyms_slide_ == 0) return;
  }
}

void KernelSymbols::Load() {
  if (std::exchange(is_loaded_, true)) return;
  const KernelAnchor& anchor = tasks_.kernel_anchor();
  ModuleFinder& finder = *this;
  vmlinux_.emplace(ModuleIdentity{std::string(kKernelPath), anchor.build_id, true}, finder);
  if (const ElfFile* file = vmlinux_->file()) {
    source_ = file->path();
    for (const ElfSymbol& symbol : file->CodeSymbols()) {
      if (anchor.address != 0 && symbol.name == anchor.symbol)
        vmlinux_slide_ = anchor.address - symbol.value;
    }
  }
  LoadKallsyms();
  if (!source_.empty() || has_refused_kallsyms_) return;
  warn_(files_.kallsyms.empty()
            ? "the kernel's frames have no names; give --kallsyms or --vmlinux"
            : files_.kallsyms + ": no symbols with addresses; copy /proc/kallsyms as root");
  if (!search_.verbose) return;
  for (const std::string& path : KallsymsPaths())
    warn_(std::string(kKernelPath) + ": tried " + path);
}

const std::string& KernelSymbols::Source() {
  Load();
  return source_;
}

std::optional<KernelSymbols::Linked> KernelSymbols::FindInVmlinux(const Module* module,
                                                                  uint64_t address) {
  Load();
  if (!IsInKernelImage(module) || vmlinux_->symbols().Find(address - vmlinux_slide_) == nullptr)
    return std::nullopt;
  return Linked{&*vmlinux_, address - vmlinux_slide_};
}

std::optional<FrameName> KernelSymbols::FindInKallsyms(const Module* module, uint64_t address) {
  Load();
  // Modules do not move with the kernel, so a list from another boot cannot place them.
  if (kallsyms_ == nullptr ||
      (kallsyms_slide_ != 0 && (module == nullptr || !IsInKernelImage(module))))
    return std::nullopt;
  return kallsyms_->Find(address - kallsyms_slide_);
}

}  // namespace truestack
