#include "golden/check/blame/code_index.h"

#include <fmt/format.h>

#include "unwind/engine/tables/module_tables.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {

Decoder* Disassembler::DecoderOf(const ElfFile& file) {
  if (file.arch() == nullptr) return nullptr;
  const auto [entry, is_new] = decoders_.try_emplace(file.arch());
  if (is_new) entry->second = MakeDecoder(*file.arch());
  return entry->second.get();
}

std::string Disassembler::Text(const ElfFile& file, uint64_t address, std::optional<bool> thumb) {
  Decoder* decoder = DecoderOf(file);
  if (decoder == nullptr) return std::string(kNoCode);
  const auto as = [&](bool state) {
    return decoder->Disassemble({address, state}, file.BytesAt(address));
  };
  if (!file.arch()->has_thumb() || address % 4 != 0) return as(file.arch()->has_thumb());
  return thumb ? as(*thumb) : fmt::format("{} (Thumb) or {} (ARM)", as(true), as(false));
}

Disassembler::Listing Disassembler::List(const ElfFile& file, CodeAddress start, uint64_t end) {
  Listing listing;
  Decoder* decoder = DecoderOf(file);
  for (CodeAddress at = start; decoder != nullptr && at.address < end;) {
    const std::optional<DecodedInstruction> decoded = decoder->Decode(at, file.BytesAt(at.address));
    if (!decoded || decoded->size == 0) break;
    listing[at.address] = decoder->Disassemble(at, file.BytesAt(at.address));
    at.address += decoded->size;
  }
  return listing;
}

std::optional<Disassembler::Call> Disassembler::CallBefore(const ElfFile& file,
                                                           uint64_t return_address,
                                                           std::optional<bool> thumb) {
  Decoder* decoder = DecoderOf(file);
  if (decoder == nullptr) return std::nullopt;
  for (const bool state : {true, false}) {
    if (state != thumb.value_or(state) || (state && !file.arch()->has_thumb())) continue;
    for (const int size : decoder->call_sizes()) {
      const CodeAddress at = {return_address - size, state};
      const std::optional<DecodedInstruction> call = decoder->Decode(at, file.BytesAt(at.address));
      if (!call || call->flow != Flow::kCall || call->size != size) continue;
      return Call{at, call->targets.empty() ? std::nullopt : std::optional(call->targets[0])};
    }
  }
  return std::nullopt;
}

namespace {

// Code that no call is seen to enter joins an entry this near before it.
constexpr uint64_t kNear = 1024;
constexpr uint64_t kLargestFunction = 1 << 16;

}  // namespace

struct FunctionIndex::ModuleIndex {
  explicit ModuleIndex(const Module* module)
      : module(module),
        file(module == nullptr ? nullptr : module->file()),
        rest(Make(std::string(kUnnamed), /*is_stable=*/true, 0, 0)) {
    if (file == nullptr) return;
    if (file->arch() != nullptr) tables.emplace(*module);
    for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt", ".init", ".fini"})
      stubs.emplace_back(name, file->FindSection(name));
  }

  Function Make(const std::string& name, bool is_stable, uint64_t start, uint64_t end,
                std::optional<bool> thumb = std::nullopt) const {
    const std::string path = module == nullptr ? "[unknown]" : module->path();
    return {path, name, KeyOfFunction(path, is_stable ? name : kUnnamed), start, end, thumb};
  }

  const Function& Around(uint64_t address) {
    const auto remembered = [&](uint64_t start, uint64_t end, const auto& make) -> const Function& {
      const auto [entry, is_new] = described.try_emplace({start, end});
      if (is_new) entry->second = make();
      return entry->second;
    };
    for (const auto& stub : stubs) {
      if (!stub.second.Contains(address)) continue;
      const uint64_t start = stub.second.address;
      const uint64_t end = start + stub.second.bytes.size();
      return remembered(start, end, [&] { return Make(stub.first, true, start, end, false); });
    }
    if (const FunctionSymbol* symbol = module->symbols().Find(address)) {
      return remembered(symbol->start, symbol->end, [&] {
        return Make(Demangle(symbol->name), true, symbol->start, symbol->end, symbol->thumb);
      });
    }
    const std::optional<TableEntry> entry = tables ? tables->Find(address) : std::nullopt;
    if (!entry) return rest;
    return remembered(entry->start, entry->end, [&] {
      return Make(fmt::format("function at {:#x}", entry->start), false, entry->start, entry->end);
    });
  }

