// Turns what the processes of one architecture send into the records of one recording.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "generators/kernel_model/target.h"
#include "generators/recorder/channel.h"
#include "unwind/perf_data/read/record_decoder.h"

namespace truestack {

// Processes that are not traced have one of their own, which stays empty.
class RecordStream {
 public:
  // `truth` is null unless the record is a sample.
  using Sink = std::function<absl::Status(const perf::Record& record, const TrueStack* truth)>;
  // Hears an inspector's remark, and returns the answer. The records before it have been sunk.
  using Listener = std::function<absl::StatusOr<std::string>(const Architecture& arch, int32_t pid,
                                                             Bytes remark)>;

  RecordStream(const Target& target, perf::Header header, std::unique_ptr<Channel> channel);

  const Target& target() const { return target_; }
  // The build IDs fill in as the guest maps its files.
  const perf::Header& header() const { return header_; }
  Channel& channel() const { return *channel_; }
  bool is_traced() const { return channel_->settings().is_traced; }

  bool has_sink() const { return sink_ != nullptr; }
  void SendTo(Sink sink, Listener listener) {
    sink_ = std::move(sink);
    listener_ = std::move(listener);
  }
  // Returns how many messages there were. After an error, they are dropped.
  size_t Deliver(size_t most);
  const absl::Status& status() const { return status_; }

  // While the sink has a sample whose thread is lent. Otherwise null.
  const Machine* sampled_thread() const { return sampled_thread_; }

  RunSummary Summary() const;

 private:
  absl::Status DeliverOne(Bytes message);
  absl::Status DeliverRemark(ByteReader in);
  absl::Status FollowThreads(const perf::Record& record);
  // Notes which build of a file the guest mapped, so that no reader takes another for it. The first
  // build of each path goes into the header. A guest may replace a file and map it again, so this
  // returns the build ID that such a mapping must carry itself, and otherwise nothing. `stamp` is
  // StampOfFile() as of the mapping.
  std::string_view NoteBuild(std::string_view path, uint64_t stamp);

  const Target& target_;
  perf::Header header_;
  std::unique_ptr<Channel> channel_;
  const bool by_site_ = channel_->settings().period == 0;
  const perf::RecordDecoder decoder_{header_};
  Sink sink_;
  Listener listener_;
  absl::Status status_;
  uint64_t samples_ = 0;
  const Machine* sampled_thread_ = nullptr;
  std::vector<uint32_t> counter_of_sample_;
  std::vector<std::pair<uint32_t, uint32_t>> stands_for_;  // From each kCounterForAll.
  std::vector<SampleRange> refuted_;
  std::set<std::pair<int32_t, int32_t>> other_threads_;  // Live ones, by process and thread.
  TrailerReader trailers_;
  std::map<std::pair<std::string, uint64_t>, std::string> own_ids_;
  ByteWriter encoded_{header_.byte_order};
};

}  // namespace truestack
