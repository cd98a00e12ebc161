#include "generators/recorder/exec/exec_link.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <cstring>

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

using Words = std::vector<std::string>;

// Requests and plans may be megabytes long, so each goes in a file of its own.
class Letter {
 public:
  Letter() = default;
  explicit Letter(const Descriptor& file)
      : text_(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0), '\0') {
    text_.resize(std::max<ssize_t>(pread(file.get(), text_.data(), text_.size(), 0), 0));
    in_ = ByteReader(AsBytes(text_));
  }

  Descriptor Seal() const { return Descriptor::InMemory("truestack-exec", AsText(out_.bytes())); }
  bool ok() const { return in_.ok(); }

  template <typename... Fields>
  void Write(const Fields&... fields) {
    (Put(fields), ...);
  }
  template <typename... Fields>
  void Read(Fields&... fields) {
    (Get(fields), ...);
  }

 private:
  void Put(uint32_t number) { out_.U32(number); }
  void Put(const std::string& text) { out_.U32(text.size()).Append(AsBytes(text)); }
  void Put(const Words& words) {
    out_.U32(words.size());
    for (const std::string& word : words) Put(word);
  }

  template <typename Number>
  void Get(Number& number) {
    number = static_cast<Number>(in_.U32());
  }
  void Get(std::string& text) { text = AsText(in_.Take(in_.U32())); }
  void Get(Words& words) {
    for (uint32_t left = in_.U32(); left > 0 && in_.ok(); --left) Get(words.emplace_back());
  }

  ByteWriter out_;
  std::string text_;
  ByteReader in_;
};

// In the abstract namespace, so that no file is left behind.
template <typename Operation>
bool AtAddress(Operation operation, const Descriptor& socket, std::string_view name) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  const size_t size = name.copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
  return operation(socket.get(), reinterpret_cast<const sockaddr*>(&address),
                   offsetof(sockaddr_un, sun_path) + 1 + size) == 0;
}

std::vector<char*> Pointers(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

constexpr size_t kControlSize = CMSG_SPACE(sizeof(Parcel::descriptors)) + CMSG_SPACE(sizeof(ucred));

}  // namespace

Pipe PipeOfParcels() {
  int ends[2] = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return {};
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool SendParcel(const Descriptor& socket, int32_t value, std::span<const int> descriptors) {
  iovec data = {&value, sizeof(value)};
  alignas(cmsghdr) char control[kControlSize] = {};
  msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  if (!descriptors.empty()) {
    message.msg_control = control;
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket.get(), &message, MSG_NOSIGNAL)) > 0;
}

std::optional<Parcel> ReceiveParcel(const Descriptor& socket, int flags) {
  Parcel parcel;
  iovec data = {&parcel.value, sizeof(parcel.value)};
  alignas(cmsghdr) char control[kControlSize];
  msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
  const ssize_t size =
      TEMP_FAILURE_RETRY(recvmsg(socket.get(), &message, flags | MSG_CMSG_CLOEXEC));
  if (size < 0) return std::nullopt;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    ByteReader in({CMSG_DATA(part), part->cmsg_len - CMSG_LEN(0)}, std::endian::native);
    if (part->cmsg_type == SCM_CREDENTIALS) {
      parcel.sender = static_cast<pid_t>(in.U32());
      parcel.user = in.U32();
    }
    for (size_t i = 0; part->cmsg_type == SCM_RIGHTS && !in.done(); ++i) {
      Descriptor received(static_cast<int>(in.U32()));
      if (i < parcel.descriptors.size()) parcel.descriptors[i] = std::move(received);
    }
  }
  if (size == 0 || (message.msg_flags & MSG_CTRUNC)) return std::nullopt;
  return parcel;
}

void ExecPlan::NameDescriptors() {
  for (std::string& word : arguments) {
    for (size_t at = 0; (at = word.find('\0')) != std::string::npos;)
      word.replace(at, 2, std::to_string(descriptors.at(word[at + 1] - '0').get()));
  }
}

