#include "unwind/process/running_kernel.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "unwind/io/child_process.h"
#include "unwind/io/descriptor.h"
#include "unwind/io/regular_file.h"
#include "unwind/perf_data/features.h"
#include "unwind/process/module.h"

namespace truestack {
namespace {

std::unique_ptr<ElfFile> VdsoOfProcess(const std::string& process) {
  std::ifstream maps("/proc/" + process + "/maps");
  for (std::string line; std::getline(maps, line);) {
    if (!line.ends_with(kVdsoPath)) continue;
    std::streamoff start = 0;
    std::streamoff end = 0;
    (std::istringstream(line) >> std::hex >> start).ignore() >> end;
    std::string image(end - start, '\0');
    std::ifstream memory("/proc/" + process + "/mem");
    if (!memory.seekg(start).read(image.data(), end - start)) break;
    return ElfFile::FromImage(std::string(kVdsoPath), std::move(image)).value_or(nullptr);
  }
  return nullptr;
}

// The least that the kernel will load. It has no code, and never runs.
struct EmptyProgram {
  static constexpr Elf32_Addr kAddress = 0x100000;

  explicit EmptyProgram(int machine) { header.e_machine = machine; }

  Elf32_Ehdr header = {
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_EXEC,
      .e_version = EV_CURRENT,
      .e_entry = kAddress,
      .e_phoff = sizeof(Elf32_Ehdr),
      .e_flags = EF_ARM_EABI_VER5,  // x86 ignores it.
      .e_ehsize = sizeof(Elf32_Ehdr),
      .e_phentsize = sizeof(Elf32_Phdr),
      .e_phnum = 1};
  Elf32_Phdr segment = {.p_type = PT_LOAD,
                        .p_vaddr = kAddress,
                        .p_filesz = sizeof(Elf32_Ehdr),
                        .p_memsz = sizeof(Elf32_Ehdr),
                        .p_flags = PF_R};
};

}  // namespace

std::string RunningKernelBuildId() {
  const std::string notes = ReadWholeFile("/sys/kernel/notes").value_or("");
  for (ByteReader in(AsBytes(notes), std::endian::native); !in.done();) {
    const uint32_t name_size = in.U32();
    const uint32_t size = in.U32();
    const uint32_t type = in.U32();
    const std::string_view name = in.PaddedString(name_size);
    in.Skip(-name_size % 4);
    const Bytes contents = in.Take(size);
    if (type == NT_GNU_BUILD_ID && name == "GNU") return std::string(AsText(contents));
    in.Skip(-size % 4);
  }
  return "";
}

bool IsRunningKernel(std::string_view recorded_build_id) {
  return perf::BuildIdMatches(recorded_build_id, RunningKernelBuildId());
}

bool NamesThisSystem(const perf::Header& header) {
  utsname names = {};
  return uname(&names) == 0 && header.hostname == names.nodename &&
         header.os_release == names.release;
}

std::unique_ptr<ElfFile> OwnVdso() { return VdsoOfProcess("self"); }

// Only a 32-bit process has that vDSO. A traced child stops once exec has mapped it.
std::unique_ptr<ElfFile> CompatVdso(const Architecture& arch) {
  const EmptyProgram program(arch.elf_machine);
  ChildProcess child = ChildProcess::Fork([&] {
    char name[] = "vdso";
    char* const arguments[] = {name, nullptr};
    const Descriptor file =
        Descriptor::InMemory(name, {reinterpret_cast<const char*>(&program), sizeof(program)});
    if (file && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) fexecve(file.get(), arguments, &arguments[1]);
    return 1;
  });
  if (const int status = child.Wait(); !WIFSTOPPED(status)) return nullptr;
  std::unique_ptr<ElfFile> vdso = VdsoOfProcess(std::to_string(child.pid()));
  return vdso != nullptr && vdso->arch() == &arch ? std::move(vdso) : nullptr;
}

}  // namespace truestack
