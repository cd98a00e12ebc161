#include "generators/witnesses/witnesses.h"

#include <algorithm>
#include <filesystem>
#include <set>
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

// Where the functions' entries are, in a file that is mapped so.
absl::StatusOr<std::set<uint64_t>> EntriesOf(const Probes& probes, const perf::Mmap& mmap) {
  ASSIGN_OR_RETURN(const auto file, ElfFile::Open(std::string(mmap.path)));
  const uint64_t bias = mmap.start - file->AddressOfOffset(mmap.file_offset).value();
  std::set<uint64_t> entries;
  const SymbolTable symbols(*file);
  for (const FunctionSymbol& function : symbols.functions()) {
    // On ppc64le, its callers are in its own module.
    if (std::ranges::find(probes.functions, function.name) != probes.functions.end())
      entries.insert(bias + function.start + file->arch()->local_entry_offset);
  }
  if (entries.size() == probes.functions.size()) return entries;
  return absl::NotFoundError(file->path() + " lacks a function to probe");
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
  const std::string dot_arch = fs::path(name).stem().extension();
  if (name.starts_with("fibers")) guest.sysroots = {RuntimesOf(dot_arch.substr(1))};
  // Every build of the library, so that different code comes to lie at one address.
  const std::string libraries = std::string(kLibrary) + dot_arch;
  for (const std::string& file : BuiltFiles()) {
    if (file.starts_with(libraries)) guest.command.push_back(PathOf(file));
  }
  return guest;
}

std::string RuntimesOf(std::string_view arch) {
  // Each file among a test's data is a link, and the guest's own links lead from the real one.
  return fs::canonical("../truestack_runtimes_" + std::string(arch) + "/packages.txt")
      .parent_path();
}

absl::StatusOr<ProbedRun> RecordProbes(const GuestOptions& guest, const Probes& probes) {
  const CaptureFlags capture = {
      .call_graph = "fp", .user_registers = "none", .period = probes.at_every_call ? 1U : 0U};
  ASSIGN_OR_RETURN(Recorder recorder,
                   Recorder::Prepare({.guest = guest, .capture = capture, .skip_loader = true}));
  ProbedRun result = {.arch = &recorder.arch()};
  std::set<uint64_t> entries;
  const auto keep = [&](const perf::Record& record, const TrueStack* truth) -> absl::Status {
    if (const auto* mmap = std::get_if<perf::Mmap>(&record.body)) {
      const std::string name = fs::path(mmap->path).filename();
      const bool is_program = name == fs::path(guest.command.front()).filename();
      if (is_program) {
        result.code_start = mmap->start;
        result.code_end = mmap->start + mmap->size;
      }
      // The loader's first mapping of a library is the one that starts at its code.
      if (entries.empty() &&
          (probes.module.empty() ? is_program : name.starts_with(probes.module))) {
        ASSIGN_OR_RETURN(entries, EntriesOf(probes, *mmap));
      }
    }
    if (truth != nullptr && entries.contains(truth->frames.front().address))
      result.probes.push_back(*truth);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const GuestRun run, recorder.Run(keep));
  if (!run.warnings.empty()) return absl::AbortedError(run.warnings.front());
  return result;
}

Chain AddressesOf(const TrueStack& truth) {
  Chain chain;
  for (const TrueFrame& frame : truth.frames) chain.push_back(frame.address);
  return chain;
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
