#include "unwind/repro/sample_recording.h"

#include <elf.h>

#include <algorithm>

#include "unwind/io/status_macros.h"
#include "unwind/perf_data/write/record_encoder.h"
#include "unwind/perf_data/write/writer.h"
#include "unwind/repro/sparse_elf.h"

namespace truestack {
namespace {

constexpr uint64_t kPageSize = 4096;

perf::Event EventFor(const perf::Sample& sample) {
  perf::Event event = *sample.event;
  event.sample_fields &= perf::kEncodableFields;
  event.flags |= perf::kFlagSampleIdAll;
  event.read_format = event.branch_sample_type = 0;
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

}  // namespace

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

}  // namespace truestack
