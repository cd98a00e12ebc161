// The part of QEMU's plugin API that versions 1 to 6 share. Debian ships no header for it.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
struct qemu_plugin_tb;
struct qemu_plugin_insn;

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t id, qemu_plugin_tb*));
void qemu_plugin_register_vcpu_tb_exec_cb(qemu_plugin_tb*, void (*)(unsigned vcpu, void* data),
                                          int flags, void* data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id,
                                          void (*)(uint64_t id, unsigned vcpu, int64_t number,
                                                   uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                                   uint64_t, uint64_t, uint64_t));
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id,
                                              void (*)(uint64_t id, unsigned vcpu, int64_t number,
                                                       int64_t result));
size_t qemu_plugin_tb_n_insns(const qemu_plugin_tb*);
uint64_t qemu_plugin_tb_vaddr(const qemu_plugin_tb*);
qemu_plugin_insn* qemu_plugin_tb_get_insn(const qemu_plugin_tb*, size_t index);
size_t qemu_plugin_insn_size(const qemu_plugin_insn*);
void* qemu_plugin_insn_haddr(const qemu_plugin_insn*);
}
// NOLINTEND(readability-identifier-naming)

namespace truestack::qemu {

inline constexpr int kCallbackReadsRegisters = 1;
inline constexpr int kCallbackWritesRegisters = 2;

// The start of qemu_info_t.
struct Info {
  const char* target_name;
  int oldest_version;
  int version;
};

// The public part of GLib's GArray and GByteArray.
struct Array {
  uint8_t* data;
  unsigned length;
};

// Finds what only some versions export. Linking to it would keep the others from loading us.
struct Binder {
  template <typename Pointer>
  void operator()(Pointer& pointer, const std::string& name) {
    pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name.c_str()));
    if (pointer == nullptr) missing = name;
  }

  bool FoundAll() const {
    if (missing.empty()) return true;
    std::fprintf(stderr, "truestack: this QEMU does not export %s; try --recorder stub\n",
                 missing.c_str());
    return false;
  }

  std::string missing;
};

}  // namespace truestack::qemu
