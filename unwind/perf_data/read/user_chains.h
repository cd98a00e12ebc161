// Gives each sample the user's part of its callchain, where the recording keeps that elsewhere: in
// its branch stack, with `--call-graph lbr`, or in a later record, with `--call-graph fp,defer`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "unwind/perf_data/read/reader.h"
#include "unwind/perf_data/read/record_decoder.h"

namespace truestack::perf {

class UserChains {
 public:
  // `decoder` and `handle` outlive it.
  UserChains(const RecordDecoder& decoder, std::endian order, const RecordHandler& handle)
      : decoder_(decoder), order_(order), handle_(handle) {}

  // Passes the record on. A sample waits for its deferred chain, which comes when its thread goes
  // back to user mode, so it is passed on later, as in perf.
  absl::Status Add(Record& record);
  // Passes on the samples that still wait, as they are.
  absl::Status Finish();

  // Whether the record that is being passed on has waited.
  bool is_replaying() const { return is_replaying_; }

 private:
  static constexpr size_t kMaxWaitingBytes = 64 << 20;

  struct Waiting {
    int32_t tid;
    std::vector<std::string> samples;
  };

  absl::Status Hold(const Record& record, uint64_t cookie);
  // Without `addresses`, the chain will never come.
  absl::Status Release(uint64_t cookie, const Words* addresses);
  absl::Status ReleaseThread(int32_t tid);
  void TakeCallsFromBranches(Sample& sample);

  const RecordDecoder& decoder_;
  const std::endian order_;
  const RecordHandler& handle_;
  std::map<uint64_t, Waiting> waiting_;  // By cookie.
  std::map<int32_t, uint64_t> cookies_;  // By thread, each of which waits for one chain at most.
  size_t waiting_bytes_ = 0;
  bool is_replaying_ = false;
  std::vector<uint64_t> chain_;
};

}  // namespace truestack::perf
