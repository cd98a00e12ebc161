#include "generators/kernel_model/capture.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr uint32_t kDefaultStackSize = 8192;
constexpr uint32_t kMaxStackSize = 65528;

std::string RegisterNames(const Architecture& arch, uint64_t perf_mask) {
  std::vector<std::string> names;
  for (const Register& reg : arch.registers) {
    if (perf_mask & Bit(reg.perf)) names.push_back(reg.name);
  }
  return absl::StrJoin(names, ",");
}

// Returns 0 for `fp`.
absl::StatusOr<uint32_t> ParseStackSize(const std::string& call_graph) {
  if (call_graph == "fp") return 0;
  if (call_graph == "dwarf") return kDefaultStackSize;
  constexpr std::string_view kPrefix = "dwarf,";
  uint32_t size = 0;
  if (call_graph.starts_with(kPrefix) &&
      absl::SimpleAtoi(call_graph.substr(kPrefix.size()), &size) && size > 0 &&
      size <= kMaxStackSize) {
    return (size + 7) & ~7U;
  }
  return absl::InvalidArgumentError(absl::StrCat("--call-graph ", call_graph,
                                                 ": expected fp, dwarf, or dwarf,BYTES with 1 to ",
                                                 kMaxStackSize, " bytes"));
}

absl::StatusOr<uint64_t> ParseRegisters(const std::string& list, const Architecture& arch) {
  if (list == "all") return arch.FullPerfMask();
  if (list == "none") return 0;
  uint64_t mask = 0;
  for (const absl::string_view typed : absl::StrSplit(list, ',')) {
    const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(typed));
    const Register* reg = arch.FindRegister(name);
    for (const Register& other : arch.registers) {
      const bool is_lr = arch.has_lr() && other.dwarf == arch.lr;
      if ((!name.empty() && name == other.alias) || (is_lr && name == "lr")) reg = &other;
    }
    if (reg == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("--user-regs: ", std::string(arch.name), " has no register '", typed,
                       "'; use all, none, or some of ", RegisterNames(arch, UINT64_MAX)));
    }
    mask |= Bit(reg->perf);
  }
  return mask;
}

}  // namespace

absl::StatusOr<perf::Event> EventOfCapture(const CaptureFlags& flags, const Target& kernel) {
  using namespace perf;  // NOLINT(google-build-using-namespace): a dozen of its constants follow.
  const Architecture& arch = *kernel.arch;
  constexpr uint64_t kInstructions = 1;
  Event event = {
      .name = "instructions:u",
      .config = kInstructions,
      .period = std::max<uint64_t>(flags.period, 1),
      .sample_fields = kSampleIp | kSampleTid | kSampleTime | kSamplePeriod | kSampleCallchain,
      .flags = kFlagDisabled | kFlagInherit | kFlagExcludeKernel | kFlagExcludeHypervisor |
               kFlagMmap | kFlagComm | kFlagEnableOnExec | kFlagTask | kFlagSampleIdAll |
               kFlagMmap2 | kFlagCommExec,
      .ids = {1}};
  ASSIGN_OR_RETURN(event.user_stack_size, ParseStackSize(flags.call_graph));
  const bool dwarf = event.user_stack_size != 0;
  const std::string registers = flags.user_registers.value_or(dwarf ? "all" : "none");
  ASSIGN_OR_RETURN(event.user_registers, ParseRegisters(registers, arch));

  // perf widens the mask in the same two ways. It has no `none`, which is how we opt out of LR.
  if (dwarf) {
    event.sample_fields |= kSampleStackUser;
    event.flags |= kFlagExcludeUserCallchain | kFlagMmapData;
    event.user_registers |=
        Bits({arch.DwarfRegister(arch.pc).perf, arch.DwarfRegister(arch.sp).perf});
  } else if (const Register* added = arch.FindRegister(kernel.register_added_to_fp);
             added != nullptr && flags.user_registers != "none") {
    event.user_registers |= Bit(added->perf);
  }
  if (event.user_registers != 0) event.sample_fields |= kSampleRegsUser;
  return event;
}

std::string CaptureName(const perf::Event& event, const Architecture& arch) {
  const bool dwarf = event.user_stack_size != 0;
  std::string name = dwarf ? absl::StrCat("dwarf,", event.user_stack_size) : "fp";
  const bool all = event.user_registers == arch.FullPerfMask();
  if (dwarf ? all : event.user_registers == 0) return name;
  return absl::StrCat(name, "+", all ? "all" : RegisterNames(arch, event.user_registers));
}

}  // namespace truestack
