#include "golden/check/peers/in_process/mapped_files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "golden/check/peers/in_process/protocol.h"

// The runner is linked below the addresses that QEMU gives out first, and this above them. QEMU
// then puts the runner's stack and libraries elsewhere than it put the sampled process.
__attribute__((section(".free_end"), used, retain)) static uint64_t free_end = 1;

struct MappedFile {
  struct dl_phdr_info info;
  uintptr_t start;
  uintptr_t end;
};

static struct MappedFile* files;
static size_t file_count;
static uintptr_t free_start;
static size_t free_size;

static int (*next_iterate)(int (*)(struct dl_phdr_info*, size_t, void*), void*);
static int (*next_find_object)(void*, struct dl_find_object*);
static void* libgcc;

__attribute__((constructor)) static void FindLoadersFunctions(void) {
  next_iterate = dlsym(RTLD_NEXT, "dl_iterate_phdr");
  next_find_object = dlsym(RTLD_NEXT, "_dl_find_object");
  // backtrace() would load it later, perhaps into the sampled process's place.
  libgcc = dlopen("libgcc_s.so.1", RTLD_NOW);
}

// No instruction can reach it, so it is known by its size.
static bool IsFreeEnd(const ElfW(Phdr) * segment) {
  return segment->p_type == PT_LOAD && segment->p_memsz == sizeof(free_end);
}

static struct MappedFile Describe(struct dl_phdr_info info) {
  struct MappedFile file = {info, UINTPTR_MAX, 0};
  for (int i = 0; i < info.dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &info.dlpi_phdr[i];
    const uintptr_t start = info.dlpi_addr + segment->p_vaddr;
    if (segment->p_type != PT_LOAD || IsFreeEnd(segment)) continue;
    if (start < file.start) file.start = start;
    if (start + segment->p_memsz > file.end) file.end = start + segment->p_memsz;
  }
  return file;
}

static const struct MappedFile* FileAround(uintptr_t address) {
  for (size_t i = 0; i < file_count; ++i) {
    if (files[i].start <= address && address < files[i].end) return &files[i];
  }
  return NULL;
}

static int FindOwnFile(void* address, struct dl_find_object* result) {
  return (uintptr_t)address - free_start < free_size ? -1 : next_find_object(address, result);
}

bool IsRunnersCode(uintptr_t address) {
  struct dl_find_object unused;
  return FindOwnFile((void*)address, &unused) == 0;
}

// The loader lists the runner first.
static int NoteFreeRange(struct dl_phdr_info* runner, size_t size, void* unused) {
  (void)size, (void)unused;
  free_start = (Describe(*runner).end + kReplayPageSize - 1) & -kReplayPageSize;
  for (int i = 0; i < runner->dlpi_phnum; ++i) {
    if (IsFreeEnd(&runner->dlpi_phdr[i])) free_size = runner->dlpi_phdr[i].p_vaddr - free_start;
  }
  return 1;
}

void ReleaseFreeRange(void) {
  next_iterate(NoteFreeRange, NULL);
  munmap((void*)free_start, free_size);
}

// QEMU 7.2 lacks MAP_FIXED_NOREPLACE, but takes a hint if it can.
bool MapAt(uintptr_t address, size_t size, int protection, int fd, uint64_t offset) {
  void* place = mmap((void*)address, size, protection, MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0),
                     fd, (off_t)offset);
  if (place != (void*)address && place != MAP_FAILED) munmap(place, size);
  return place == (void*)address;
}

// None of it can be run.
static uintptr_t MapSegments(const struct dl_phdr_info* info, int fd) {
  uintptr_t done = 0;
  for (int i = 0; i < info->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &info->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W) != 0) continue;
    const uintptr_t first = info->dlpi_addr + segment->p_vaddr;
    const uintptr_t end = first + segment->p_filesz;
    uintptr_t start = first & -kReplayPageSize;
    if (start < done) start = done;
    if (start >= end) continue;
    if (!MapAt(start, end - start, PROT_READ, fd, (uintptr_t)(segment->p_offset + start - first)))
      return start;
    done = (end + kReplayPageSize - 1) & -kReplayPageSize;
  }
  return 0;
}

void AddFile(struct dl_phdr_info info) {
  // A signal handler may call this, though never while the runner is in malloc.
  files = realloc(files, (file_count + 1) * sizeof(*files));
  if (files == NULL) abort();
  files[file_count++] = Describe(info);
}

