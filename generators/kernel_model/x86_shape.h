// The shape of an x86 instruction. Only those that can move control are decoded.
#pragma once

#include "generators/kernel_model/target.h"

namespace truestack {

ShapeReader ReadX86Shape;

}  // namespace truestack
