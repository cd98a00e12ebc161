#include "golden/audit/modules/audited_module.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "golden/audit/modules/toolchain_code.h"
#include "unwind/elf/plt.h"

namespace truestack::audit {

bool IsRowOfEntry(const TableRow& row, const Architecture& arch) {
  const Rule& rule = row.rule;
  const Location& place = rule.return_address;
  const auto says_nothing = [](const Location& one) { return one.kind == Location::kUndefined; };
  return !rule.stop && !rule.is_signal_frame && !rule.cfa_is_expression &&
         rule.cfa_register == arch.sp &&
         rule.cfa_offset == arch.pushed_by_call() + arch.register_save_area &&
         (arch.has_lr() ? rule.ReturnsThrough(arch.lr)
                        : place.is_slot() && place.operand == -arch.word_size) &&
         std::ranges::all_of(rule.saved, says_nothing) && row.signing == Signing::kNone;
}

bool HasOwnLinkRegister(const TableRow& row, const Architecture& arch) {
  return !row.rule.stop && row.rule.return_address.kind == Location::kInRegister &&
         row.rule.return_address.operand != arch.lr;
}

AuditedModule::AuditedModule(const Module& module, std::optional<Method> only)
    : module_(module),
      tables_(module),
      decoder_(MakeDecoder(*module.file()->arch())),
      code_(*module.file(), *decoder_),
      callees_(code_) {
  std::vector<TableEntry> entries;
  for (const auto& table : tables_.all()) {
    if (only && table->method() != only) continue;
    for (const TableEntry& entry : table->Entries())
      (table->holds_only_at_calls() ? entries_for_calls_ : entries).push_back(entry);
  }
  std::ranges::stable_sort(entries, {}, &TableEntry::start);
  std::ranges::stable_sort(entries_for_calls_, {}, &TableEntry::start);
  const ToolchainCode toolchain(module, code_);
  cuts_ = toolchain.Borders();
  for (const TableEntry& entry : entries_for_calls_)
    cuts_.insert(cuts_.end(), {entry.start, entry.end});
  std::ranges::sort(cuts_);

  std::vector<Section> sections = module.file()->CodeSections();
  std::ranges::sort(sections, {}, &Section::address);
  for (const Section& section : sections) {
    if (functions_.empty() || section.address >= functions_.back().end)
      CutSection(section, entries);
  }
  for (Function& function : functions_) {
    // No author can change what Go's table says.
    function.is_toolchains = toolchain.Added(function) ||
                             (function.table && function.table->table->method() == Method::kGo);
  }
}

void AuditedModule::CutSection(const Section& section, const std::vector<TableEntry>& entries) {
  const size_t first = functions_.size();
  const uint64_t end = section.address + section.bytes.size();
  uint64_t done = section.address;
  for (auto entry = std::ranges::lower_bound(entries, done, {}, &TableEntry::start);
       entry != entries.end() && entry->start < end; ++entry) {
    if (entry->start < done || entry->end <= entry->start) continue;
    CutGap(done, entry->start);
    done = std::min(entry->end, end);
    const FunctionSymbol* symbol = module_.symbols().Find(entry->start);
    if (symbol != nullptr && symbol->is_label && symbol->start != entry->start) symbol = nullptr;
    functions_.push_back({entry->start, done, symbol, *entry});
  }
  CutGap(done, end);

  std::vector<const char*> names = {".init", ".fini"};
  names.insert(names.end(), kPltSections.begin(), kPltSections.end());
  for (const char* name : names) {
    if (!module_.file()->FindSection(name).Contains(section.address)) continue;
    for (Function& function : std::span(functions_).subspan(first)) function.stubs = name;
  }
}

void AuditedModule::CutGap(uint64_t start, uint64_t end) {
  const std::vector<FunctionSymbol>& symbols = module_.symbols().functions();
  auto symbol = std::ranges::upper_bound(symbols, start, {}, &FunctionSymbol::start);
  if (symbol != symbols.begin()) --symbol;
  const size_t first = functions_.size();
  for (; start < end && symbol != symbols.end() && symbol->start < end; ++symbol) {
    const uint64_t from = std::max(start, symbol->start);
    const uint64_t to = std::min(
        {end, symbol->end, symbol + 1 == symbols.end() ? UINT64_MAX : (symbol + 1)->start});
    if (from >= to || (symbol->is_label && from != symbol->start)) continue;
    CutBareCode(start, from);
    // Without .size, each label of a loop would start a function.
    const bool continues = symbol->is_label && symbol->is_local && functions_.size() > first &&
                           functions_.back().symbol != nullptr;
    if (continues) {
      functions_.back().end = to;
    } else {
      functions_.push_back(
          {.start = from, .end = to, .symbol = &*symbol, .is_bare = from != symbol->start});
    }
    start = to;
  }
  CutBareCode(start, end);
}

void AuditedModule::CutBareCode(uint64_t start, uint64_t end) {
  while (start < end) {
    const auto cut = std::ranges::upper_bound(cuts_, start);
    const uint64_t to = cut == cuts_.end() ? end : std::min(*cut, end);
    const bool starts_entry =
        std::ranges::binary_search(entries_for_calls_, start, {}, &TableEntry::start);
    functions_.push_back({.start = start, .end = to, .is_bare = !starts_entry});
    start = to;
  }
}

bool AuditedModule::HasTable(Method format) const {
  return std::ranges::any_of(tables_.all(),
                             [&](const auto& table) { return table->method() == format; });
}

const Function* AuditedModule::FunctionAt(uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
  return after != functions_.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

std::vector<TableRow> AuditedModule::RowsOf(const Function& function) const {
  if (!function.table) return {};
  std::vector<TableRow> rows = function.table->table->RowsOf(*function.table);
  while (rows.back().start >= function.end) rows.pop_back();
  rows.back().end = function.end;
  // A trampoline has no caller to be judged by. A function that is called may be marked so too.
  TableRow first = rows.front();
  if (std::exchange(first.rule.is_signal_frame, false) && IsRowOfEntry(first, arch())) {
    for (TableRow& row : rows) row.rule.is_signal_frame = false;
  }
  return rows;
}

std::optional<TableRow> AuditedModule::RowAt(uint64_t address) const {
  const Function* function = FunctionAt(address);
  if (function == nullptr || !function->table) return std::nullopt;
  const std::vector<TableRow> rows = RowsOf(*function);
  return std::ranges::upper_bound(rows, address, {}, &TableRow::start)[-1];
}

std::optional<TableRow> AuditedModule::RowForCallAt(uint64_t address) const {
  const auto after = std::ranges::upper_bound(entries_for_calls_, address, {}, &TableEntry::start);
  if (after == entries_for_calls_.begin() || address >= after[-1].end) return std::nullopt;
  return after[-1].table->RowsOf(after[-1]).front();
}

std::string AuditedModule::NameOf(const Function& function) const {
  if (!function.stubs.empty()) return std::string(function.stubs);
  if (function.symbol != nullptr) return std::string(function.symbol->name);
  return fmt::format("{} {:#x}", function.is_bare ? "code from" : "function at", function.start);
}

std::string AuditedModule::NameAt(uint64_t address) const {
  const Function& function = *FunctionAt(address);
  const FunctionSymbol* symbol = module_.symbols().Find(address);
  const bool is_own = symbol != nullptr && !symbol->is_label && function.stubs.empty();
  return is_own ? std::string(symbol->name) : NameOf(function);
}

Readings AuditedModule::ReadingsAt(uint64_t address) const {
  if (!code_.habits().has_two_instruction_sets) return {CodeAddress{address}};
  const FunctionSymbol* symbol = module_.symbols().Find(address);
  if (symbol != nullptr && !symbol->is_label) return {CodeAddress{address, symbol->thumb}};
  return code_.idioms().ReadingsAt(address);
}

bool AuditedModule::MayThrowAt(uint64_t address) const {
  const std::optional<DecodedInstruction> call = code_.Decode(ReadingsAt(address).front());
  if (!call || call->targets.empty()) return true;
  if (call->calls_saver || call->targets[0].address == address + call->size) return false;
  return !IsPcThunk(call->targets[0].address);
}

bool AuditedModule::IsPcThunk(uint64_t address) const {
  if (arch().has_lr()) return false;
  const std::optional<DecodedInstruction> first = code_.Decode({address});
  if (!first || first->operations.size() != 1) return false;
  const Operation& load = first->operations.front();
  const std::optional<DecodedInstruction> second = code_.Decode({address + first->size});
  return load.kind == Operation::kLoad && load.base == arch().sp && load.offset == 0 && second &&
         second->flow == Flow::kReturn;
}

std::string AuditedModule::Disassemble(uint64_t address) const {
  return decoder_->Disassemble(ReadingsAt(address).front(), code_.BytesAt(address));
}

SourcePosition AuditedModule::SourceAt(uint64_t address) {
  if (!lines_) lines_.emplace(module_);
  const SourceLine found = lines_->Find(address, {.inlined = false}).source;
  if (found.file.empty() || found.line <= 0) return {};
  const auto [file, is_new] = files_.try_emplace(found.file.data());
  if (is_new) {
    const std::filesystem::path directory = lines_->DirectoryAround(address);
    // libdw has put the directory in front of some names already.
    const bool is_whole =
        directory.is_relative() && found.file.starts_with(directory.string() + "/");
    file->second =
        (is_whole ? std::filesystem::path(found.file) : directory / found.file).lexically_normal();
  }
  return {&file->second, found.line};
}

}  // namespace truestack::audit
