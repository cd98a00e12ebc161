#include "golden/audit/run/live_audit.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "golden/audit/findings/listing.h"
#include "golden/audit/modules/module_choice.h"
#include "golden/audit/run/witnessed_module.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/process/task_table.h"

namespace truestack {
std::vector<EmbeddedFile> EmbeddedAuditPlugin();
}

namespace truestack::audit {
namespace {

// Their user wants what they run audited, and would take a pass for that.
bool OnlyRunsOthers(const ProgramFile& command) {
  constexpr std::array<std::string_view, 10> kRunners = {
      "bash", "busybox", "dash", "env", "ksh", "nice", "sh", "timeout", "xargs", "zsh"};
  return !command.leading_arguments.empty() || IsBuildTool(command.task_name) ||
         std::ranges::count(kRunners, command.task_name) > 0;
}

class Hearing {
 public:
  Hearing(const LiveOptions& options, Warn warn)
      : options_(options),
        warn_(std::move(warn)),
        choice_(options.patterns, options.recorder.guest.sysroots) {}

  void FallBackOn(std::string path) { fallback_ = std::move(path); }

  Recorder::Sink Start(const perf::Header& header, const Architecture& arch) {
    // A file that cannot be read is told of below, in an audit's terms.
    TaskTable& tasks =
        tasks_.try_emplace(&arch, header, options_.search, [](const std::string&) {}).first->second;
    return [&tasks](const perf::Record& record, const TrueStack*) { return tasks.Apply(record); };
  }

  absl::StatusOr<std::string> Hear(const Architecture& arch, int32_t pid, Bytes bytes) {
    ByteReader in(bytes);
    const auto remark = ReadPlain<Remark>(in);
    const size_t items = kFirstRegisterItem + KeptRegisters::Of(arch).all().size();
    if (!in.ok() || remark.lapse.item >= items)
      return absl::DataLossError("the guest wrote over the recorder's memory");
    const Mapping* mapping =
        tasks_.at(&arch).Find({.pid = pid, .tid = pid}).user.Find(remark.address);
    if (mapping == nullptr) return "";
    WitnessedModule* module = Witness(*mapping->module, arch);
    if (module == nullptr) {
      ByteWriter answer;
      AppendClaim({{mapping->start, mapping->end}}, arch, answer);
      return std::string(remark.kind == Remark::kAsksClaims ? AsText(answer.bytes()) : "");
    }
    const std::optional<uint64_t> linked =
        module->module().file()->AddressOfOffset(mapping->OffsetOf(remark.address));
    return linked ? module->Hear(remark, remark.address - *linked, mapping->start, mapping->end)
                  : "";
  }

  LiveAudit Finish(const GuestEnd& end) {
    LiveAudit audit = {{.problems = std::move(problems_), .patterns = choice_.patterns()}, {}, end};
    const auto is_fallback = [&](const auto& module) {
      return module->module().path() == fallback_;
    };
    if (has_chosen_one_ && falls_back_) std::erase_if(witnessed_, is_fallback);
    for (const auto& module : witnessed_) {
      std::ranges::move(module->Findings(), std::back_inserter(audit.result.findings));
      const std::string name = BuildNameOf(*module->module().file());
      const auto [listed, is_new] = audit.result.modules.try_emplace(name);
      if (is_new && !(options_.is_listed && options_.is_listed(name)))
        listed->second = module->List(options_.with_lines);
      std::vector<uint64_t>& audited = audit.audited[name];
      audited.insert(audited.end(), module->audited().begin(), module->audited().end());
      std::ranges::sort(audited);
    }
    audit.result.others.assign(others_.begin(), others_.end());
    if (const auto loss = end.ForbiddenLoss())
      audit.result.problems.push_back({"unrecorded", "the guest " + *loss});
    return audit;
  }

 private:
  WitnessedModule* Witness(const Module& module, const Architecture& arch) {
    const auto [entry, is_new] = by_module_.try_emplace(&module);
    if (!is_new) return entry->second;
    const std::string& path = module.path();
    if (!module.names_file()) {
      if (path.starts_with('/') && !std::exchange(has_generated_code_, true))
        warn_("code that is in no file ran, and is not audited");
      return nullptr;
    }
    const bool is_chosen = path != kVdsoPath && choice_.Takes(path, arch);
    has_chosen_one_ |= is_chosen;
    falls_back_ |= !is_chosen && path == fallback_;
    if (!is_chosen && path != fallback_) {
      others_.insert(std::filesystem::path(path).filename());
      return nullptr;
    }
    if (module.file() == nullptr || module.file()->arch() != &arch) {
      problems_.push_back(
          {"file-unusable", path + " ran, but was removed or replaced before it could be read"});
      return nullptr;
    }
    return entry->second = witnessed_.emplace_back(std::make_unique<WitnessedModule>(module)).get();
  }

  const LiveOptions& options_;
  const Warn warn_;
  ModuleChoice choice_;
  std::string fallback_;
  std::map<const Architecture*, TaskTable> tasks_;
  std::map<const Module*, WitnessedModule*> by_module_;
  std::vector<std::unique_ptr<WitnessedModule>> witnessed_;
  std::set<std::string> others_;
  std::vector<Problem> problems_;
  bool has_chosen_one_ = false;
  bool falls_back_ = false;
  bool has_generated_code_ = false;
};

}  // namespace

absl::StatusOr<LiveAudit> AuditCommand(LiveOptions options, const Warn& warn) {
  Hearing hearing(options, warn);
  RecorderOptions& recording = options.recorder;
  // The truth is kept up, and no sample is ever due.
  recording.capture = {.call_graph = "fp", .period = UINT64_MAX / 2};
  recording.programs.spares_build_tool = options.patterns.empty();
  recording.may_trace_nothing = true;
  recording.inspecting_plugin = EmbeddedAuditPlugin().front().contents;
  recording.listener = std::bind_front(&Hearing::Hear, &hearing);
  ASSIGN_OR_RETURN(Recorder recorder, Recorder::Prepare(recording));
  if (recorder.qemu().recorder == RecorderKind::kStub) {
    return absl::FailedPreconditionError(
        "an audit needs QEMU's plugin, and cannot use the GDB stub; leave out --qemu and "
        "--recorder, or see `truestack doctor`");
  }
  if (options.falls_back_on_command && options.patterns.empty() &&
      !OnlyRunsOthers(recorder.command()))
    hearing.FallBackOn(recorder.command().real_path);
  ASSIGN_OR_RETURN(const GuestRun run, recorder.RunAll(std::bind_front(&Hearing::Start, &hearing)));
  for (const std::string& warning : run.warnings) warn(warning);
  return hearing.Finish(run.end());
}

AuditResult ResultOf(LiveAudit audit) {
  for (auto& [name, module] : audit.result.modules) module.AddAudited(audit.audited[name]);
  if (const auto wrong = audit.end.WrongEnding())
    audit.result.problems.insert(audit.result.problems.begin(),
                                 {"guest-end", "the guest " + *wrong});
  return std::move(audit.result);
}

}  // namespace truestack::audit