uintptr_t MapFile(const char* path, uintptr_t bias) {
  // QEMU would look for the plain path in the runner's sysroot first.
  char* rooted = NULL;
  if (asprintf(&rooted, "/proc/self/%s/%s", path[0] == '/' ? "root" : "cwd", path) < 0) abort();
  const int fd = open(rooted, O_RDONLY | O_CLOEXEC);
  ElfW(Ehdr) header = {};
  if (fd < 0 || pread(fd, &header, sizeof(header), 0) != sizeof(header)) return 0;
  const size_t size = header.e_phnum * sizeof(ElfW(Phdr));
  ElfW(Phdr)* segments = calloc(1, size);
  uintptr_t taken = 0;
  if (segments != NULL && pread(fd, segments, size, (off_t)header.e_phoff) == (ssize_t)size) {
    const struct dl_phdr_info info = {.dlpi_addr = bias,
                                      .dlpi_name = rooted,
                                      .dlpi_phdr = segments,
                                      .dlpi_phnum = header.e_phnum};
    AddFile(info);
    taken = MapSegments(&info, fd);
  }
  close(fd);
  return taken;
}

void RegisterTable(uintptr_t table) {
  void (*add)(uintptr_t table, void* notes, void* text, void* data) =
      dlsym(libgcc, "__register_frame_info_bases");
  if (add != NULL) add(table, calloc(16, sizeof(void*)), NULL, NULL);
}

// The rest take the place of the C library's. The files never change in one process, so an
// unwinder's caches stay good.

struct Visit {
  int (*callback)(struct dl_phdr_info*, size_t, void*);
  void* data;
};

// For a file with no name, libunwind reads /proc/self/maps at each frame, which QEMU makes slowly.
static int VisitWithName(struct dl_phdr_info* file, size_t size, void* argument) {
  const struct Visit* visit = argument;
  struct dl_phdr_info named = *file;
  if (named.dlpi_name[0] == '\0') named.dlpi_name = program_invocation_name;
  return visit->callback(&named, size < sizeof(named) ? size : sizeof(named), visit->data);
}

int dl_iterate_phdr(int (*callback)(struct dl_phdr_info*, size_t, void*), void* data) {
  for (size_t i = 0; i < file_count; ++i) {
    struct dl_phdr_info info = files[i].info;
    const int result = callback(&info, sizeof(info), data);
    if (result != 0) return result;
  }
  return next_iterate(VisitWithName, &(struct Visit){callback, data});
}

static const ElfW(Phdr) * TableOf(const struct MappedFile* file) {
  for (int i = 0; i < file->info.dlpi_phnum; ++i) {
    if (file->info.dlpi_phdr[i].p_type == DLFO_EH_SEGMENT_TYPE) return &file->info.dlpi_phdr[i];
  }
  return NULL;
}

int _dl_find_object(void* address, struct dl_find_object* result) {  // NOLINT: glibc's name.
  const struct MappedFile* file = FileAround((uintptr_t)address);
  if (file == NULL) return FindOwnFile(address, result);
  const ElfW(Phdr)* table = TableOf(file);
  *result = (struct dl_find_object){
      .dlfo_map_start = (void*)file->start,
      .dlfo_map_end = (void*)file->end,
      .dlfo_eh_frame = table == NULL ? NULL : (void*)(file->info.dlpi_addr + table->p_vaddr),
  };
#if DLFO_STRUCT_HAS_EH_COUNT
  result->dlfo_eh_count = table == NULL ? 0 : table->p_memsz / 8;
#endif
  return 0;
}

#if DLFO_STRUCT_HAS_EH_COUNT
void* __gnu_Unwind_Find_exidx(void* address, int* count) {  // NOLINT: the ABI's name.
  struct dl_find_object found;
  if (_dl_find_object(address, &found) != 0) return NULL;
  *count = found.dlfo_eh_count;
  return found.dlfo_eh_frame;
}
#endif

#if defined(__i386__) || defined(__s390__)
// Here the C library has an old copy of this, which asks the loader directly. A program that is
// linked with libgcc gets libgcc's.
const void* _Unwind_Find_FDE(void* pc, void* bases) {  // NOLINT: libgcc's name.
  static const void* (*find)(void*, void*);
  if (find == NULL) find = dlsym(libgcc, "_Unwind_Find_FDE");
  return find(pc, bases);
}
#endif