void ExecPlan::CarryOut() {
  NameDescriptors();
  for (const Descriptor& passed : descriptors) fcntl(passed.get(), F_SETFD, 0);
  ExecUntrapped(directory, path.c_str(), Pointers(arguments).data(), Pointers(environment).data(),
                flags);
}

std::optional<ExecPlan> AskRecorder(std::string_view socket_name, const ExecRequest& request) {
  Pipe reply = PipeOfParcels();
  {
    Letter question;
    question.Write(request.kind, request.image, request.task, request.path, request.directory,
                   request.flags, request.arguments, request.environment);
    const Descriptor file = question.Seal();
    const Descriptor recorder(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (!reply || !file || !AtAddress(connect, recorder, socket_name) ||
        !SendParcel(recorder, 0, std::array{file.get(), reply.writer.get()})) {
      return std::nullopt;
    }
    reply.writer.Close();
  }
  std::optional<Parcel> parcel = ReceiveParcel(reply.reader);
  if (!parcel) return std::nullopt;
  Letter answer(parcel->descriptors.front());
  ExecPlan plan;
  answer.Read(plan.is_followed, plan.path, plan.directory, plan.flags, plan.arguments,
              plan.environment);
  for (Descriptor& passed : std::span(parcel->descriptors).subspan(1)) {
    if (passed) plan.descriptors.push_back(std::move(passed));
  }
  if (!answer.ok()) return std::nullopt;
  return plan;
}

void ExecSocket::Call::Answer(const ExecPlan& plan) const {
  Letter answer;
  answer.Write(plan.is_followed, plan.path, plan.directory, plan.flags, plan.arguments,
               plan.environment);
  const Descriptor file = answer.Seal();
  std::vector<int> passed = {file.get()};
  for (const Descriptor& one : plan.descriptors) passed.push_back(one.get());
  SendParcel(reply, 0, passed);
}

ExecSocket ExecSocket::Open() {
  ExecSocket opened;
  uint64_t unique = 0;
  const int yes = 1;
  Descriptor made(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (getrandom(&unique, sizeof(unique), 0) < 0) return opened;
  opened.name_ = "truestack-" + std::to_string(unique);
  if (setsockopt(made.get(), SOL_SOCKET, SO_PASSCRED, &yes, sizeof(yes)) == 0 &&
      AtAddress(bind, made, opened.name_)) {
    opened.socket_ = std::move(made);
  }
  return opened;
}

std::optional<ExecSocket::Call> ExecSocket::Receive() const {
  std::optional<Parcel> parcel = ReceiveParcel(socket_, MSG_DONTWAIT);
  if (!parcel || parcel->user != getuid()) return std::nullopt;
  Call call = {.process = parcel->sender, .reply = std::move(parcel->descriptors[1])};
  ExecRequest& request = call.request;
  Letter question(parcel->descriptors[0]);
  question.Read(request.kind, request.image, request.task, request.path, request.directory,
                request.flags, request.arguments, request.environment);
  if (!question.ok()) return std::nullopt;
  return call;
}

void ExecUntrapped(int directory, const char* path, char* const* arguments,
                   char* const* environment, int flags) {
  const uint64_t mark = kUntrappedExec;
  if (directory == AT_FDCWD && flags == 0) {
    syscall(SYS_execve, path, arguments, environment, 0, 0, mark);
  } else {
    syscall(SYS_execveat, directory, path, arguments, environment, flags, mark);
  }
}

// Both hosts are 64-bit and little-endian.
bool InstallExecTrap(int machine) {
  const uint32_t host = static_cast<uint32_t>(machine) | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, host, 0, 9),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 4, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execveat, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 5),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[0])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_UNTRACED, 2, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[5])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kUntrappedExec, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter = {std::size(steps), steps};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter) ==
             0;
}

}  // namespace truestack
