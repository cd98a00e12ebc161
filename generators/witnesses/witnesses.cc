#include "generators/witnesses/witnesses.h"

#include <sstream>

#include "generators/witnesses/gdb_session.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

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
