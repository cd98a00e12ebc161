#include "golden/check/peers/replay/libunwind_session.h"

#include <dlfcn.h>

#include <algorithm>

#include "golden/check/peers/replay/libunwind_abi.h"
#include "golden/check/peers/replay/session.h"

namespace truestack::replay {
namespace {

using unw::Word;

struct Port {
  std::string_view arch;
  const char* name;    // In the library's name, and in its symbols.
  const char* search;  // Arm's adds .ARM.exidx to the DWARF one.
  int ip;              // UNW_REG_IP.
  std::array<int, 8> first_registers = {0, 1, 2, 3, 4, 5, 6, 7};  // By DWARF, as the rest are.
};

constexpr std::array kPorts = {
    Port{"i686", "x86", "dwarf_search_unwind_table", 8, {0, 2, 1, 3, 6, 7, 5, 4}},
    Port{"x86_64", "x86_64", "dwarf_search_unwind_table", 16},
    Port{"armv7", "arm", "search_unwind_table", 15},
    Port{"aarch64", "aarch64", "dwarf_search_unwind_table", 30},
};

class LibunwindSession final : public Session {
 public:
  LibunwindSession(const unw::Library& library, const Port& port, Process process)
      : library_(library), port_(port), process_(std::move(process)), memory_(process_) {
    static constexpr unw::Accessors kAccessors = {
        .find_proc_info = FindProcedure,
        .put_unwind_info = [](unw::Space, void*, void*) {},
        .get_dyn_info_list_addr = [](unw::Space, Word*, void*) { return unw::kNoInfo; },
        .access_mem = ReadMemory,
        .access_reg = ReadRegister,
        .access_fpreg = [](unw::Space, int, void*, int, void*) { return unw::kInvalid; },
        .resume = [](unw::Space, unw::Cursor*, void*) { return unw::kInvalid; },
        .get_proc_name = [](unw::Space, Word, char*, size_t, Word*,
                            void*) { return unw::kInvalid; }};
    space_ = library_.create_addr_space(&kAccessors, 0);
    library_.set_caching_policy(space_, unw::kCacheGlobal);
    // Its largest. The default of 128 rules is far too few for a large program.
    library_.set_cache_size(space_, size_t{1} << 15, 0);
  }
  LibunwindSession(const LibunwindSession&) = delete;
  LibunwindSession& operator=(const LibunwindSession&) = delete;
  ~LibunwindSession() override {
    if (debug_frames_owner == this) debug_frames_owner = nullptr;
    library_.destroy_addr_space(space_);
  }

  bool Unwind(const Capture& capture, std::vector<uint64_t>& addresses) override {
    capture_ = &capture;
    addresses.push_back(capture.registers[process_.pc]);
    unw::Cursor cursor;
    if (library_.init_remote(&cursor, space_, this) != 0) return false;
    while (addresses.size() < capture.max_frames()) {
      // unw_step(3): 0 means that the frame before was the last in the chain.
      if (const int result = library_.step(&cursor); result <= 0) return result == 0;
      Word ip = 0;
      if (library_.get_reg(&cursor, port_.ip, &ip) != 0) break;
      addresses.push_back(ip);
    }
    return false;
  }

 private:
  static LibunwindSession& Of(void* self) { return *static_cast<LibunwindSession*>(self); }

  static int ReadMemory(unw::Space /*space*/, Word address, Word* value, int write, void* self) {
    uint64_t word = 0;
    if (write != 0) return unw::kInvalid;
    const bool found = Of(self).memory_.ReadWord(*Of(self).capture_, address, word);
    *value = word;
    return found ? 0 : unw::kInvalid;
  }

  static int ReadRegister(unw::Space /*space*/, int reg, Word* value, int write, void* self) {
    const auto& first = Of(self).port_.first_registers;
    const int dwarf = reg >= 0 && reg < std::ssize(first) ? first[reg] : reg;
    if (write != 0 || !Of(self).capture_->Has(dwarf)) return unw::kBadRegister;
    *value = Of(self).capture_->registers[dwarf];
    return 0;
  }

