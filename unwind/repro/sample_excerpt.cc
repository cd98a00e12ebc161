#include "unwind/repro/sample_excerpt.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>

#include "unwind/io/status_macros.h"
#include "unwind/perf_data/events.h"
#include "unwind/perf_data/write/writer.h"
#include "unwind/repro/sparse_elf.h"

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

constexpr uint64_t kPageSize = 4096;

perf::Event EventFor(const perf::Sample& sample) {
  perf::Event event = *sample.event;
  if (sample.callchain.size() != 0) event.sample_fields |= perf::kSampleCallchain;
  event.sample_fields &= perf::kEncodableFields;
  event.flags |= perf::kFlagSampleIdAll;
  event.read_format = 0;
  event.branch_sample_type &= perf::kBranchCallStack;  // It says how to read the callchain.
  event.ids.clear();
  event.user_stack_size =
      std::max<uint64_t>(event.user_stack_size, (sample.stack.size() + 7) / 8 * 8);
  // perf will not read a tracepoint without its format. The name stays.
  if (event.type == perf::kTypeTracepoint) {
    event.type = perf::kTypeSoftware;
    event.config = 0;
  }
  return event;
}

class Recording {
 public:
  Recording(const NamedSample& sample, const SampleExcerpt& excerpt)
      : sample_(sample),
        excerpt_(excerpt),
        record_(sample.unwound.record),
        // The host's name and the command line are left out: they may be private.
        header_{.byte_order = sample.header.byte_order,
                .events = {EventFor(sample.unwound.sample)},
                .arch = sample.header.arch,
                .tool_version = sample.header.tool_version},
        last_(header_.byte_order) {
    if (excerpt.blanked) {
      record_.body = excerpt.blanked->sample;
      if (header_.events.front().may_add_caller) header_.os_release = perf::kReleaseThatAddsCallers;
    } else {
      header_.cpu_description = sample.header.cpu_description;
      header_.os_release = sample.header.os_release;
    }
    AddKernelMappings();
    AddUserMappings();
    Add({record_.pid, record_.tid, 0, perf::Comm{sample.unwound.task.name}});
    Add(record_);
  }

  const perf::Header& header() const { return header_; }
  Bytes records() const { return records_.bytes(); }
  Bytes last_record() const { return last_.bytes(); }

 private:
  void Add(const perf::Record& record) {
    perf::EncodeRecord(header_.events.front(), record, last_);
    records_.Append(last_.bytes());
  }

  bool HoldsFrame(const Mapping& mapping) const {
    const std::vector<Frame>& frames = sample_.unwound.stack.frames;
    return std::any_of(frames.begin(), frames.end(), [&](const Frame& frame) {
      return frame.address >= mapping.start && frame.address < mapping.end;
    });
  }

  // All generated code may share one module, and a process may have thousands of such mappings.
  bool IsKept(const Mapping& mapping) const {
    if (mapping.module->is_jit_dump()) return false;
    if (mapping.module->names_file())
      return !excerpt_.blanked || excerpt_.modules.contains(mapping.module);
    return HoldsFrame(mapping) || std::ranges::any_of(excerpt_.other_frames, [&](uint64_t address) {
             return address >= mapping.start && address < mapping.end;
           });
  }

  void AddKernelMappings() {
    const KernelAnchor& anchor = sample_.tasks.kernel_anchor();
    for (const auto& [end, mapping] : sample_.unwound.task.kernel.by_end()) {
      if (!HoldsFrame(mapping)) continue;
      const bool is_image = mapping.module->path() == kKernelPath;
      const std::string path = mapping.module->path() + (is_image ? anchor.symbol : "");
      Add({-1, 0, 0,
           perf::Mmap{mapping.start, end - mapping.start,
                      is_image ? anchor.address : mapping.file_offset, true, true, path}});
    }
  }

  // Generated code is named by the map of the process that made it, which may be an ancestor.
  void AddUserMappings() {
    std::map<int32_t, std::vector<const Mapping*>> inherited;
    std::vector<const Mapping*> own;
    for (const auto& [end, mapping] : sample_.unwound.task.user.by_end()) {
      const bool is_generated = !mapping.module->names_file();
      if (!IsKept(mapping)) continue;
      (is_generated && mapping.mapped_by != record_.pid ? inherited[mapping.mapped_by] : own)
          .push_back(&mapping);
    }
    for (auto owner = inherited.begin(); owner != inherited.end();) {
      const int32_t parent = owner->first;
      for (const Mapping* mapping : owner->second) AddCode(parent, *mapping);
      const int32_t child = ++owner == inherited.end() ? record_.pid : owner->first;
      Add({child, child, 0, perf::Fork{parent, parent}});
    }
    // With no file to ask, a task is taken for 32-bit if the last file that it mapped lies low.
    const Architecture* arch = sample_.unwound.task.arch;
    if (arch != nullptr && arch->word_size == 4) std::reverse(own.begin(), own.end());
    for (const Mapping* mapping : own) AddDataOf(*mapping);
    for (const Mapping* mapping : own) AddCode(record_.pid, *mapping);
  }

