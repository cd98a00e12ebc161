#include "golden/audit/findings/listing.h"

#include <set>

#include "unwind/elf/build_identity.h"
#include "unwind/process/file_search.h"

namespace truestack::audit {

Listing::Listing(AuditedModule& module, bool with_lines)
    : module_(module),
      with_lines_(with_lines),
      coverage_{module.module().path(), std::string(module.arch().name)} {}

// It leaves out the padding that nothing falls into, and what the code reads as data.
std::vector<uint64_t> Listing::Sweep(const Function& function) const {
  std::vector<uint64_t> addresses;
  std::set<uint64_t> literals;
  bool is_fallen_into = false;
  for (CodeAddress at = module_.ReadingsAt(function.start).front(); at.address < function.end;) {
    const bool is_literal = literals.contains(at.address & ~uint64_t{3});
    const std::optional<DecodedInstruction> instruction =
        is_literal ? std::nullopt : module_.code().Decode(at);
    if (!instruction) {
      at.address += at.thumb ? 2 : module_.arch().instruction_alignment;
      continue;
    }
    const Flow flow = instruction->flow;
    if (is_fallen_into || (!instruction->is_padding && flow != Flow::kTrap)) {
      addresses.push_back(at.address);
      is_fallen_into = flow == Flow::kNext || flow == Flow::kBranch;
    }
    if (instruction->literal) literals.insert(*instruction->literal);
    at.address += instruction->size;
  }
  return addresses;
}

void Listing::AddLine(uint64_t address, FunctionCoverage& function) {
  const SourcePosition source = module_.SourceAt(address);
  FunctionCoverage::Line line = {address - function.start};
  if (source.file != nullptr) {
    const auto [number, is_new] = file_numbers_.try_emplace(source.file, coverage_.files.size());
    if (is_new) coverage_.files.push_back(*source.file);
    line = {line.offset, number->second, static_cast<uint64_t>(source.line)};
  }
  const FunctionCoverage::Line last =
      function.lines.empty() ? FunctionCoverage::Line() : function.lines.back();
  if (line.file != last.file || line.line != last.line) function.lines.push_back(line);
}

FunctionCoverage& Listing::Add(const Function& function,
                               const std::vector<uint64_t>& instructions) {
  FunctionCoverage& listed = coverage_.functions.emplace_back(FunctionCoverage{
      module_.NameOf(function), function.start, function.end - function.start, function.is_bare});
  const std::vector<uint64_t> swept =
      instructions.empty() ? Sweep(function) : std::vector<uint64_t>();
  const std::vector<uint64_t>& all = instructions.empty() ? swept : instructions;
  listed.instructions = all.size();
  for (const uint64_t address :
       std::span(all).first(with_lines_ ? all.size() : std::min<size_t>(all.size(), 1)))
    AddLine(address, listed);
  return listed;
}

std::string BuildNameOf(const ElfFile& file) {
  // Linkers can be told what ID to write, so that alone will not do.
  return HexOf(DigestOf(file));
}

}  // namespace truestack::audit
