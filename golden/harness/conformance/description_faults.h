// Tells a contributor what an architecture's two descriptions lack, and where they disagree.
#pragma once

#include <string>
#include <vector>

#include "generators/kernel_model/target.h"

namespace truestack {

// Each fault is a sentence that starts with the file to edit. Nothing is run.
std::vector<std::string> DescriptionFaults(const Target& target);

}  // namespace truestack
