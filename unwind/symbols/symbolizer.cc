#include "unwind/symbols/symbolizer.h"

#include <sys/utsname.h>

#include <string>

#include "unwind/elf/plt.h"
#include "unwind/io/text_file.h"
#include "unwind/process/module.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

constexpr size_t kMaxJitMaps = 256;

std::string_view NameOfSlot(const ImportSlot& slot, const Module& module) {
  if (!slot.name.empty()) return slot.name;
  const FunctionSymbol* resolver = module.symbols().Find(ResolverOf(slot, *module.file()));
  return resolver == nullptr ? std::string_view() : resolver->name;
}

// Stubs have no symbols, and get names such as "memcpy@plt". `module` has a file.
RangeIndex<std::string> NamePltStubs(const Module& module) {
  std::vector<RangeIndex<std::string>::Range> stubs;
  for (const PltStub& stub : FindPltStubs(*module.file())) {
    if (const std::string_view target = NameOfSlot(stub.slot, module); !target.empty())
      stubs.push_back({stub.start, stub.end, Demangle(target) + "@plt"});
  }
  return RangeIndex<std::string>(std::move(stubs));
}

bool IsThisMachine(const std::string& hostname) {
  utsname names = {};
  return uname(&names) == 0 && hostname == names.nodename;
}

void SetName(const FrameName& name, Symbolized& result) {
  result.symbol = Demangle(name.symbol);
  result.offset = name.offset;
}

}  // namespace

std::string JitMapPath(int32_t pid) { return "/tmp/perf-" + std::to_string(pid) + ".map"; }

Symbolizer::Symbolizer(const SymbolOptions& options, const perf::Header& header,
                       const FileSearch& search, const TaskTable& tasks, Warn warn)
    : wanted_(options.wanted),
      header_(header),
      search_(search),
      warn_(warn),
      kernel_(options.kernel, search, tasks, std::move(warn)) {}

Symbolizer::~Symbolizer() = default;

Symbolized Symbolizer::Describe(const CodeLocation& location) {
  Symbolized result;
  if (location.module != nullptr) result.module = location.module->path();
  if (const JitFunction* function = location.jit_function) {
    SetName({function->name, location.position - function->start}, result);
  } else if (location.module != nullptr && location.module->identity().function_start != 0) {
    SetName({result.module, location.position - location.module->identity().function_start},
            result);
  } else if (location.kind == CodeLocation::kKernel) {
    DescribeKernel(location, result);
  } else if (location.kind == CodeLocation::kGenerated) {
    DescribeGenerated(location, result);
  } else if (location.module != nullptr && location.module->file() != nullptr) {
    if (const auto address = location.module->file()->AddressOfOffset(location.position))
      DescribeLinked(*location.module, *address, result);
    if (location.kind == CodeLocation::kWholeFunction) result.place = {};
  }
  return result;
}

const Symbolizer::Extras& Symbolizer::ExtrasOf(const Module& module) {
  const std::lock_guard lock(extras_mutex_);
  return extras_[&module];
}

const RangeIndex<std::string>::Range* Symbolizer::StubAt(const Module& module, uint64_t address) {
  const Extras& extras = ExtrasOf(module);
  const std::vector<Section>& sections =
      extras.sections_of_stubs.Get([&] { return SectionsOfPltStubs(*module.file()); });
  if (std::ranges::none_of(sections, [&](const Section& one) { return one.Contains(address); }))
    return nullptr;
  return extras.stubs.Get([&] { return NamePltStubs(module); }).Find(address);
}

SourceLines* Symbolizer::SourceAt(const Module& module, uint64_t address) {
  if (!wanted_.inlined && !wanted_.lines) return nullptr;
  const auto& source =
      ExtrasOf(module).source.Get([&] { return std::make_unique<SourceLines>(module); });
  return source->Covers(address) ? source.get() : nullptr;
}

std::optional<const FunctionSymbol*> Symbolizer::SoleFunctionAt(const CodeLocation& location) {
  const Module* module = location.module;
  if (location.kind != CodeLocation::kFile || module->file() == nullptr) return std::nullopt;
  const auto address = module->file()->AddressOfOffset(location.position);
  if (!address) return std::nullopt;
  const FunctionSymbol* function = module->symbols().Find(*address);
  if ((function == nullptr && StubAt(*module, *address) != nullptr) ||
      (wanted_.inlined && SourceAt(*module, *address) != nullptr)) {
    return std::nullopt;
  }
  return function;
}

void Symbolizer::DescribeLinked(const Module& module, uint64_t address, Symbolized& result) {
  result.unverified = module.found().status == FoundFile::kUnverified;
  if (const FunctionSymbol* function = module.symbols().Find(address)) {
    SetName({function->name, address - function->start}, result);
  } else if (const auto* stub = StubAt(module, address)) {
    result.symbol = stub->value;
    result.offset = address - stub->start;
    return;
  }
  SourceLines* source = SourceAt(module, address);
  if (source == nullptr) return;
  const auto lock = LockLibelf();
  result.place = source->Find(address, wanted_);
}

void Symbolizer::DescribeKernel(const CodeLocation& location, Symbolized& result) {
  const std::lock_guard lock(kernel_mutex_);
  if (const auto linked = kernel_.FindInVmlinux(location.module, location.position)) {
    DescribeLinked(*linked->vmlinux, linked->address, result);
  } else if (const auto name = kernel_.FindInKallsyms(location.module, location.position)) {
    SetName(*name, result);
  }
  if (result.module.empty() && !result.symbol.empty()) result.module = kKernelPath;
}

void Symbolizer::DescribeGenerated(const CodeLocation& location, Symbolized& result) {
  const auto lock = LockLibelf();
  for (const int32_t pid : {location.pid, location.mapped_by}) {
    const std::string path = JitMapPath(pid);
    const JitMap* map = JitMapAt(path);
    if (const auto name = map == nullptr ? std::nullopt : map->Find(location.position)) {
      SetName(*name, result);
      result.module = path;
      return;
    }
  }
}

const JitMap* Symbolizer::JitMapAt(const std::string& path) {
  if (const auto known = jit_maps_.find(path); known != jit_maps_.end()) return known->second.get();
  if (jit_maps_.size() == kMaxJitMaps) jit_maps_.clear();
  Paths candidates = search_.Rooted(path);
  if (!search_.is_sealed && IsThisMachine(header_.hostname)) candidates.push_back(path);
  std::unique_ptr<JitMap>& map = jit_maps_[path];
  for (const std::string& candidate : candidates) {
    auto text = ReadTextFile(candidate);
    if (absl::IsResourceExhausted(text.status()))
      warn_("refused " + std::string(text.status().message()));
    if (!text.ok()) continue;
    map = std::make_unique<JitMap>(*std::move(text));
    break;
  }
  return map.get();
}

}  // namespace truestack
