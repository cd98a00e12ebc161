// The steps of a walk through a program's start-up, whose functions need no return address because
// they never return.
#include "unwind/engine/walk/apply_rule.h"
#include "unwind/engine/walk/whole_step.h"

namespace truestack {
namespace {

bool IsCLibrary(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path.starts_with("libc.so") || path.starts_with("libc-") || path.starts_with("ld-musl");
}

// A static program has its own copy of the library.
std::optional<uint64_t> FindReturnFromMain(PlaceCache& places, const Task& task,
                                           const Module* program) {
  for (const auto& [end, mapping] : task.user.by_end()) {
    if (mapping.module != program && !IsCLibrary(mapping.module->path())) continue;
    const std::optional<CodeAddress> found = places.ReturnFromMain(*mapping.module, *task.arch);
    if (!found) continue;
    const uint64_t offset = found->address - mapping.file_offset;
    if (offset < mapping.end - mapping.start)
      return mapping.start + offset + (found->thumb ? 1 : 0);
  }
  return std::nullopt;
}

}  // namespace

// The C library's frame must be where that call would have it, which its own return address shows.
std::optional<Stop> WholeStep::ReturnFromMain(const Rule& rule) {
  Note(Evidence::kCalledMain);
  const std::optional<uint64_t> return_address = FindReturnFromMain(places_, task_, place_->module);
  if (!return_address || !registers_.Has(arch_.sp)) return Stop::kAmbiguousCode;
  Registers library;
  library.Set(arch_.sp, registers_[arch_.sp] + rule.cfa_offset);
  library.Set(arch_.pc, *return_address);
  const Rule& next = places_.RuleOf(CallerAt(library));
  Registers outer = library;
  if (const std::optional<Stop> stop = next.stop ? next.stop : ApplyRule(next, arch_, dump_, outer))
    return stop == Stop::kEndOfDump ? stop : Stop::kAmbiguousCode;
  if (!MayReturnTo(outer)) return Stop::kAmbiguousCode;
  registers_ = rule.lost_main == Rule::kPopped ? outer : library;
  method_ = rule.method;
  return std::nullopt;
}

// musl's entry point clears LR and only jumps, so the first function that makes a call has no
// caller. A wrong rule may read a null too, but not right under what the kernel puts on a new
// stack: the number of arguments, a pointer to each, and a null.
bool WholeStep::IsAtInitialStack() const {
  constexpr uint64_t kMostArgumentBytes = 8 << 20;
  if (registers_[arch_.pc] != 0 || interrupted_ || !registers_.Has(arch_.sp)) return false;
  const uint64_t sp = registers_[arch_.sp];
  uint64_t count = 0;
  uint64_t first = 0;
  uint64_t end = 0;
  if (!dump_.ReadWord(sp, count) || count == 0 || count > kMostArgumentBytes) return false;
  const uint64_t after_last = sp + (count + 1) * arch_.word_size;
  return dump_.ReadWord(sp + arch_.word_size, first) && first - after_last < kMostArgumentBytes &&
         dump_.ReadWord(after_last, end) && end == 0;
}

}  // namespace truestack
