#include "unwind/report/profile.h"

#include "unwind/engine/walk/stack_joiner.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/explain/cause_tally.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/progress_line.h"
#include "unwind/output/script.h"
#include "unwind/output/stack_labels.h"
#include "unwind/output/text_cache.h"

namespace truestack {
namespace {

std::vector<uint32_t> FlawsOf(const Profile& profile) {
  std::vector<uint32_t> flaws(profile.nodes.size(), Profile::kWhole);
  for (size_t node = 1; node < flaws.size(); ++node) {
    const auto [parent, label] = profile.nodes[node];
    const uint32_t outer = flaws[parent];
    const bool is_cut =
        outer != Profile::kWhole && profile.labels[outer].kind == ProfileLabel::kCut;
    flaws[node] = !is_cut && profile.labels[label].is_flaw() ? label : outer;
  }
  return flaws;
}

class Profiler {
 public:
  Profiler(const ProfileOptions& options, SampleFilter filter, const perf::Reader& reader,
           const Warn& warn)
      : options_(options),
        header_(reader.header()),
        chooser_(std::move(filter), reader),
        tasks_(header_, options.search, warn),
        unwinder_({.methods = options.methods}),
        symbolizer_({options.kernel, {.inlined = !options.no_inline, .lines = false}}, header_,
                    options.search, tasks_, warn) {}

  absl::Status Add(const perf::Record& record) {
    if (!std::holds_alternative<perf::Sample>(record.body)) {
      chooser_.NoteOther(record);
      causes_.Apply(record);
      return tasks_.Apply(record);
    }
    const Task task = tasks_.Find(record);
    if (const perf::Record* chosen = chooser_.Choose(record, task.name)) {
      const auto& sample = std::get<perf::Sample>(chosen->body);
      unwinder_.Unwind(task, sample, stack_, &steps_);
      if (options_.joins) joiner_.Join(record.tid, task.arch, sample.stack, steps_, stack_);
      // The chain of a converted sample is empty if it was damaged.
      if (stack_.frames.empty()) stack_.frames.push_back({.address = sample.ip});
      AddStack({*chosen, sample, task, stack_});
    }
    return absl::OkStatus();
  }

  Profile Finish(const Warn& warn) {
    chooser_.WarnIfNone(warn);
    WarnOfUnverifiedFiles(tasks_.modules(), options_.search, warn);
    Profile profile = {.nodes = tree_.nodes(),
                       .labels = labels_.values(),
                       .functions = functions_.values(),
                       .thread_names = thread_names_.values(),
                       .threads = tree_.threads(),
                       .events = tree_.ByEvent(header_),
                       .findings = causes_.All(tasks_.modules().finder(), symbolizer_),
                       .header = PerfHeaderText(header_)};
    profile.flaws = FlawsOf(profile);
    return profile;
  }

 private:
  void AddStack(const UnwoundSample& sample) {
    const auto finding_of = [&](const Diagnosis& diagnosis) {
      return causes_.Add(chooser_.seen() - 1, sample, steps_, diagnosis).finding;
    };
    path_.assign(
        1, labels_.Of({ProfileLabel::kThread, thread_names_.Of(std::string(sample.task.name))}));
    const std::optional<Diagnosis> diagnosis = Diagnose(sample, steps_);
    // The steps of a joined stack end short of its top.
    if (!diagnosis && stack_.frames.back().method != Method::kJoined)
      causes_.AddComplete(sample, steps_);
    uint32_t gap = 0;  // The finding of the last frame, if that is inferred or follows a gap.
    const auto add_frame = [&](const Frame& frame) {
      const std::string_view codes = frames_.Get(
          sample, frame, 0, [this](const CodeLocation& location) { return LabelsAt(location); });
      for (ByteReader in(AsBytes(codes)); !in.done();) path_.push_back(in.U32());
      const size_t index = &frame - stack_.frames.data();
      if (index == 0 || (frame.has_address() && !frame.after_gap)) return;
      gap = finding_of(DiagnoseGap(sample, steps_, index));
      if (!frame.has_address()) {
        path_.back() =
            labels_.Of({ProfileLabel::kInferred, labels_.values()[path_.back()].name, gap});
      }
    };
    sample.ForEachInward(add_frame, [&](Seam seam, size_t index) {
      if (seam == Seam::kJoin) path_.push_back(labels_.Of({ProfileLabel::kJoin}));
      if (seam == Seam::kGap && index > 0)
        path_.push_back(labels_.Of({ProfileLabel::kGap, 0, gap}));
      if (seam == Seam::kCut && diagnosis)
        path_.push_back(labels_.Of({ProfileLabel::kCut, 0, finding_of(*diagnosis)}));
    });
    tree_.Add(sample, path_);
  }

  // Of the function and then those inlined into it, as bytes for the cache.
  std::string LabelsAt(const CodeLocation& location) {
    const Symbolized code = symbolizer_.Describe(location);
    ByteWriter codes;
    const auto add = [&](const std::string& name, bool is_inlined) {
      const bool in_kernel = location.kind == CodeLocation::kKernel;
      codes.U32(labels_.Of(
          {ProfileLabel::kFunction, functions_.Of({name, code.module, is_inlined, in_kernel})}));
    };
    add(function_labels_.Of(location, code), false);
    const std::vector<InlinedCall>& inlined = code.place.inlined;
    for (size_t index = inlined.size(); index-- > 0;) add(inlined[index].function, true);
    return std::string(AsText(codes.bytes()));
  }

  const ProfileOptions& options_;
  const perf::Header& header_;
  SampleChooser chooser_;
  TaskTable tasks_;
  Unwinder unwinder_;
  StackJoiner joiner_;
  Symbolizer symbolizer_;
  FunctionLabels function_labels_;
  FrameTexts frames_;
  CauseTally causes_;
  Numbering<std::string> thread_names_;
  Numbering<ProfileFunction> functions_;
  Numbering<ProfileLabel> labels_;
  CallTree tree_;
  Stack stack_;
  std::vector<WalkStep> steps_;
  std::vector<uint32_t> path_;
};

}  // namespace

uint32_t Profile::SampledNode(const CallTree::Row& row) const {
  uint32_t node = row.node;
  while (LabelOf(node).is_function() && functions[LabelOf(node).name].is_inlined)
    node = nodes[node].first;
  return node;
}

absl::StatusOr<Profile> ReadProfile(const ProfileOptions& options, const Warn& warn) {
  ProgressLine progress(options.progress);
  const Warn tidy_warn = progress.Around(warn);
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(options.input, tidy_warn));
  ASSIGN_OR_RETURN(SampleFilter filter, options.filter.For(options.input, reader->header()));
  Profiler profiler(options, std::move(filter), *reader, tidy_warn);
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) {
    progress.Update(*reader);
    return profiler.Add(record);
  }));
  return profiler.Finish(tidy_warn);
}

}  // namespace truestack
