#include "unwind/repro/kept_code.h"

#include "unwind/engine/tables/module_tables.h"
#include "unwind/engine/walk/unwinder.h"

namespace truestack {
namespace {

using Reads = std::map<const Module*, std::vector<uint64_t>>;

// The log has where a read starts. This covers an instruction, and most jump tables after one.
constexpr uint64_t kUsualRead = 64;
// For a frame in code with neither a symbol nor a table.
constexpr uint64_t kUsualFunction = 2048;

// A new engine has cached nothing, so it reads all that it needs.
void UnwindAfresh(const UnwoundSample& sample, const Reach& reach) {
  std::vector<MethodSet> choices = {MethodSet::All()};
  if (reach.with_each_method) {
    choices.push_back({Method::kCode, Method::kSignal});
    choices.push_back({Method::kFramePointer, Method::kLinkRegister, Method::kInferred});
  }
  Stack stack;
  for (const MethodSet methods : choices)
    Unwinder({.methods = methods}).Unwind(sample.task, sample.sample, stack);
}

Reads LogReads(const UnwoundSample& sample, const SampleExcerpt& excerpt, const Reach& reach) {
  Reads reads;
  for (const Module* module : excerpt.modules) {
    if (!module->identity().in_kernel && module->was_searched_for() && module->file() != nullptr)
      module->file()->LogReadsTo(&reads[module]);
  }
  UnwindAfresh(sample, reach);
  for (auto& [module, addresses] : reads) {
    module->file()->LogReadsTo(nullptr);
    std::sort(addresses.begin(), addresses.end());
    addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  }
  return reads;
}

class Chooser {
 public:
  Chooser(const Module& module, uint64_t margin, AddressRanges& kept)
      : module_(module),
        margin_(margin),
        kept_(kept),
        constants_(module.file()->FindSection(".rodata")) {
    if (module.file()->arch() != nullptr) tables_.emplace(module);
  }

  // Keeps at most `limit` bytes of it on each side, and `otherwise` if its bounds are unknown.
  void KeepFunctionAround(uint64_t address, uint64_t limit, uint64_t otherwise) {
    uint64_t before = otherwise;
    uint64_t after = otherwise;
    if (const FunctionSymbol* symbol = module_.symbols().Find(address)) {
      before = address - symbol->start;
      after = symbol->end - address;
    } else if (const auto fde = tables_ ? tables_->FindFde(address) : std::nullopt) {
      before = address - fde->start;
      after = fde->end - address;
    }
    uint64_t start = address - std::min(address, std::min(before, limit) + margin_);
    uint64_t end = address + std::max(kUsualRead, std::min(after, limit)) + margin_;
    // The program's strings may lie next to its code and its jump tables.
    if (constants_.Contains(address)) {
      start = address;
    } else if (address < constants_.address) {
      end = std::min(end, constants_.address);
    } else if (!constants_.bytes.empty()) {
      start = std::max(start, constants_.address + constants_.bytes.size());
    }
    kept_.Add(start, end);
  }

 private:
  const Module& module_;
  const uint64_t margin_;
  AddressRanges& kept_;
  const Section constants_;
  std::optional<ModuleTables> tables_;
};

}  // namespace

Instructions InstructionsOfFrames(const UnwoundSample& sample, const SampleExcerpt& excerpt) {
  Instructions instructions;
  const auto add = [&](const Module* module, uint64_t offset) {
    if (module == nullptr || module->identity().in_kernel || module->file() == nullptr) return;
    if (const auto address = module->file()->AddressOfOffset(offset))
      instructions[module].insert(*address);
  };
  for (const Frame& frame : sample.stack.frames) add(frame.module, frame.instruction_offset());
  for (const uint64_t address : excerpt.other_frames) {
    const Mapping& mapping = *sample.task.user.Find(address);
    // It follows a call, unless a signal interrupted it.
    add(mapping.module, mapping.OffsetOf(address) - 1);
    add(mapping.module, mapping.OffsetOf(address));
  }
  return instructions;
}

std::map<const Module*, AddressRanges> ChooseCode(const UnwoundSample& sample,
                                                  const SampleExcerpt& excerpt,
                                                  const Reach& reach) {
  Instructions frames = InstructionsOfFrames(sample, excerpt);
  std::map<const Module*, AddressRanges> kept;
  for (const auto& [module, addresses] : LogReads(sample, excerpt, reach)) {
    Chooser chooser(*module, reach.margin, kept[module]);
    for (const uint64_t address : addresses)
      chooser.KeepFunctionAround(address, reach.read_function, 0);
    for (const uint64_t address : frames[module])
      chooser.KeepFunctionAround(address, reach.own_function, kUsualFunction);
  }
  return kept;
}

}  // namespace truestack
