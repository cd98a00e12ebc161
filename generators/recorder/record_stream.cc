#include "generators/recorder/record_stream.h"

#include <algorithm>
#include <numeric>

#include "unwind/elf/build_identity.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack {
namespace {

// A build ID that no file has.
constexpr char kUnknownBuild[] = "replaced";

std::string OwnIdOf(const std::string& path, uint64_t stamp, perf::Header& header) {
  const auto file = ElfFile::Open(path);
  if (!file.ok() && !absl::IsNotFound(file.status())) return "";
  // The guest runs ahead of us.
  if (!file.ok() || StampOfFile(path) != stamp) return kUnknownBuild;
  const std::string id((*file)->build_id());
  const std::string mark = id.empty() ? DigestOf(**file) : id;
  auto& marks = id.empty() ? header.file_digests : header.build_ids;
  if (!header.build_ids.contains(path) && !header.file_digests.contains(path))
    marks.emplace(path, mark);
  if (const auto first = marks.find(path); first != marks.end() && first->second == mark) return "";
  return id.empty() || id.size() > perf::kMmapBuildIdSize ? kUnknownBuild : id;
}

}  // namespace

RecordStream::RecordStream(const Target& target, perf::Header header,
                           std::unique_ptr<Channel> channel)
    : target_(target), header_(std::move(header)), channel_(std::move(channel)) {
  channel_->MakeRoomBy([this] { Deliver(SIZE_MAX); });
}

size_t RecordStream::Deliver(size_t most) {
  size_t count = 0;
  for (Bytes message; count < most && !(message = channel_->Receive()).empty(); ++count) {
    if (status_.ok()) status_ = DeliverOne(message);
  }
  return count;
}

absl::Status RecordStream::DeliverRemark(ByteReader in) {
  const int32_t pid = in.S32();
  const uint64_t number = in.U64();
  ASSIGN_OR_RETURN(const std::string answer, listener_(*target_.arch, pid, in.Rest()));
  if (number != 0) channel_->Answer(number, AsBytes(answer));
  return absl::OkStatus();
}

absl::Status RecordStream::DeliverOne(Bytes message) {
  ByteReader in(message, header_.byte_order);
  if (listener_ && in.At(0).U32() == kRemark) return DeliverRemark(in.At(4));
  if (ByteReader tagged = in; tagged.U32() == kRefutation) {
    refuted_.push_back({tagged.U64(), tagged.U64()});
    return absl::OkStatus();
  }
  if (ByteReader tagged = in; tagged.U32() == kCounterForAll) {
    for (const uint32_t counter = tagged.U32(); !tagged.done();)
      stands_for_.emplace_back(counter, tagged.U32());
    return absl::OkStatus();
  }
  absl::StatusOr<perf::Record> decoded = decoder_.Decode(in.Take(in.At(6).U16()));
  if (!decoded.ok()) return decoded.status();
  perf::Record& record = *decoded;
  if (auto* mmap = std::get_if<perf::Mmap>(&record.body)) {
    mmap->build_id = NoteBuild(mmap->path, in.U64());
    perf::EncodeRecord(header_.events.front(), record, encoded_);
    record.bytes = encoded_.bytes();
  }
  if (!std::holds_alternative<perf::Sample>(record.body)) {
    RETURN_IF_ERROR(FollowThreads(record));
    return sink_(record, nullptr);
  }
  const std::optional<SampleTrailer> trailer = trailers_.Read(in.Rest());
  if (!trailer) return absl::DataLossError("the guest wrote over the recorder's memory");
  if (!trailer->stack.empty()) std::get<perf::Sample>(record.body).stack = trailer->stack;
  if (by_site_) counter_of_sample_.push_back(trailer->counter);
  if (!channel_->settings().lends_threads) return sink_(record, trailer->truth);
  absl::Status status;
  channel_->Borrow(*target_.arch, samples_++, [&](const Machine& thread) {
    sampled_thread_ = &thread;
    status = sink_(record, trailer->truth);
    sampled_thread_ = nullptr;
  });
  return status;
}

// An exec ends all threads but one. Only the new program's first record shows that it succeeded.
absl::Status RecordStream::FollowThreads(const perf::Record& record) {
  if (std::holds_alternative<perf::Fork>(record.body) && record.tid != record.pid)
    other_threads_.emplace(record.pid, record.tid);
  if (std::holds_alternative<perf::Exit>(record.body)) {
    other_threads_.erase({record.pid, record.tid});
    trailers_.Forget(record.tid);
  }
  const auto* comm = std::get_if<perf::Comm>(&record.body);
  if (comm == nullptr || !comm->exec) return absl::OkStatus();
  auto thread = other_threads_.lower_bound({record.pid, 0});
  for (; thread != other_threads_.end() && thread->first == record.pid;
       thread = other_threads_.erase(thread)) {
    perf::Record exit = record;
    exit.tid = thread->second;
    exit.body = perf::Exit{};
    perf::EncodeRecord(header_.events.front(), exit, encoded_);
    exit.bytes = encoded_.bytes();
    trailers_.Forget(exit.tid);
    RETURN_IF_ERROR(sink_(exit, nullptr));
  }
  return absl::OkStatus();
}

std::string_view RecordStream::NoteBuild(std::string_view path, uint64_t stamp) {
  if (stamp == 0 || path.ends_with(perf::kDeletedSuffix)) return "";
  const auto [entry, is_new] = own_ids_.try_emplace({std::string(path), stamp});
  if (is_new) entry->second = OwnIdOf(entry->first.first, stamp, header_);
  return entry->second;
}

RunSummary RecordStream::Summary() const {
  RunSummary summary;
  const uint32_t counters = std::min(channel_->status().counters.load(), channel_->max_counters());
  std::vector<uint64_t> runs(counters);
  for (uint32_t index = 0; index < counters; ++index) runs[index] = channel_->counter(index);
  for (const auto& [counter, other] : stands_for_) {
    if (std::max(counter, other) >= counters) continue;
    runs[other] += channel_->counter(counter);
    runs[counter] = 0;
  }
  summary.instructions = std::accumulate(runs.begin(), runs.end(), uint64_t{0});
  for (const uint32_t index : counter_of_sample_)
    summary.runs_per_sample.push_back(index < counters ? runs[index] : 0);
  // A child may refute what it has inherited, and its parent too.
  std::vector<SampleRange> ranges = refuted_;
  std::ranges::sort(ranges);
  for (const SampleRange& range : ranges) {
    RefutedSamples& apart = summary.refuted;
    if (range.first >= range.end) continue;
    if (apart.empty() || apart.back().end < range.first) apart.push_back(range);
    apart.back().end = std::max(apart.back().end, range.end);
  }
  return summary;
}

}  // namespace truestack
