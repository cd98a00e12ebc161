#include "bench/size/size_report.h"

#include <fmt/format.h>

namespace truestack {
namespace {

// Elsewhere perf has no names for registers, so it records all of them or none.
bool PerfNamesRegisters(const Masks& masks) {
  return masks.kernel == &Aarch64() || masks.kernel == &X86_64() || masks.kernel == &I686();
}

// Nothing if perf cannot be made to record just that.
std::optional<std::string> CommandFor(const SizeReport& report, const SizeRow& row) {
  const Masks& masks = report.masks;
  const std::string command = "perf record --call-graph " + report.CallGraphOf(row);
  if (row.registers == (row.dump != 0 ? masks.all : masks.added_to_fp)) return command;
  // Unlike the flag, the same term on the event adds no register.
  if (row.registers == 0) return "perf record -e cycles/call-graph=fp/";
  if (row.registers == masks.all) return command + " --user-regs";
  if (!PerfNamesRegisters(masks)) return std::nullopt;
  return command + " --user-regs=" + masks.Spell(row.registers);
}

// Why no row can be trusted to keep the accuracy, or nothing.
std::optional<std::string> Doubt(const SizeReport& report) {
  const std::optional<Accuracy>& own = report.recorded().accuracy;
  if (report.is_converted)
    return "A converted recording no longer has its captures. Measure the original.";
  if (!own) return "No stack could be unwound, so no capture is known to be as good.";
  if (report.recorded().dump != 0 && !report.has_stack_bytes)
    return "The samples hold no stack bytes, so they do not show how many are needed.";
  if (report.stacks_in_missing_files * 2 > own->stacks) {
    return fmt::format(
        "{} of {} stacks pass through files that were not found, so every capture looks alike. "
        "Name the files with --symfs.",
        report.stacks_in_missing_files, own->stacks);
  }
  return std::nullopt;
}

const SizeRow& Cheapest(const SizeReport& report, const Accuracy& wanted, bool for_perf) {
  const SizeRow* best = &report.recorded();
  bool is_usable = !for_perf || CommandFor(report, *best);
  for (const SizeRows& rows : report.by_dump) {
    for (const SizeRow& row : rows) {
      if (!row.accuracy || !row.accuracy->IsAsGoodAs(wanted) ||
          (for_perf && !CommandFor(report, row)) ||
          (is_usable && row.plain.samples >= best->plain.samples)) {
        continue;
      }
      best = &row;
      is_usable = true;
    }
  }
  return *best;
}

}  // namespace

CaptureAdvice Advise(const SizeReport& report) {
  CaptureAdvice advice = {&report.recorded()};
  const std::optional<Accuracy>& own = report.recorded().accuracy;
  if (!report.has_call_graph) {
    return {advice.row,
            "perf record --call-graph dwarf",
            {"The recording has no call graph. Record one, and measure again."}};
  }
  if (const std::optional<std::string> doubt = Doubt(report); doubt || !own) {
    advice.notes.push_back(doubt.value_or(""));
  } else {
    advice.row = &Cheapest(report, *own, /*for_perf=*/true);
    if (advice.row != &Cheapest(report, *own, /*for_perf=*/false))
      advice.notes.emplace_back("Fewer registers would do, but perf has no names for them here.");
    if (report.stacks_in_missing_files > 0) {
      advice.notes.push_back(fmt::format(
          "{} stacks pass through files that were not found, and may need more than this.",
          report.stacks_in_missing_files));
    }
    if (report.stacks_cut_by_dump > 0) {
      advice.notes.push_back(fmt::format(
          "{} stacks are already cut by the dump. `truestack explain` says what they need.",
          report.stacks_cut_by_dump));
    }
  }
  advice.command = CommandFor(report, *advice.row)
                       .value_or("perf record --call-graph " + report.CallGraphOf(*advice.row) +
                                 (advice.row->dump == 0 ? " --user-regs" : ""));
  return advice;
}

}  // namespace truestack
