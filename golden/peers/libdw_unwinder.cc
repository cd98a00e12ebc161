#include "golden/peers/libdw_unwinder.h"

#include <elfutils/libdwfl.h>

#include "unwind/engine/user_state.h"

namespace truestack {
namespace {

constexpr pid_t kAnyThread = 1;
constexpr size_t kMaxFrames = 1024;  // libdw does not notice when it goes in circles.

// Like the engine, it gets the mapped files and no separate debug files.
constexpr Dwfl_Callbacks kFileCallbacks = {
    .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                         GElf_Word, char**) { return -1; }};

}  // namespace

struct LibdwUnwinder::Walk {
  const Architecture& arch;
  const Registers& registers;
  StackDump stack;
  std::vector<uint64_t>& addresses;

  static const Walk& Of(void* unwinder) { return *static_cast<LibdwUnwinder*>(unwinder)->walk_; }

  static pid_t NextThread(Dwfl* /*session*/, void* /*unwinder*/, void** /*thread*/) { return 0; }

  static bool GetThread(Dwfl* /*session*/, pid_t /*tid*/, void* unwinder, void** thread) {
    *thread = unwinder;
    return true;
  }

  static bool ReadMemory(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* unwinder) {
    return Of(unwinder).stack.ReadWord(address, *word);
  }

  static bool SetRegisters(Dwfl_Thread* thread, void* unwinder) {
    const Walk& walk = Of(unwinder);
    for (int number = 0; number < kMaxRegisters; ++number) {
      if (!walk.registers.Has(number)) continue;
      const Dwarf_Word value = walk.registers[number];
      dwfl_thread_state_registers(thread, number, 1, &value);
    }
    dwfl_thread_state_register_pc(thread, walk.registers[walk.arch.pc]);
    return true;
  }

  static int AddFrame(Dwfl_Frame* frame, void* unwinder) {
    const Walk& walk = Of(unwinder);
    Dwarf_Addr pc = 0;
    if (!dwfl_frame_pc(frame, &pc, nullptr)) return DWARF_CB_ABORT;
    walk.addresses.push_back(pc & walk.arch.code_address_mask);
    return walk.addresses.size() < kMaxFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  }
};

LibdwUnwinder::LibdwUnwinder(const Architecture& arch)
    : arch_(arch), session_(dwfl_begin(&kFileCallbacks)) {}

LibdwUnwinder::~LibdwUnwinder() { dwfl_end(session_); }

void LibdwUnwinder::Map(const Mapping& mapping) {
  const ElfFile* file = mapping.module->file();
  if (file == nullptr) return;
  const std::optional<uint64_t> linked = file->AddressOfOffset(mapping.file_offset);
  if (!linked || !reported_.insert(mapping.module).second) return;
  const char* path = file->path().c_str();
  dwfl_report_begin_add(session_);
  dwfl_report_elf(session_, path, path, -1, mapping.start - *linked, /*add_p_vaddr=*/true);
  dwfl_report_end(session_, nullptr, nullptr);

  // libdw learns the architecture from the first file.
  static constexpr Dwfl_Thread_Callbacks kCallbacks = {.next_thread = Walk::NextThread,
                                                       .get_thread = Walk::GetThread,
                                                       .memory_read = Walk::ReadMemory,
                                                       .set_initial_registers = Walk::SetRegisters};
  if (!attached_) attached_ = dwfl_attach_state(session_, nullptr, kAnyThread, &kCallbacks, this);
}

void LibdwUnwinder::Unwind(const perf::Sample& sample, std::vector<uint64_t>& addresses) {
  addresses.clear();
  Registers registers;
  ReadRegisters(sample, arch_, registers);
  if (!attached_ || !registers.Has(arch_.pc) || !registers.Has(arch_.sp)) return;
  Walk walk = {arch_, registers, StackDump(arch_, registers[arch_.sp], sample.stack), addresses};
  walk_ = &walk;
  dwfl_getthread_frames(session_, kAnyThread, Walk::AddFrame, this);
  walk_ = nullptr;
}

}  // namespace truestack
