// What this machine's perf records of real programs. Each is made when first asked for.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace truestack::bench {

// A variable that may name a directory, in which they are kept for later runs.
inline constexpr char kKeptRecordings[] = "TRUESTACK_BENCH_RECORDINGS";

// Returns the path of a recording in DWARF mode:
//
//   g++       500 MB of the compiler, with the kernel, at perf's usual rate
//   g++-user  408 MB of it, without the kernel, at 10 kHz
//   g++-2GB   2 GB of the same
//   zstd      One compilation, compressed
//   system    Every CPU, while hundreds of programs and libraries start
//   large     Debian's ceph-osd, whose debug information is 623 MB
absl::StatusOr<std::string> RealRecording(const std::string& name);

// Returns the path of a copy whose records are not compressed.
absl::StatusOr<std::string> Expanded(const std::string& recording);

}  // namespace truestack::bench
