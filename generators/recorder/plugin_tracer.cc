#include "generators/recorder/plugin_tracer.h"

#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "generators/recorder/exec/exec_link.h"
#include "generators/recorder/exec/exec_trap.h"
#include "generators/recorder/guest/bundle.h"
#include "unwind/elf/elf_file.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {

std::vector<EmbeddedFile> EmbeddedPlugin();

namespace {

Descriptor CopyOf(int fd) { return Descriptor(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); }

std::string NameOf(const ProgramFile& program) {
  return std::filesystem::path(program.real_path).filename();
}

// Under a /proc of another PID namespace, a process's directory is some other process's.
bool ProcIsOurs() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self", error) == std::to_string(getpid());
}

// A script may raise the limit for the program that it runs. Our caller's limit is left out, since
// it would make recordings differ.
void FollowStackLimit(pid_t process, Guest& guest) {
  constexpr uint64_t kLargestStack = 512 << 20;
  rlimit ours = {};
  rlimit theirs = {};
  if (getrlimit(RLIMIT_STACK, &ours) == 0 &&
      prlimit(process, RLIMIT_STACK, nullptr, &theirs) == 0 && theirs.rlim_cur != ours.rlim_cur) {
    guest.stack_size = std::min<uint64_t>(theirs.rlim_cur, kLargestStack);
  }
}

// Before version 8, QEMU takes memory for each page of their terabytes of shadow, until none is
// left.
absl::Status ExpectNoSanitizer(const Guest& guest) {
  if (guest.target->arch->word_size < 8 || guest.qemu.number.first >= 8) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto program, ElfFile::Open(guest.program));
  const auto mentions = [&](const char* table, const char* text) {
    return AsText(program->FindSection(table).bytes).find(text) != std::string_view::npos;
  };
  // It must be defined, since a program may only ask whether it is there, by a weak symbol.
  const auto is_entry = [](std::string_view name) {
    return name == "__asan_init" || name == "__msan_init" || name == "__tsan_init";
  };
  if (mentions(".dynstr", "libasan.so") || mentions(".dynstr", "libtsan.so") ||
      ((mentions(".dynstr", "san_init") || mentions(".strtab", "san_init")) &&
       std::ranges::any_of(program->CodeSymbols(), is_entry, &ElfSymbol::name))) {
    return absl::UnimplementedError(
        guest.program +
        ": QEMU cannot run a program that is built with a sanitizer; build it without, or leave it "
        "out with --no-trace");
  }
  return absl::OkStatus();
}

class PluginTracer final : public Tracer {
 public:
  PluginTracer(GuestSetup& setup, const ProgramFilter& filter, ChannelFinder find_channel,
               std::string_view plugin, Unrecorded& unrecorded)
      : setup_(setup),
        filter_(filter),
        find_channel_(std::move(find_channel)),
        unrecorded_(unrecorded),
        plugin_(Descriptor::InMemory("truestack-plugin", plugin)) {}
  PluginTracer(const PluginTracer&) = delete;
  PluginTracer& operator=(const PluginTracer&) = delete;

  ~PluginTracer() override {
    qemu_.reset();
    trap_.End();
    unrecorded_.untraced.insert(trap_.untraced().begin(), trap_.untraced().end());
    unrecorded_.lost_one |= trap_.has_lost_one();
  }

  absl::Status Start(const ProgramFile& command, const Guest& guest, GuestOutput output) {
    if (!plugin_ || !socket_.descriptor()) return FileError("the QEMU plugin", errno);
    if (!filter_.traces_all() && can_follow_) launcher_ = MakeLauncher(socket_.name());
    const bool is_traced = filter_.traces_command();
    const bool is_native = RunsNatively(command, is_traced);
    ExecPlan plan = {.arguments = guest.arguments,
                     .environment = setup_.WithoutOurs(guest.environment)};
    if (!is_native) {
      ASSIGN_OR_RETURN(plan, PlanUnderQemu(command, guest, is_traced, kCommandsTask));
    }
    plan.NameDescriptors();
    std::vector<int> passed = setup_.options().descriptors;
    for (const Descriptor& one : plan.descriptors) passed.push_back(one.get());
    HostCommand start = {std::move(plan.arguments), std::move(plan.environment)};
    if (is_native) start.program = guest.program;
    const QemuProcess::Trap trap = [&](pid_t first, const std::string& our_descriptors) {
      return trap_.Attach(first, absl::StrCat(our_descriptors, launcher_.get()));
    };
    ASSIGN_OR_RETURN(qemu_, QemuProcess::Start(start, passed, output, launcher_ ? trap : nullptr));
    return absl::OkStatus();
  }

  QemuProcess& qemu() override { return *qemu_; }

  absl::StatusOr<std::optional<int>> Advance() override {
    const std::optional<int> status = qemu_->Wait(kPollMicroseconds, socket_.descriptor().get());
    if (!status) RETURN_IF_ERROR(Attend());
    return status;
  }

  absl::Status Attend() override {
    const std::optional<ExecSocket::Call> call = socket_.Receive();
    if (!call) return absl::OkStatus();
    ASSIGN_OR_RETURN(const ExecPlan plan, Answer(*call));
    call->Answer(plan);
    return absl::OkStatus();
  }

 private:
  // A program under QEMU.
  struct Image {
    std::string program;
    std::string sysroot;
    const Target* target;

    auto operator<=>(const Image&) const = default;
  };

  bool RunsNatively(const ProgramFile& program, bool is_traced) {
    if (!is_traced) unrecorded_.untraced.insert(NameOf(program));
    return !is_traced && launcher_ && program.arch == HostArchitecture();
  }

