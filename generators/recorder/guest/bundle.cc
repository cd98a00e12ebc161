#include "generators/recorder/guest/bundle.h"

#include <cstdlib>
#include <filesystem>

#include "unwind/elf/elf_file.h"

namespace truestack {

const Bundle* Bundle::Find() {
  static const Bundle* const found = []() -> const Bundle* {
    std::error_code error;
    const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", error);
    std::vector<std::string> places = {self.parent_path().parent_path() / "lib/truestack"};
    // Bazel keeps it among a program's data files.
    if (const char* runfiles = std::getenv("RUNFILES_DIR"))
      places.push_back(std::filesystem::absolute(runfiles, error) / "truestack_bundle");
    places.push_back(self.string() + ".runfiles/truestack_bundle");
    if (const auto above = std::filesystem::current_path(error).parent_path();
        above.extension() == ".runfiles") {
      places.push_back(above / "truestack_bundle");
    }
    for (const std::string& place : places) {
      if (std::filesystem::exists(place + "/host/ld.so", error)) return new Bundle(place);
    }
    return nullptr;
  }();
  return found;
}

std::string Bundle::QemuFor(const Target& target) const {
  return directory_ + "/qemu/" + std::string(target.qemu);
}

std::string Bundle::SysrootOf(const Architecture& arch) const {
  return directory_ + "/sysroots/" + std::string(arch.name);
}

std::vector<std::string> Bundle::Launcher() const {
  return {libraries() + "/ld.so", "--inhibit-cache", "--library-path", libraries()};
}

const Architecture* HostArchitecture() {
  static const Architecture* const host = [] {
    const auto self = ElfFile::Open("/proc/self/exe");
    return self.ok() ? (*self)->arch() : nullptr;
  }();
  return host;
}

}  // namespace truestack
