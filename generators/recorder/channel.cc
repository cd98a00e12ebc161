#include "generators/recorder/channel.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace truestack {
namespace {

// Messages go back to the start after this much, so that they stay in the CPUs' caches.
constexpr uint64_t kWarmSize = 2 << 20;
// Over twice the largest message, so that one always fits either before the others or after them.
constexpr uint64_t kRingSize = 16 << 20;
constexpr uint64_t kLengthSize = 8;
constexpr uint32_t kMaxCounters = 1 << 25;

uint64_t SlotSize(uint64_t length) { return kLengthSize + (length + 7) / 8 * 8; }

// Each line of the ring was last used by the other side's CPU, and takes long to come.
constexpr uint64_t kAhead = 2048;

// GCC would drop a call to a function that only prefetches.
template <bool kToWrite>
[[gnu::always_inline]] inline void FetchAhead(const std::array<uint8_t, kRingSize>& ring,
                                              uint64_t start, uint64_t size) {
  constexpr uint64_t kCacheLine = 64;
  for (uint64_t at = 0; at < std::min(size, kAhead); at += kCacheLine)
    __builtin_prefetch(&ring[(start + kAhead + at) % kRingSize], kToWrite);
}

void LockRobust(pthread_mutex_t& mutex) {
  if (pthread_mutex_lock(&mutex) == EOWNERDEAD) pthread_mutex_consistent(&mutex);
}

// The changed frames follow this, and then the stack bytes that are not shared.
struct Head {
  uint32_t counter;
  uint32_t is_sure;
  uint32_t thread;
  uint32_t unchanged;
  uint32_t frames;
  // Places in the mirror. The bytes from `kept_start` to `kept_end` stay as they are.
  uint32_t start;
  uint32_t kept_start;
  uint32_t kept_end;
  uint32_t end;
};

template <typename T>
Bytes BytesOf(std::span<const T> values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()};
}

}  // namespace

void InitializeRobust(pthread_mutex_t& mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

uint64_t StampOfFile(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return 0;
  const int64_t fields[] = {static_cast<int64_t>(file.st_ino), file.st_size, file.st_mtim.tv_sec,
                            file.st_mtim.tv_nsec};
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(fields), sizeof(fields)});
}

// Starts as zeros, and takes memory only where it is touched.
struct Channel::Shared {
  TraceSettings settings;
  Status status;
  pthread_mutex_t senders;
  pthread_mutex_t held_by_recorder;
  uint64_t messages;
  uint64_t samples;
  pthread_mutex_t askers;
  std::atomic<uint64_t> answered;
  size_t answer_size;
  std::array<char, kLongestAnswer> answer;
  alignas(64) Loan loan;
  alignas(64) std::atomic<uint64_t> sent;
  alignas(64) std::atomic<uint64_t> released;
  // Messages, each after its length. A length of 0 says to go on from the start.
  alignas(64) std::array<uint8_t, kRingSize> ring;
  std::array<Counter, kMaxCounters> counters;  // The file may end before they do.
};

std::unique_ptr<Channel> Channel::Attach(const Descriptor& file) {
  const uint64_t lacking = sizeof(Shared) - lseek(file.get(), 0, SEEK_END);
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return nullptr;
  return std::unique_ptr<Channel>(
      new Channel(static_cast<Shared*>(memory), kMaxCounters - lacking / sizeof(Counter)));
}

std::unique_ptr<Channel> Channel::Create(const TraceSettings& settings) {
  Descriptor file = Descriptor::InMemory("truestack-channel");
  if (!file) return nullptr;
  rlimit file_size = {};
  getrlimit(RLIMIT_FSIZE, &file_size);
  constexpr uint64_t kLeast = sizeof(Shared) - sizeof(Shared::counters) + sizeof(Counter);
  const uint64_t allowed = file_size.rlim_cur / sizeof(Counter) * sizeof(Counter);
  const auto size = static_cast<off_t>(std::clamp<uint64_t>(allowed, kLeast, sizeof(Shared)));
  std::unique_ptr<Channel> channel = ftruncate(file.get(), size) == 0 ? Attach(file) : nullptr;
  if (channel == nullptr) return nullptr;
  channel->file_ = std::move(file);
  Shared& shared = *channel->shared_;
  shared.settings = settings;
  InitializeRobust(shared.senders);
  InitializeRobust(shared.askers);
  shared.loan.Initialize();
  InitializeRobust(shared.held_by_recorder);
  pthread_mutex_lock(&shared.held_by_recorder);
  return channel;
}