  void AddCode(int32_t pid, const Mapping& mapping) {
    const Module& module = *mapping.module;
    Add({pid, pid, 0,
         perf::Mmap{mapping.start, mapping.end - mapping.start, mapping.file_offset, true, false,
                    module.path()}});
    if (const auto digest = sample_.tasks.modules().finder().RecordedDigest(module);
        !digest.empty())
      header_.file_digests[module.path()] = digest;
    const std::string_view id = sample_.tasks.modules().finder().RecordedBuildId(module);
    if (id.empty()) return;
    header_.build_ids[module.path()] = id;
    if (module.identity().word_size == 4) header_.build_ids[std::string(kCompatVdsoPath)] = id;
  }

  // libunwind reads the tables through the process's mappings, and they may lie outside its code.
  void AddDataOf(const Mapping& code) {
    const Module& module = *code.module;
    if (!module.was_searched_for() || module.file() == nullptr) return;
    const std::vector<LoadSegment> segments = LoadSegmentsOf(*module.file());
    const auto text = std::find_if(segments.begin(), segments.end(), [&](const LoadSegment& each) {
      return (each.flags & PF_X) != 0 && each.offset + each.size > code.file_offset;
    });
    if (text == segments.end()) return;
    const uint64_t bias = code.start - code.file_offset + text->offset - text->address;
    for (const LoadSegment& segment : segments) {
      if ((segment.flags & PF_X) != 0) continue;
      const uint64_t lead = segment.offset % kPageSize;
      const uint64_t size = (lead + segment.size + kPageSize - 1) / kPageSize * kPageSize;
      Add({record_.pid, record_.pid, 0,
           perf::Mmap{bias + segment.address - lead, size, segment.offset - lead, false, false,
                      module.path()}});
    }
  }

  const NamedSample& sample_;
  const SampleExcerpt& excerpt_;
  perf::Record record_;
  perf::Header header_;
  ByteWriter records_;
  ByteWriter last_;
};

struct Function {
  std::string name;
  uint64_t end = 0;  // Just past its last frame: no more of it is known.
};

using Functions = std::map<uint64_t, Function>;  // By start.

// kallsyms has no sizes, so a data symbol ends each function.
std::string KallsymsText(const Functions& functions) {
  std::string text;
  for (const auto& [start, function] : functions) {
    text += fmt::format("{:016x} T {}\n", start, function.name);
    if (!functions.contains(function.end)) text += fmt::format("{:016x} r .end\n", function.end);
  }
  return text;
}

std::string JitMapText(const Functions& functions) {
  std::string text;
  for (const auto& [start, function] : functions)
    text += fmt::format("{:x} {:x} {}\n", start, function.end - start, function.name);
  return text;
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

absl::StatusOr<std::string> WriteSampleRecording(const NamedSample& sample,
                                                 const SampleExcerpt& excerpt,
                                                 const std::string& path) {
  const Recording recording(sample, excerpt);
  ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path));
  RETURN_IF_ERROR(perf::BeginFile(recording.header(), *file));
  RETURN_IF_ERROR(file->Append(recording.records()));
  RETURN_IF_ERROR(perf::EndFile(recording.header(), *file));
  RETURN_IF_ERROR(file->Finish());
  RETURN_IF_ERROR(file->Publish());
  return std::string(AsText(recording.last_record()));
}

void AddNameLists(const NamedSample& sample, Archive& archive) {
  Functions kernel;
  std::map<std::string, Functions> generated;
  for (size_t index = 0; index < sample.names.size(); ++index) {
    const Symbolized& name = sample.names[index];
    const CodeLocation location = sample.unwound.LocationOf(sample.unwound.stack.frames[index]);
    const bool in_kernel = location.kind == CodeLocation::kKernel;
    if (name.symbol.empty() || (!in_kernel && location.kind != CodeLocation::kGenerated)) continue;
    const std::string map =
        location.jit_function == nullptr ? name.module : JitMapPath(location.pid);
    Function& function = (in_kernel ? kernel : generated[map])[location.position - name.offset];
    function = {name.symbol, std::max(function.end, location.position + 1)};
  }
  for (const auto& [path, functions] : generated)
    archive[SymfsEntryOf(path)] = {{0, JitMapText(functions)}};
  if (kernel.empty()) return;
  // perf refuses a list without the symbol that the recording locates the kernel by.
  if (const KernelAnchor& anchor = sample.tasks.kernel_anchor();
      anchor.address != 0 && !anchor.symbol.empty()) {
    kernel.try_emplace(anchor.address, Function{anchor.symbol, anchor.address + 1});
  }
  archive[SymfsEntryOf("/proc/kallsyms")] = {{0, KallsymsText(kernel)}};
}

}  // namespace truestack
