#include "unwind/explain/remedy.h"

#include <fmt/format.h>

namespace truestack {
namespace {

std::string SizeRemedy(const DumpNeed& need) {
  std::string text = fmt::format("Record with --call-graph dwarf,{}. ", need.Recommended());
  if (need.basis == DumpNeed::kLowerBound) {
    return text + fmt::format(
                      "At least {} bytes are needed. That is only a lower bound, as nothing in the "
                      "recording shows where the stack ends; a recording at perf's limit will.",
                      need.bytes);
  }
  text += need.basis == DumpNeed::kMeasured
              ? fmt::format("{} bytes are needed, going by where complete stacks end", need.bytes)
              : fmt::format("At most {} bytes are needed, going by where the stack's mapping ends",
                            need.bytes);
  if (need.bytes_for_most < need.bytes)
    text += fmt::format("; {} would do for 90% of them", need.bytes_for_most);
  return text + ".";
}

Advice ForShortDump(const Finding& finding) {
  const DumpNeed& need = *finding.need;
  std::string remedy = need.bytes == 0 ? "" : SizeRemedy(need);
  if (need.beyond_limit > 0) {
    remedy += fmt::format(
        "{}No dump can hold {} of these samples: their stacks are up to {} bytes deep or more, and "
        "perf's limit is {}, less the sample's other fields. For those, build with "
        "-fno-omit-frame-pointer and record with --call-graph fp.",
        remedy.empty() ? "" : " ", need.beyond_limit, need.deepest, kLargestDump);
  }
  remedy += " Without recording again, `script --join` and `report --join` may complete some.";
  return {fmt::format("The stack dump of {} bytes is too short.", finding.dump_size), remedy};
}

std::string FileRemedy(const Finding& finding) {
  const std::string which =
      finding.build_id.empty() ? "the recorded file" : "the file with build ID " + finding.build_id;
  if (finding.module == kVdsoPath) {
    return fmt::format(
        "Copy {} to DIR/[vdso] and give --symfs DIR. The recorded machine keeps it under "
        "~/.debug/[vdso].",
        which);
  }
  return fmt::format("Copy {} to DIR{} and give --symfs DIR. `truestack info` lists any others.",
                     which, finding.module);
}

}  // namespace

Advice AdviceFor(const Finding& finding) {
  const std::string& module = finding.module;
  const std::string& reg = finding.register_name;
  switch (finding.cause) {
    case Cause::kShortDump:
      return ForShortDump(finding);
    case Cause::kUnreadableStack:
      return {
          "The kernel copied fewer stack bytes than it was asked for, and the walk needs more.",
          "A larger dump will not help. The copy stops at a page that is not in memory, as "
          "when a new frame has not been touched yet. --call-graph fp reads only frame records."};
    case Cause::kOtherStack:
      return {"A signal handler runs on its own stack, and the dump holds only that one.",
              "No dump size will help. Install the handler without SA_ONSTACK, or build with "
              "-fno-omit-frame-pointer and record with --call-graph fp."};
    case Cause::kBelowSp:
      return {fmt::format("Code in {} keeps what the walk needs below SP, where no dump reaches.",
                          module),
              "Build it with -mno-red-zone."};
    case Cause::kNoCallGraph:
      return {"The samples hold no user call graph.",
              "Record with --call-graph dwarf, or with --call-graph fp if the code has frame "
              "pointers."};
    case Cause::kMissingRegister:
      return {fmt::format("The register {} was not recorded.", reg),
              finding.dump_size == 0
                  ? fmt::format("Record with --user-regs={}, or with --call-graph dwarf.", reg)
                  : fmt::format("Add {} to --user-regs, or leave that flag out.", reg)};
    case Cause::kLostRegister:
      return {fmt::format("The rule needs {}, and an inner frame's rule does not restore it.", reg),
              "Find that frame with --sample, and give its function a table that does."};
    case Cause::kMissingFile:
      return {fmt::format("{} was not found.", module), FileRemedy(finding)};
    case Cause::kWrongFile:
      return {
          fmt::format("The wrong file was found for {}, and refused: {}.", module, finding.refusal),
          FileRemedy(finding)};
    case Cause::kUnverifiedFile:
      return {
          fmt::format("The walk fails in {}. The recording has no build ID for it, so it may "
                      "be the wrong file.",
                      module),
          "Check that the file is the one that ran. Link with -Wl,--build-id and record with "
          "--buildid-mmap to have that checked. If it is the one, its unwind tables are at fault."};
    case Cause::kNoTable:
      return {
          fmt::format("{} has no unwind table there, and its code gives no sure answer.", module),
          "Build it with -fasynchronous-unwind-tables, add .cfi directives to its assembly, or "
          "install its debug file if that has .debug_frame."};
    case Cause::kBadTable:
      return {fmt::format("The unwind table of {} is damaged, or leads to no caller.", module),
              "See the rule with --sample, and correct the .cfi directives of that function or "
              "the one below it."};
    case Cause::kGeneratedCode:
      return {fmt::format("The code in {} has no file, and so no table.", module),
              "Have its generator keep frame pointers, as java's -XX:+PreserveFramePointer does. "
              "A caller may still be skipped, which is why such stacks are not called complete."};
    case Cause::kNoFramePointer:
      return {fmt::format("The frame-pointer chain breaks in {}, or in its caller.", module),
              "Record with --call-graph dwarf, or build it and its callers with "
              "-fno-omit-frame-pointer (on 32-bit Arm, also -marm -mapcs-frame)."};
    case Cause::kSkippedCaller:
      return {fmt::format("A function in {} has no frame record at that instruction, so the chain "
                          "skips its caller.",
                          module),
              "Record with --call-graph dwarf. Building with -fno-omit-frame-pointer "
              "-mno-omit-leaf-frame-pointer leaves such gaps only in prologues and epilogues."};
    case Cause::kDepthLimit:
      return {"The chain is as long as it may be.",
              "Raise the sysctl kernel.perf_event_max_stack, and any max-stack of the event."};
    case Cause::kUnmapped:
      return {"The recording maps no code at the address.",
              "A few are normal during exec, when the registers are still the old program's. "
              "Otherwise its MMAP record was lost or never written. Record with a larger "
              "--mmap-pages, and with the right to read the process's /proc/PID/maps."};
    case Cause::kSwitchingStacks:
      return {"The thread is inside longjmp, setcontext or a throw, between two stacks.",
              "None is needed: there is no one stack at that instant."};
    case Cause::kNoUserState:
      return {
          "The sample has no user stack: it is of a kernel thread, the idle task, a virtual "
          "machine, or a task that is starting or ending.",
          "None is needed. Record with --all-user to leave such samples out."};
    case Cause::kConverted:
      return {"The recording was converted, and no longer holds what would show the cause.",
              "Give the original recording."};
    case Cause::kUnknownArchitecture:
      break;
  }
  return {"The architecture is unknown, so only what the kernel wrote is shown.",
          "truestack unwinds " + ArchitectureNames() +
              ". If it is one of those, give the binaries with --symfs; if not, use its own perf."};
}

Advice SharedAdviceFor(const Finding& finding) {
  Advice advice = AdviceFor(finding);
  const bool needs_file =
      finding.cause == Cause::kMissingFile || finding.cause == Cause::kWrongFile;
  if (!needs_file || finding.module == kVdsoPath) return advice;
  if (!finding.build_id.empty())
    advice.problem += " The recorded build ID is " + finding.build_id + ".";
  return {advice.problem,
          "Copy each recorded file to its path under DIR, and give --symfs DIR. `truestack info` "
          "lists any others."};
}

}  // namespace truestack
