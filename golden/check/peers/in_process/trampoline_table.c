#include "golden/check/peers/in_process/trampoline_table.h"

#include <string.h>

#include "golden/check/peers/in_process/mapped_files.h"
#include "golden/check/peers/in_process/protocol.h"

enum { kCfaExpression = 0x0f, kExpression = 0x10, kAddress = 0x03, kDereference = 0x06 };

static _Alignas(8) uint8_t table[1024];
static size_t size;

static void Put(const void* bytes, size_t count) {
  memcpy(table + size, bytes, count);
  size += count;
}

#define PUT(type, ...) Put((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void EndEntry(size_t start) {
  size += -size % 8;
  memcpy(table + start, &(uint32_t){size - start - 4}, 4);
}

void DescribeTrampoline(uintptr_t trampoline, const uint64_t* fields, const uintptr_t* words) {
  enum { kCie = 16, kLength = 32 };
  // .eh_frame_hdr with no index, and then a CIE for a signal frame with absolute addresses.
  PUT(uint8_t, 1, 0, 0xff, 0xff);
  PUT(uintptr_t, (uintptr_t)table + kCie);
  size = kCie + 8;
  PUT(uint8_t, 1, 'z', 'R', 'S', 0, 1, 0x7c);
  uint8_t* return_column = &table[size++];
  PUT(uint8_t, 1, 0);
  EndEntry(kCie);

  const size_t fde = size;
  PUT(uint32_t, 0, fde + 4 - kCie);
  PUT(uintptr_t, trampoline - 4, kLength);
  PUT(uint8_t, 0);
  for (uint64_t count = *fields++; count > 0; --count, fields += 3) {
    const uint64_t role = fields[2];
    if (role == 0) return;
    if (role & kIsStackPointer) {
      PUT(uint8_t, kCfaExpression, 2 + sizeof(uintptr_t), kAddress);
    } else {
      PUT(uint8_t, kExpression, role, 1 + sizeof(uintptr_t), kAddress);
    }
    PUT(uintptr_t, (uintptr_t)&words[fields[0]]);
    if (role & kIsStackPointer) PUT(uint8_t, kDereference);
    if (role & kIsPc) *return_column = role;
  }
  EndEntry(fde);

  static ElfW(Phdr) segments[2];
  segments[0] = (ElfW(Phdr)){
      .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_vaddr = trampoline - 4, .p_memsz = kLength};
  segments[1] = (ElfW(Phdr)){
      .p_type = PT_GNU_EH_FRAME, .p_vaddr = (uintptr_t)table, .p_memsz = sizeof(table)};
  AddFile((struct dl_phdr_info){.dlpi_name = "[vdso]", .dlpi_phdr = segments, .dlpi_phnum = 2});
}
