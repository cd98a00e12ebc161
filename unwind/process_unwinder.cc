#include "unwind/process_unwinder.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

const Register* RegisterCalled(const Architecture& arch, std::string_view name) {
  for (const auto& [role, dwarf] :
       {std::pair("pc", arch.pc), {"sp", arch.sp}, {"fp", arch.fp}, {"lr", arch.lr}}) {
    if (name == role && dwarf != kNoRegister && arch.FindRegister(name) == nullptr)
      return &arch.DwarfRegister(dwarf);
  }
  const auto found = std::ranges::find_if(arch.registers, [&](const Register& reg) {
    return reg.name == name || (!name.empty() && reg.alias == name);
  });
  return found == arch.registers.end() ? nullptr : &*found;
}

ProcessUnwinder::Frame Publish(const Frame& frame) {
  return {.address = frame.has_address() ? std::optional(frame.address) : std::nullopt,
          .module = frame.module == nullptr ? std::string_view() : frame.module->path(),
          .file_offset = frame.file_offset,
          .method = NameOf(frame.method),
          .is_return_address = frame.is_return_address,
          .after_gap = frame.after_gap,
          .module_key = frame.module};
}

}  // namespace

struct ProcessUnwinder::State {
  State(const Architecture& described, Options options)
      : arch(described),
        header{.byte_order = arch.byte_order, .arch = std::string(arch.name)},
        modules(
            header, {.symfs = std::move(options.symfs)},
            options.warn ? std::move(options.warn) : [](const std::string&) {}) {}

  const Architecture& arch;
  perf::Header header;
  ModuleStore modules;
  AddressSpace user;
  AddressSpace kernel;
  Unwinder engine;
  truestack::Stack unwound;
};

absl::StatusOr<ProcessUnwinder> ProcessUnwinder::Create(Options options) {
  const Architecture* arch = ArchitectureOfUname(options.arch);
  if (arch == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("no architecture '", options.arch, "'; use one of ", ArchitectureNames()));
  }
  return ProcessUnwinder(std::make_unique<State>(*arch, std::move(options)));
}

ProcessUnwinder::ProcessUnwinder(std::unique_ptr<State> state) : state_(std::move(state)) {}
ProcessUnwinder::ProcessUnwinder(ProcessUnwinder&& other) noexcept = default;
ProcessUnwinder& ProcessUnwinder::operator=(ProcessUnwinder&& other) noexcept = default;
ProcessUnwinder::~ProcessUnwinder() = default;

absl::Status ProcessUnwinder::Map(const Mapping& mapping) {
  if (mapping.start >= mapping.end)
    return absl::InvalidArgumentError(mapping.path + ": the mapping does not end after its start");
  if (mapping.build_id.size() % 2 != 0 ||
      !std::ranges::all_of(mapping.build_id, absl::ascii_isxdigit))
    return absl::InvalidArgumentError(mapping.path + ": the build ID is not hexadecimal bytes");
  const std::string build_id = absl::HexStringToBytes(mapping.build_id);
  const Module& module =
      state_->modules.Get({.start = mapping.start, .path = mapping.path, .build_id = build_id});
  state_->user.Map({mapping.start, mapping.end, mapping.file_offset, &module});
  return absl::OkStatus();
}

void ProcessUnwinder::Unmap(uint64_t start, uint64_t end) { state_->user.Unmap(start, end); }

absl::StatusOr<ProcessUnwinder::Stack> ProcessUnwinder::Unwind(
    const std::vector<Register>& registers, std::span<const uint8_t> stack) {
  const Architecture& arch = state_->arch;
  perf::Event event;
  std::array<uint64_t, 64> values = {};
  for (const Register& given : registers) {
    const truestack::Register* reg = RegisterCalled(arch, given.name);
    if (reg == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat(std::string(arch.name), " has no register '", std::string(given.name), "'"));
    }
    event.user_registers |= Bit(reg->perf);
    values[reg->perf] = given.value;
  }
  const uint64_t needed =
      Bits({arch.DwarfRegister(arch.pc).perf, arch.DwarfRegister(arch.sp).perf});
  if ((event.user_registers & needed) != needed)
    return absl::InvalidArgumentError("the registers must include pc and sp");

  // A sample holds only the registers of its mask, in order.
  size_t count = 0;
  for (uint64_t left = event.user_registers; left != 0; left &= left - 1)
    values[count++] = values[std::countr_zero(left)];
  const perf::Sample sample = {
      .event = &event, .registers = perf::Words(std::span(values).first(count)), .stack = stack};
  truestack::Stack& unwound = state_->unwound;
  state_->engine.Unwind({"", &arch, state_->user, state_->kernel}, sample, unwound);

  Stack result = {.complete = unwound.complete(), .stop = NameOf(unwound.stop)};
  result.frames.reserve(unwound.frames.size());
  for (const truestack::Frame& frame : unwound.frames) result.frames.push_back(Publish(frame));
  return result;
}

std::string ProcessUnwinder::SymbolOf(const Frame& frame) {
  const std::optional<FrameName> name =
      NameAt(static_cast<const Module*>(frame.module_key),
             frame.file_offset - (frame.is_return_address ? 1 : 0));
  return name ? Demangle(name->symbol) : "";
}

}  // namespace truestack
