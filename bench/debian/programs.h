// The Debian programs that are scored, and the work that each does.
#pragma once

#include <string>
#include <vector>

#include "generators/recorder/guest.h"

namespace truestack {

struct DebianProgram {
  std::string name;  // In /usr/bin.
  std::string package;
  std::vector<std::string> arguments;  // They name files from the root of the workspace.
  bool held_out = false;  // Kept out of tuning, to show whether the engine generalizes.
};

const std::vector<DebianProgram>& DebianPrograms();

GuestOptions GuestOf(const DebianProgram& program, const std::string& sysroot);

}  // namespace truestack
