#include "unwind/engine/tables/go/go_table.h"

#include <elf.h>

namespace truestack {
namespace {

constexpr char kGoSection[] = ".gopclntab";
// Far more than Go allows, and so small that no sum overflows.
constexpr int32_t kLargestGoFrame = 1 << 30;

// The runtime's signal handler enters these as if the interrupted instruction had called them.
bool IsInjected(std::string_view name) {
  return name == "runtime.asyncPreempt" || name == "runtime.sigpanic" ||
         name == "runtime.sigpanic0";
}

// The handler first saves LR in the smallest frame that Go's ABI allows.
int32_t InjectedFrameSize(const Architecture& arch) {
  return arch.elf_machine == EM_AARCH64 ? 16 : arch.elf_machine == EM_PPC64 ? 32 : arch.word_size;
}

// `first_size` is that of the function's frame, which assembly may then add to.
Rule RuleOfGoFrame(const Architecture& arch, const GoFunction& function, int32_t size,
                   int32_t first_size) {
  // It has released more than its own frame.
  if (size < 0) return Rule::Stopping(Stop::kAmbiguousCode);
  if (size > kLargestGoFrame || first_size > kLargestGoFrame)
    return Rule::Stopping(Stop::kBadTable);
  const bool is_injected = IsInjected(function.name);
  const int32_t above =
      arch.has_lr() && is_injected ? InjectedFrameSize(arch) : arch.pushed_by_call();
  const auto link = static_cast<uint8_t>(arch.return_register());
  const Location above_frame = {Location::kAtCfa, link, -above};
  const Location stored = size == 0 ? Location{Location::kInRegister, link, link}
                                    : Location{Location::kAtCfa, link, -above - first_size};
  return {.is_signal_frame = is_injected,
          .loses_registers = true,
          .cfa_register = static_cast<uint8_t>(arch.sp),
          .cfa_offset = size + above,
          .return_address = arch.has_lr() ? stored : above_frame,
          .evidence = is_injected ? Evidence::kGoPreemption : EvidenceSet(),
          .saved = decltype(Rule::saved)(is_injected && arch.has_lr() ? 1 : 0, above_frame)};
}

// Calls `visit` with the end and the rule of each run of instructions, while it returns true.
template <typename Visit>
void ForEachGoRow(const Architecture& arch, GoValues sizes, const GoFunction& function,
                  uint64_t from, Visit visit) {
  for (int32_t first_size = 0; sizes.Next();) {
    if (first_size <= 0) first_size = sizes.value();
    if (sizes.end() > from &&
        !visit(sizes.end(), RuleOfGoFrame(arch, function, sizes.value(), first_size))) {
      return;
    }
  }
}

// Nothing where the frame's size decides.
std::optional<Rule> StopInGo(const GoFunction& function) {
  // Every goroutine's first function returns to it.
  if (function.name == "runtime.goexit")
    return Rule::Stopping(Stop::kOutermost, Evidence::kGoStart);
  if (function.flags & GoFunction::kWritesSp)
    return Rule::Stopping(Stop::kSwitchingStacks, Evidence::kGoSwitch);
  return std::nullopt;
}

class GoTable final : public UnwindTable {
 public:
  GoTable(const Architecture& arch, const GoFunctions& functions)
      : arch_(arch), functions_(functions) {}

  Method method() const override { return Method::kGo; }
  bool holds_only_at_calls() const override { return false; }

  std::optional<TableEntry> Find(uint64_t address) override {
    return EntryOf(functions_.Find(address));
  }

  Rule Compile(const TableEntry& entry, uint64_t address) override {
    const std::optional<GoFunction> function = functions_.Find(entry.start);
    if (!function) return Rule::Stopping(Stop::kBadTable);
    if (std::optional<Rule> stop = StopInGo(*function)) return *std::move(stop);
    Rule found = Rule::Stopping(Stop::kNoRule);
    ForEachGoRow(arch_, functions_.FrameSizes(*function), *function, address,
                 [&](uint64_t, Rule rule) {
                   found = std::move(rule);
                   return false;
                 });
    return found;
  }

  std::vector<TableEntry> Entries() override {
    std::vector<TableEntry> entries;
    for (size_t index = 0; index < functions_.size(); ++index) {
      if (const std::optional<TableEntry> entry = EntryOf(functions_.At(index)))
        entries.push_back(*entry);
    }
    return entries;
  }

  std::vector<TableRow> RowsOf(const TableEntry& entry) override {
    std::vector<TableRow> rows;
    const auto add = [&](uint64_t end, Rule rule) {
      const uint64_t start = rows.empty() ? entry.start : rows.back().end;
      for (uint64_t left = arch_.callee_saved; left != 0; left &= left - 1)
        rule.saved.push_back({Location::kUndefined, static_cast<uint8_t>(std::countr_zero(left))});
      if (start < end && start < entry.end)
        rows.push_back({start, std::min(end, entry.end), std::move(rule)});
      return end < entry.end;
    };
    const std::optional<GoFunction> function = functions_.Find(entry.start);
    const std::optional<Rule> stop =
        function ? StopInGo(*function) : Rule::Stopping(Stop::kBadTable);
    if (function && !stop)
      ForEachGoRow(arch_, functions_.FrameSizes(*function), *function, entry.start, add);
    add(entry.end, stop.value_or(Rule::Stopping(Stop::kNoRule)));
    return rows;
  }

  void CopyTo(TableExcerpt& excerpt) const override {
    std::vector<GoFunction> kept;
    for (size_t index = 0; index < functions_.size(); ++index) {
      const std::optional<GoFunction> function = functions_.At(index);
      if (function && (kept.empty() || kept.back().end <= function->start) &&
          excerpt.HasCodeWithin(function->start, function->end)) {
        kept.push_back(*function);
      }
    }
    if (kept.empty()) return;
    excerpt.Append(kGoSection, AsBytes(EncodeGoFunctions(arch_, functions_.quantum(), kept)));
  }

 private:
  std::optional<TableEntry> EntryOf(const std::optional<GoFunction>& function) {
    if (!function || function->frame_sizes.empty()) return std::nullopt;
    return TableEntry{this, kGoSection, function->offset, function->start, function->end};
  }

  const Architecture& arch_;
  const GoFunctions& functions_;
};

}  // namespace

std::unique_ptr<UnwindTable> MakeGoTable(const Architecture& arch, const GoFunctions& functions) {
  return std::make_unique<GoTable>(arch, functions);
}

std::optional<Location> GoSavedFramePointer(const Architecture& arch, const Rule& rule) {
  const bool keeps_records = arch.elf_machine == EM_X86_64 || arch.elf_machine == EM_AARCH64;
  if (!keeps_records || rule.stop || rule.cfa_offset == arch.pushed_by_call()) return std::nullopt;
  return Location{Location::kAtCfa, static_cast<uint8_t>(arch.fp),
                  rule.return_address.operand - arch.word_size};
}

}  // namespace truestack