  static int FindProcedure(unw::Space /*space*/, Word ip, void* info, int need_info, void* self) {
    for (const LoadedFile& file : Of(self).process_.files) {
      if (file.code_start <= ip && ip < file.code_end)
        return Of(self).SearchTables(file, ip, info, need_info);
    }
    return unw::kInvalid;
  }

  // In the order of libunwind's own ptrace accessors. perf's leave out .ARM.exidx.
  int SearchTables(const LoadedFile& file, Word ip, void* info, int need_info) {
    int result = unw::kNoInfo;
    const auto search = [&](unw::Table table) {
      result = library_.search_unwind_table(space_, ip, &table, info, need_info, this);
    };
    const auto remote = [&](int32_t format, Word base, Word data, Word length) {
      return unw::Table{.start = static_cast<Word>(file.code_start),
                        .end = static_cast<Word>(file.code_end),
                        .format = format,
                        .segment_base = base,
                        .length = length,
                        .data = data};
    };
    if (file.fde_count != 0) {
      search(remote(unw::kFormatRemoteTable, file.eh_frame_header, file.fde_table,
                    file.fde_count * 8 / sizeof(Word)));
    }
    if (unw::Table table = {}; result == unw::kNoInfo && FindDebugFrame(file, ip, table))
      search(table);
    if (result == unw::kNoInfo && file.exidx_size != 0)
      search(remote(unw::kFormatArmExidx, 0, file.exidx, file.exidx_size));
    return result;
  }

  bool FindDebugFrame(const LoadedFile& file, Word ip, unw::Table& table) const {
    if (!file.has_debug_frame || library_.dwarf_find_debug_frame == nullptr) return false;
    if (debug_frames_owner != this) library_.flush_cache(*library_.local_addr_space, 0, 0);
    debug_frames_owner = this;
    return library_.dwarf_find_debug_frame(0, &table, ip, file.bias, file.path.c_str(),
                                           file.code_start, file.code_end) != 0;
  }

  // libunwind keeps one list of .debug_frame sections, by address, for all its address spaces.
  static inline const LibunwindSession* debug_frames_owner = nullptr;

  unw::Library library_;
  const Port& port_;
  Process process_;
  Memory memory_;
  unw::Space space_;
  const Capture* capture_ = nullptr;  // For the accessors, during Unwind().
};

}  // namespace

SessionMaker LoadLibunwind(std::string_view arch, std::string& error) {
  const auto* port = std::ranges::find(kPorts, arch, &Port::arch);
  if (port == kPorts.end()) {
    error = "libunwind has no port to " + std::string(arch);
    return nullptr;
  }
  const std::string name = port->name;
  // The second library uses symbols of the first, and does not always say so.
  void* handle = dlopen("libunwind.so.8", RTLD_NOW | RTLD_GLOBAL);
  if (handle != nullptr) handle = dlopen(("libunwind-" + name + ".so.8").c_str(), RTLD_NOW);
  const auto bind = [&]<typename Pointer>(Pointer& pointer, const char* symbol) {
    pointer = reinterpret_cast<Pointer>(dlsym(handle, ("_U" + name + "_" + symbol).c_str()));
    return pointer != nullptr;
  };
  unw::Library library = {};
  if (handle == nullptr || !bind(library.create_addr_space, "create_addr_space") ||
      !bind(library.destroy_addr_space, "destroy_addr_space") ||
      !bind(library.set_caching_policy, "set_caching_policy") ||
      !bind(library.set_cache_size, "set_cache_size") ||
      !bind(library.flush_cache, "flush_cache") || !bind(library.init_remote, "init_remote") ||
      !bind(library.step, "step") || !bind(library.get_reg, "get_reg") ||
      !bind(library.search_unwind_table, port->search) ||
      !bind(library.local_addr_space, "local_addr_space")) {
    error = dlerror();
    return nullptr;
  }
  bind(library.dwarf_find_debug_frame, "dwarf_find_debug_frame");
  return [library, port](Process process) {
    return std::make_unique<LibunwindSession>(library, *port, std::move(process));
  };
}

}  // namespace truestack::replay
