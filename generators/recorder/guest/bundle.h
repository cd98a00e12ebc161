// What is installed beside truestack: QEMU, the libraries that it and the peers load, and a sysroot
// for each architecture. tools/toolchain/bundle.bzl lays it out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generators/kernel_model/target.h"

namespace truestack {

class Bundle {
 public:
  // Null for a truestack that was copied away from it.
  static const Bundle* Find();

  std::string QemuFor(const Target& target) const;
  std::string SysrootOf(const Architecture& arch) const;
  std::string libraries() const { return directory_ + "/host"; }
  // The words that run a program with those libraries, and none of the system's.
  std::vector<std::string> Launcher() const;

 private:
  explicit Bundle(std::string directory) : directory_(std::move(directory)) {}

  std::string directory_;
};

// Null on a host that is none of the described architectures.
const Architecture* HostArchitecture();

}  // namespace truestack
