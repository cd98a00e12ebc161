#include "golden/check/peers/replay/libdw_session.h"

#include <elfutils/libdwfl.h>

#include "golden/check/peers/replay/session.h"

namespace truestack::replay {
namespace {

constexpr pid_t kAnyThread = 1;

// Like the engine, it gets the mapped files and no separate debug files.
constexpr Dwfl_Callbacks kFileCallbacks = {
    .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                         GElf_Word, char**) { return -1; }};

class LibdwSession final : public Session {
 public:
  explicit LibdwSession(Process process)
      : process_(std::move(process)), memory_(process_), dwfl_(dwfl_begin(&kFileCallbacks)) {
    dwfl_report_begin(dwfl_);
    for (const LoadedFile& file : process_.files) {
      const char* path = file.path.c_str();
      dwfl_report_elf(dwfl_, path, path, -1, file.bias, /*add_p_vaddr=*/true);
    }
    dwfl_report_end(dwfl_, nullptr, nullptr);
    static constexpr Dwfl_Thread_Callbacks kCallbacks = {.next_thread = NextThread,
                                                         .get_thread = GetThread,
                                                         .memory_read = ReadMemory,
                                                         .set_initial_registers = SetRegisters};
    // libdw learns the architecture from the first file.
    attached_ = dwfl_attach_state(dwfl_, nullptr, kAnyThread, &kCallbacks, this);
  }
  LibdwSession(const LibdwSession&) = delete;
  LibdwSession& operator=(const LibdwSession&) = delete;
  ~LibdwSession() override { dwfl_end(dwfl_); }

  bool Unwind(const Capture& capture, std::vector<uint64_t>& addresses) override {
    capture_ = &capture;
    addresses_ = &addresses;
    if (attached_) dwfl_getthread_frames(dwfl_, kAnyThread, AddFrame, this);
    return false;
  }

 private:
  static const LibdwSession& Of(void* self) { return *static_cast<LibdwSession*>(self); }

  static pid_t NextThread(Dwfl* /*dwfl*/, void* /*self*/, void** /*thread*/) { return 0; }

  static bool GetThread(Dwfl* /*dwfl*/, pid_t /*tid*/, void* self, void** thread) {
    *thread = self;
    return true;
  }

  static bool ReadMemory(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* self) {
    return Of(self).memory_.ReadWord(*Of(self).capture_, address, *word);
  }

  static bool SetRegisters(Dwfl_Thread* thread, void* self) {
    const Capture& capture = *Of(self).capture_;
    for (int reg = 0; reg < std::ssize(capture.registers); ++reg) {
      const int column = Of(self).process_.columns[reg];
      if (capture.Has(reg)) dwfl_thread_state_registers(thread, column, 1, &capture.registers[reg]);
    }
    dwfl_thread_state_register_pc(thread, capture.registers[Of(self).process_.pc]);
    return true;
  }

  static int AddFrame(Dwfl_Frame* frame, void* self) {
    Dwarf_Addr pc = 0;
    if (!dwfl_frame_pc(frame, &pc, nullptr)) return DWARF_CB_ABORT;
    std::vector<uint64_t>& addresses = *Of(self).addresses_;
    addresses.push_back(pc);
    return addresses.size() < Of(self).capture_->max_frames() ? DWARF_CB_OK : DWARF_CB_ABORT;
  }

  Process process_;
  Memory memory_;
  Dwfl* dwfl_;
  bool attached_ = false;
  // For the callbacks, during Unwind().
  const Capture* capture_ = nullptr;
  std::vector<uint64_t>* addresses_ = nullptr;
};

}  // namespace

std::unique_ptr<Session> MakeLibdwSession(Process process) {
  return std::make_unique<LibdwSession>(std::move(process));
}

std::string LibdwVersion() { return dwfl_version(nullptr); }

}  // namespace truestack::replay