Channel::~Channel() {
  if (file_) pthread_mutex_unlock(&shared_->held_by_recorder);
  munmap(shared_, sizeof(Shared));
}

const TraceSettings& Channel::settings() const { return shared_->settings; }
Channel::Status& Channel::status() { return shared_->status; }
Counter& Channel::counter(uint32_t index) {
  return shared_->counters[index < max_counters_ ? index : 0];
}

uint64_t Channel::next_sample() { return shared_->samples++; }

uint32_t Channel::NewCounter() {
  const uint32_t index = shared_->status.counters++;
  if (index >= max_counters_) shared_->status.out_of_counters = true;
  return index;
}

// Its message takes no number, so the records' times do not depend on it.
Counter* Channel::NewCounterForAll(std::span<const Counter* const> others) {
  if (shared_->status.counters > max_counters_ / 8) return nullptr;
  const uint32_t index = NewCounter();
  ByteWriter message(Architectures()[settings().architecture]->byte_order);
  message.U32(kCounterForAll).U32(index);
  for (const Counter* other : others) message.U32(other - shared_->counters.data());
  LockRobust(shared_->senders);
  Put(message.bytes());
  pthread_mutex_unlock(&shared_->senders);
  return &counter(index);
}

void Channel::WaitForRoom(uint64_t end) {
  while (end - seen_released_ > kRingSize) {
    seen_released_ = shared_->released.load(std::memory_order_acquire);
    if (end - seen_released_ <= kRingSize) return;
    if (receive_all_) return receive_all_();
    WaitForRecorder();
  }
}

void Channel::ExpectRecorder() {
  if (pthread_mutex_trylock(&shared_->held_by_recorder) != EBUSY) _exit(1);
}

void Channel::WaitForRecorder() {
  ExpectRecorder();
  usleep(100);
}

void Channel::Lend(const Machine& thread, absl::FunctionRef<void()> send) {
  if (!receive_all_)
    return shared_->loan.Lend(thread, shared_->samples, send, [this] { ExpectRecorder(); });
  send();
  lent_ = &thread;
  receive_all_();
  lent_ = nullptr;
}

void Channel::Borrow(const Architecture& arch, uint64_t sample,
                     absl::FunctionRef<void(const Machine&)> look) {
  if (lent_ != nullptr) return look(*lent_);
  look(BorrowedThread(arch, shared_->loan, sample));
  // The recorder would otherwise see the next sample only when it next polls.
  shared_->loan.AwaitNext(std::chrono::microseconds(500));
}

std::string Channel::Ask(absl::FunctionRef<Bytes(uint64_t)> encode) {
  LockRobust(shared_->askers);
  uint64_t awaited = 0;
  Send([&](uint64_t number) {
    awaited = number + 1;
    return encode(number);
  });
  while (shared_->answered.load(std::memory_order_acquire) != awaited) WaitForRecorder();
  std::string answer(shared_->answer.data(), std::min(shared_->answer_size, kLongestAnswer));
  pthread_mutex_unlock(&shared_->askers);
  return answer;
}

void Channel::Answer(uint64_t number, Bytes answer) {
  shared_->answer_size = AsText(answer).copy(shared_->answer.data(), kLongestAnswer);
  shared_->answered.store(number, std::memory_order_release);
}

void Channel::Send(absl::FunctionRef<Bytes(uint64_t)> encode) {
  LockRobust(shared_->senders);
  Put(encode(shared_->messages++));
  pthread_mutex_unlock(&shared_->senders);
}

// A sender that dies leaves nothing half done: `sent` moves last.
void Channel::Put(Bytes message) {
  const uint64_t length = message.size();
  const uint64_t sent = shared_->sent.load(std::memory_order_relaxed);
  const uint64_t to_end = kRingSize - sent % kRingSize;
  const bool wraps = sent % kRingSize >= std::max(kWarmSize, SlotSize(length));
  const uint64_t start = wraps ? sent + to_end : sent;
  WaitForRoom(start + SlotSize(length));
  std::memset(&shared_->ring[sent % kRingSize], 0, kLengthSize);
  uint8_t* slot = &shared_->ring[start % kRingSize];
  std::memcpy(slot, &length, kLengthSize);
  std::memcpy(slot + kLengthSize, message.data(), length);
  shared_->sent.store(start + SlotSize(length), std::memory_order_release);
  FetchAhead<true>(shared_->ring, start, SlotSize(length));
}

