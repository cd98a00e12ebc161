#include "unwind/repro/sample_excerpt.h"

namespace truestack {
namespace {

// Without the truth, any return address in the capture may be a frame, though most are stale.
constexpr size_t kMaxGuessedFrames = 64;

std::vector<uint64_t> MissedFrames(const Stack& stack, const std::vector<uint64_t>& captured,
                                   const std::set<uint64_t>& true_addresses) {
  const bool has_truth = !true_addresses.empty();
  if (!has_truth && stack.complete()) return {};
  std::set<uint64_t> seen;
  for (const Frame& frame : stack.frames) seen.insert(frame.address);
  std::vector<uint64_t> missed;
  // The likeliest guesses are those just past the last frame that was given.
  size_t past_given = 0;
  for (const uint64_t address : captured) {
    if (!stack.frames.empty() && address == stack.frames.back().address) past_given = missed.size();
    if ((!has_truth || true_addresses.contains(address)) && seen.insert(address).second)
      missed.push_back(address);
  }
  if (has_truth || missed.size() <= kMaxGuessedFrames) return missed;
  const auto first = missed.begin() + std::min(past_given, missed.size() - kMaxGuessedFrames);
  return {first, first + kMaxGuessedFrames};
}

std::set<const Module*> ModulesOfWalk(const NamedSample& sample) {
  const AddressSpace& space = sample.unwound.task.user;
  std::set<const Module*> modules;
  const Module* highest_file = nullptr;
  for (const auto& [end, mapping] : space.by_end()) {
    if (mapping.module->was_searched_for()) modules.insert(mapping.module);
    if (mapping.module->names_file()) highest_file = mapping.module;
  }
  for (const Frame& frame : sample.unwound.stack.frames) modules.insert(frame.module);
  // With no registers and no file to ask, a task's word size is told by where its files lie.
  const Mapping* sampled = space.Find(sample.unwound.sample.ip);
  if (sample.unwound.sample.register_abi == perf::kAbiNone &&
      (sampled == nullptr || sampled->module->file() == nullptr)) {
    modules.insert(highest_file);
  }
  modules.erase(nullptr);
  return modules;
}

}  // namespace

SampleExcerpt ChooseExcerpt(const NamedSample& sample, const std::set<uint64_t>& true_addresses,
                            bool keeps_whole_dump) {
  const auto& [record, capture, task, stack] = sample.unwound;
  // This comes first, as blanking opens the file of each word that it looks at.
  SampleExcerpt excerpt = {.modules = ModulesOfWalk(sample)};
  BlankedSample blanked = Blanker().Blank(task, capture, sample.header.byte_order, true_addresses);
  for (const uint64_t address : blanked.code_addresses)
    excerpt.modules.insert(task.user.Find(address)->module);
  excerpt.other_frames = MissedFrames(stack, blanked.code_addresses, true_addresses);
  for (const Frame& frame : stack.frames) blanked.walked.erase(frame.address);
  for (const uint64_t address : blanked.walked) {
    excerpt.other_frames.push_back(address);
    excerpt.modules.insert(task.user.Find(address)->module);
  }
  if (!keeps_whole_dump) excerpt.blanked = std::move(blanked);
  return excerpt;
}

}  // namespace truestack
