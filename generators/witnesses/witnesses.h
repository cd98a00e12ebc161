// Three accounts of a guest's call chains at each call of its Probe(): the recorder's truth, and
// two that owe nothing to the recorder, which are the guest's own report and gdb's backtrace.
#pragma once

#include <string>
#include <vector>

#include "generators/recorder/recorder.h"

namespace truestack {

// The built guests, as SOURCE.ARCHITECTURE.VARIANT.
std::vector<std::string> WitnessGuests();

// How to run one, so that it writes its own chains to `report`.
GuestOptions WitnessCommand(const std::string& name, const std::string& report);

struct ProbedRun {
  const Architecture* arch = nullptr;
  uint64_t code_start = 0;  // The program's code, without its libraries.
  uint64_t code_end = 0;
  std::vector<TrueStack> probes;

  bool InProgram(uint64_t address) const { return address >= code_start && address < code_end; }
};

// The functions at whose entries the truth is kept.
struct Probes {
  std::string module;  // How its file's name starts. Empty for the program.
  std::vector<std::string> functions = {"Probe"};
  bool at_every_call = true;  // Or only at the first from each place, which is far quicker.
};

// Fails if the guest does.
absl::StatusOr<ProbedRun> RecordProbes(const GuestOptions& guest, const Probes& probes = {});

// The sysroot with Debian's runtimes for an architecture. Only --config=wide has one.
std::string RuntimesOf(std::string_view arch);

// Addresses, innermost first.
using Chain = std::vector<uint64_t>;

Chain AddressesOf(const TrueStack& truth);

// In a guest's own report: any frames in libraries, then the program's call into them, if any.
inline constexpr uint64_t kLibraryFrames = 0;

// What the guest wrote at each call of Probe(), starting with Probe's return address.
std::vector<Chain> ReadOwnReport(const std::string& path);

// Runs the guest under gdb, for a backtrace at each call of Probe(). QEMU's stub listens on the
// Unix socket `socket`.
absl::StatusOr<std::vector<Chain>> AskGdb(const GuestOptions& options, const std::string& socket);

}  // namespace truestack
