// The part of libunwind's binary interface that remote unwinding needs, for the architecture
// that this is compiled for. Debian has no cross headers for it, and the library loads at run time.
#pragma once

#include <array>
#include <cstdint>

namespace truestack::replay::unw {

using Word = uintptr_t;
using Space = void*;

inline constexpr int kBadRegister = -3;
inline constexpr int kInvalid = -8;
inline constexpr int kNoInfo = -10;
inline constexpr int kCacheGlobal = 1;
inline constexpr int32_t kFormatRemoteTable = 2;
inline constexpr int32_t kFormatArmExidx = 3;

// unw_cursor_t, at its largest, which is Arm's.
struct Cursor {
  alignas(16) std::array<Word, 4096> opaque;
};

// unw_dyn_info_t, holding a remote table.
struct Table {
  void* next;
  void* previous;
  Word start;
  Word end;
  Word global_pointer;
  int32_t format;
  int32_t padding;
  Word load_offset;
  Word name;
  Word segment_base;
  Word length;
  Word data;
  Word rest_of_union;
};

// unw_accessors_t.
struct Accessors {
  int (*find_proc_info)(Space, Word ip, void* info, int need_unwind_info, void* self);
  void (*put_unwind_info)(Space, void* info, void* self);
  int (*get_dyn_info_list_addr)(Space, Word* address, void* self);
  int (*access_mem)(Space, Word address, Word* value, int write, void* self);
  int (*access_reg)(Space, int reg, Word* value, int write, void* self);
  int (*access_fpreg)(Space, int reg, void* value, int write, void* self);
  int (*resume)(Space, Cursor* cursor, void* self);
  int (*get_proc_name)(Space, Word address, char* name, std::size_t size, Word* offset, void* self);
  std::array<void*, 8> added_since_1_6;  // They are optional, but the library copies them.
};

// The exported symbols, without the prefix that names the architecture.
struct Library {
  Space (*create_addr_space)(const Accessors*, int byte_order);
  void (*destroy_addr_space)(Space);
  int (*set_caching_policy)(Space, int policy);
  int (*set_cache_size)(Space, std::size_t entries, int flags);
  void (*flush_cache)(Space, Word start, Word end);
  int (*init_remote)(Cursor*, Space, void* self);
  int (*step)(Cursor*);
  int (*get_reg)(Cursor*, int reg, Word* value);
  int (*search_unwind_table)(Space, Word ip, Table*, void* info, int need_unwind_info, void* self);
  Space* local_addr_space;
  // Null in a build that does not read .debug_frame.
  int (*dwarf_find_debug_frame)(int found, Table*, Word ip, Word bias, const char* path, Word start,
                                Word end);
};

}  // namespace truestack::replay::unw
