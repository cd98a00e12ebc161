#include "generators/witnesses/witnesses.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "generators/witnesses/gdb_session.h"
#include "unwind/elf/symbol_table.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDirectory = "generators/witnesses/guests";
constexpr std::string_view kLibrary = "loaded_library";

std::vector<std::string> BuiltFiles() {
  std::vector<std::string> names;
  for (const auto& file : fs::directory_iterator(kDirectory))
    names.push_back(file.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

std::string PathOf(const std::string& name) { return fs::canonical(fs::path(kDirectory) / name); }

absl::StatusOr<uint64_t> LinkedAddressOfProbe(const ElfFile& program) {
  const SymbolTable symbols(program);
  for (const FunctionSymbol& function : symbols.functions()) {
    // Its callers are in its own module.
    if (function.name == "Probe") return function.start + program.arch()->local_entry_offset;
  }
  return absl::NotFoundError(program.path() + " has no Probe()");
}

std::vector<Chain> ParseBacktraces(const std::string& output) {
  const std::string_view prefix = "chain:";
  std::istringstream in(output);
  std::vector<Chain> chains;
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(prefix)) continue;
    std::istringstream words(line.substr(prefix.size()));
    Chain& chain = chains.emplace_back();
    for (uint64_t address = 0; words >> std::hex >> address;) chain.push_back(address);
  }
  return chains;
}

}  // namespace

std::vector<std::string> WitnessGuests() {
  std::vector<std::string> names = BuiltFiles();
  std::erase_if(names, [](const std::string& name) { return name.starts_with(kLibrary); });
  return names;
}

GuestOptions WitnessCommand(const std::string& name, const std::string& report) {
  GuestOptions guest = {.command = {PathOf(name), report}};
  // gdb cannot read the signal frames that QEMU writes for SVE.
  if (name.find(".aarch64.") != std::string::npos) guest.cpu = "cortex-a72";
  // Every build of the library, so that different code comes to lie at one address.
  const std::string libraries = std::string(kLibrary) + fs::path(name).stem().extension().string();
  for (const std::string& file : BuiltFiles()) {
    if (file.starts_with(libraries)) guest.command.push_back(PathOf(file));
  }
  return guest;
}

absl::StatusOr<ProbedRun> RecordProbes(const GuestOptions& guest) {
  ASSIGN_OR_RETURN(const auto program, ElfFile::Open(guest.command.front()));
  ASSIGN_OR_RETURN(const uint64_t linked_probe, LinkedAddressOfProbe(*program));
  ASSIGN_OR_RETURN(
      Recorder recorder,
      Recorder::Prepare({.guest = guest,
                         .capture = {.call_graph = "fp", .user_registers = "none", .period = 1},
                         .skip_loader = true}));
  ProbedRun result = {.arch = &recorder.arch()};
  uint64_t probe = 0;
  const auto keep = [&](const perf::Record& record, const TrueStack* truth) {
    const auto* mmap = std::get_if<perf::Mmap>(&record.body);
    if (mmap != nullptr &&
        fs::path(mmap->path).filename() == fs::path(program->path()).filename()) {
      result.code_start = mmap->start;
      result.code_end = mmap->start + mmap->size;
      probe = linked_probe + mmap->start - program->AddressOfOffset(mmap->file_offset).value();
    }
    if (truth != nullptr && truth->frames.front().address == probe) result.probes.push_back(*truth);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const GuestRun run, recorder.Run(keep));
  if (!run.warnings.empty()) return absl::AbortedError(run.warnings.front());
  return result;
}

std::vector<Chain> ReadOwnReport(const std::string& path) {
  const auto file = MappedFile::Open(path).value();
  std::vector<Chain> chains;
  for (ByteReader in(file->bytes()); in.ok() && !in.done();) {
    for (uint64_t& address : chains.emplace_back(in.U64())) address = in.U64();
  }
  return chains;
}

absl::StatusOr<std::vector<Chain>> AskGdb(const GuestOptions& options, const std::string& socket) {
  ASSIGN_OR_RETURN(const Guest guest, PrepareGuest(options));
  ASSIGN_OR_RETURN(const CommandResult gdb,
                   RunUnderGdb(guest, socket, "generators/witnesses/gdb_backtraces.py"));
  std::vector<Chain> chains = ParseBacktraces(gdb.output);
  if (gdb.errors.find("Traceback") != std::string::npos || chains.empty())
    return absl::AbortedError(gdb.output + gdb.errors);
  return chains;
}

}  // namespace truestack