  const Function& Guess(uint64_t address, std::optional<CodeAddress> called) {
    const auto add = [&](uint64_t start, std::optional<bool> thumb) -> const Function& {
      const std::string name = fmt::format("code from {:#x}", start);
      return guessed.try_emplace(start, Make(name, false, start, 0, thumb)).first->second;
    };
    const bool is_entered =
        called && address - called->address < kLargestFunction && &Around(called->address) == &rest;
    if (is_entered) add(called->address, called->thumb);
    const auto after = guessed.upper_bound(address);
    if (after != guessed.begin() && (is_entered || address - std::prev(after)->first < kNear))
      return std::prev(after)->second;
    return add(address, std::nullopt);
  }

  const Module* module;
  const ElfFile* file;
  Function rest;
  std::optional<ModuleTables> tables;
  std::vector<std::pair<const char*, Section>> stubs;
  std::map<std::pair<uint64_t, uint64_t>, Function> described;
  std::map<uint64_t, Function> guessed;
};

FunctionIndex::FunctionIndex(Disassembler& disassembler) : disassembler_(disassembler) {}
FunctionIndex::~FunctionIndex() = default;

FunctionIndex::ModuleIndex& FunctionIndex::IndexOf(const Module* module) {
  std::unique_ptr<ModuleIndex>& index = modules_[module];
  if (index == nullptr) index = std::make_unique<ModuleIndex>(module);
  return *index;
}

const Function& FunctionIndex::Around(const Module* module, uint64_t file_offset) {
  ModuleIndex& index = IndexOf(module);
  const std::optional<uint64_t> address =
      index.file == nullptr ? std::nullopt : index.file->AddressOfOffset(file_offset);
  return address ? index.Around(*address) : index.rest;
}

std::optional<CodeAddress> FunctionIndex::EntryCalledBy(const AddressSpace& space,
                                                        const TrueFrame& caller,
                                                        const Module& module) {
  const Mapping* mapping = space.Find(caller.address);
  if (caller.kind != TrueFrameKind::kReturn || mapping == nullptr || mapping->module != &module)
    return std::nullopt;
  const auto address = module.file()->AddressOfOffset(mapping->OffsetOf(caller.address));
  const auto call =
      address ? disassembler_.CallBefore(*module.file(), *address, std::nullopt) : std::nullopt;
  return call ? call->target : std::nullopt;
}

CodeSpot FunctionIndex::Locate(const AddressSpace& space, const TrueStack& truth, size_t frame) {
  const uint64_t pc = truth.frames[frame].address;
  const uint64_t before = truth.frames[frame].kind == TrueFrameKind::kReturn ? 1 : 0;
  const Mapping* mapping = space.Find(pc - before);
  ModuleIndex& index = IndexOf(mapping == nullptr ? nullptr : mapping->module);
  const uint64_t offset = mapping == nullptr ? pc : mapping->OffsetOf(pc);
  const std::optional<uint64_t> address =
      index.file == nullptr ? std::nullopt : index.file->AddressOfOffset(offset - before);
  if (!address) return {&index.rest, nullptr, offset};

  const Function* function = &index.Around(*address);
  if (function == &index.rest) {
    function =
        &index.Guess(*address, frame + 1 < truth.frames.size()
                                   ? EntryCalledBy(space, truth.frames[frame + 1], *index.module)
                                   : std::nullopt);
  }
  const auto call = before == 0
                        ? std::nullopt
                        : disassembler_.CallBefore(*index.file, *address + 1, function->thumb);
  if (call) return {function, index.file, call->at.address, call->at.thumb};
  return {function, index.file, *address + before, function->thumb};
}

}  // namespace truestack