Bytes Channel::Receive() {
  shared_->released.store(received_, std::memory_order_release);
  if (received_ == seen_sent_) seen_sent_ = shared_->sent.load(std::memory_order_acquire);
  while (received_ < seen_sent_) {
    ByteReader slot = ByteReader(shared_->ring, std::endian::native).At(received_ % kRingSize);
    const Bytes message = slot.Take(slot.U64());
    if (seen_sent_ - received_ > 2 * kAhead)
      FetchAhead<false>(shared_->ring, received_, SlotSize(message.size()));
    received_ += message.empty() ? kRingSize - received_ % kRingSize : SlotSize(message.size());
    if (!message.empty()) return message;
  }
  return {};
}

[[gnu::flatten]] void TrailerWriter::Append(const SampleTrailer& trailer, uint64_t number,
                                            ByteWriter& message) {
  const TrueStack& truth = *trailer.truth;
  const std::span frames(truth.frames.begin(), truth.frames.all().size() - truth.unchanged);
  const uint32_t start = frames.front().sp % SampleTrailer::kMaxStack;
  const uint32_t end = start + trailer.stack.size();
  Head head = {trailer.counter,
               truth.sure,
               truth.thread,
               static_cast<uint32_t>(truth.unchanged),
               static_cast<uint32_t>(frames.size()),
               start,
               end,
               end,
               end};
  // Most stores go to the innermost frame, so what can be kept is sought ever further from it.
  const size_t to = number == next_number_ ? std::min<size_t>(end, last_end_) : 0;
  for (size_t from = std::max<size_t>(start, last_start_), step = 64; from < to;
       from += step, step *= 4) {
    if (std::memcmp(&trailer.stack[from - start], &(*mirror_)[from], to - from) != 0) continue;
    head.kept_start = from;
    head.kept_end = to;
    break;
  }
  last_start_ = start;
  last_end_ = end;
  next_number_ = number + 1;

  message.Append(BytesOf<Head>({&head, 1})).Append(BytesOf<TrueFrame>(frames));
  for (const auto& [first, last] : {std::pair(start, head.kept_start), {head.kept_end, end}}) {
    // From the mirror, since another thread may be writing to this stack.
    std::copy_n(trailer.stack.begin() + (first - start), last - first, mirror_->begin() + first);
    message.Append(Bytes(mirror_->data(), mirror_->size()).subspan(first, last - first));
  }
}

[[gnu::flatten]] std::optional<SampleTrailer> TrailerReader::Read(Bytes bytes) {
  ByteReader in(bytes, std::endian::native);
  const Head head = {in.U32(), in.U32(), in.U32(), in.U32(), in.U32(),
                     in.U32(), in.U32(), in.U32(), in.U32()};
  const Bytes frames = in.TakeArray(head.frames, sizeof(TrueFrame));
  const Bytes inner = in.Take(head.kept_start - head.start);
  const Bytes outer = in.Take(head.end - head.kept_end);
  const size_t places[] = {head.start, head.kept_start, head.kept_end, head.end, mirror_.size()};
  if (!in.ok() || frames.empty() || !std::ranges::is_sorted(places)) return std::nullopt;
  std::copy(inner.begin(), inner.end(), mirror_.begin() + head.start);
  std::copy(outer.begin(), outer.end(), mirror_.begin() + head.kept_end);

  TrueStack& truth = truths_[head.thread];
  if (head.unchanged > truth.frames.all().size()) return std::nullopt;
  truth.sure = head.is_sure != 0;
  truth.thread = head.thread;
  truth.unchanged = head.unchanged;
  added_.resize(head.frames);
  for (ByteReader stored(frames); TrueFrame & frame : added_) {
    const Bytes bytes = stored.Take(sizeof(frame));
    if (bytes[offsetof(TrueFrame, follows_switch)] > 1) return std::nullopt;
    std::memcpy(&frame, bytes.data(), sizeof(frame));
    if (frame.kind > TrueFrameKind::kStopped) return std::nullopt;
  }
  truth.frames.ReplaceInner(head.unchanged, added_);
  if (truth.frames.empty()) return std::nullopt;
  return SampleTrailer{head.counter, &truth,
                       Bytes(mirror_).subspan(head.start, head.end - head.start)};
}

}  // namespace truestack