  absl::StatusOr<ExecPlan> PlanUnderQemu(const ProgramFile& program, Guest guest, bool is_traced,
                                         int32_t task) {
    RETURN_IF_ERROR(ExpectNoSanitizer(guest));
    ASSIGN_OR_RETURN(Channel * channel, find_channel_(guest, is_traced));
    ExecPlan plan = {.is_followed = true};
    plan.descriptors.push_back(CopyOf(plugin_.get()));
    plan.descriptors.push_back(CopyOf(channel->fd()));
    if (program.is_deleted) plan.descriptors.push_back(CopyOf(program.file.get()));
    if (!plan.descriptors.back()) return FileError(guest.program, errno);

    const Image image = {program.is_deleted ? "" : guest.program, guest.sysroot, guest.target};
    const auto [numbered, is_new] = numbers_.try_emplace(image, images_.size());
    if (is_new) images_.push_back(image);
    const std::string own_files = "/proc/self/fd/";
    std::string plugin =
        absl::StrCat(own_files, ExecPlan::NumberOf(0), ",self=", ExecPlan::NumberOf(0),
                     ",channel=", ExecPlan::NumberOf(1), ",recorder=", socket_.name(),
                     ",image=", numbered->second, ",task=", task,
                     ",name=", absl::BytesToHexString(program.task_name));
    if (program.is_deleted) {
      guest.program = own_files + ExecPlan::NumberOf(2);
      absl::StrAppend(&plugin, ",program=", ExecPlan::NumberOf(2));
    }
    std::vector<std::string> flags = {"-plugin", plugin};
    if (is_traced) {
      const bool is_old = guest.qemu.recorder == RecorderKind::kPluginOnInternals;
      flags.emplace_back(is_old ? "-singlestep" : "-one-insn-per-tb");
    }
    HostCommand command = QemuCommand(guest, flags);
    plan.path = command.arguments.front();
    plan.arguments = std::move(command.arguments);
    plan.environment = std::move(command.environment);
    ++channel->status().starting;
    return plan;
  }

  // What the caller asked for. The launcher has lost the call's own path, and a guest's may be no
  // use to the kernel.
  ExecPlan PlanNatively(const ProgramFile& program, const ExecRequest& request) const {
    ExecPlan plan = {.path = request.path,
                     .directory = request.directory,
                     .flags = request.flags,
                     .arguments = request.arguments,
                     .environment = setup_.WithoutOurs(request.environment)};
    if (request.kind == ExecRequest::kFromQemu && !program.only_guest_finds_it) return plan;
    return {.path = program.real_path,
            .arguments = program.ArgumentsFor(request.arguments),
            .environment = std::move(plan.environment)};
  }

  std::optional<ProgramFile> ProgramOf(const ExecSocket::Call& call) {
    const ExecRequest& request = call.request;
    if (request.kind == ExecRequest::kFromLauncher) return trap_.TakeProgramOf(call.process);
    if (request.kind != ExecRequest::kFromQemu || request.image >= images_.size() || !can_follow_)
      return std::nullopt;
    const Image& caller = images_[request.image];
    absl::StatusOr<ProgramFile> program =
        ResolveProgram({request.path, request.directory, request.flags},
                       {absl::StrCat("/proc/", call.process), caller.program, caller.sysroot});
    if (!program.ok() || program->arch == nullptr) return std::nullopt;
    return *std::move(program);
  }

  absl::StatusOr<ExecPlan> Answer(const ExecSocket::Call& call) {
    const ExecRequest& request = call.request;
    unrecorded_.lost_one |= request.kind == ExecRequest::kGaveUp;
    const std::optional<ProgramFile> program = ProgramOf(call);
    if (!program) return ExecPlan();
    const bool is_traced = filter_.Traces(*program);
    ExecPlan native = PlanNatively(*program, request);
    if (RunsNatively(*program, is_traced)) {
      native.is_followed = true;
      return native;
    }

    absl::StatusOr<Guest> guest = setup_.Prepare(*program, request.arguments, request.environment);
    // The kernel refuses a damaged program too, and one of its own whose loader is missing.
    if (absl::IsInvalidArgument(guest.status()) ||
        (absl::IsNotFound(guest.status()) && program->arch == HostArchitecture())) {
      return native;
    }
    RETURN_IF_ERROR(guest.status());
    if (guest->qemu.recorder == RecorderKind::kStub) {
      return absl::FailedPreconditionError(absl::StrCat(
          guest->program, ": following exec needs the plugin, but ", *guest->qemu.notice));
    }
    FollowStackLimit(call.process, *guest);
    const bool keeps_task =
        is_traced && request.task != 0 && images_[request.image].target == guest->target;
    return PlanUnderQemu(*program, *guest, is_traced, keeps_task ? request.task : 0);
  }

  GuestSetup& setup_;
  const ProgramFilter& filter_;
  const ChannelFinder find_channel_;
  Unrecorded& unrecorded_;
  const Descriptor plugin_;
  const ExecSocket socket_ = ExecSocket::Open();
  const bool can_follow_ = ProcIsOurs();
  Descriptor launcher_;  // Only if programs can run natively.
  std::vector<Image> images_;
  std::map<Image, uint32_t> numbers_;
  ExecTrap trap_{filter_};
  std::unique_ptr<QemuProcess> qemu_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tracer>> StartPluginTracer(
    const ProgramFile& command, const Guest& guest, GuestSetup& setup, const ProgramFilter& filter,
    ChannelFinder find_channel, GuestOutput output, std::string_view other_plugin,
    Unrecorded& unrecorded) {
  auto tracer = std::make_unique<PluginTracer>(
      setup, filter, std::move(find_channel),
      other_plugin.empty() ? EmbeddedPlugin().front().contents : other_plugin, unrecorded);
  RETURN_IF_ERROR(tracer->Start(command, guest, output));
  return tracer;
}

}  // namespace truestack
