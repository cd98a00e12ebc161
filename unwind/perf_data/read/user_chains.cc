#include "unwind/perf_data/read/user_chains.h"

#include "unwind/io/status_macros.h"

namespace truestack::perf {

absl::Status UserChains::Add(Record& record) {
  if (auto* sample = std::get_if<Sample>(&record.body)) {
    const Words& chain = sample->callchain;
    if ((sample->event->flags & kFlagDeferCallchain) && chain.size() >= 2 &&
        chain[chain.size() - 2] == kContextUserDeferred)
      return Hold(record, chain[chain.size() - 1]);
    if (sample->event->has_chain_in_branches() &&
        (sample->event->sample_fields & kSampleBranchStack))
      TakeCallsFromBranches(*sample);
  } else if (std::holds_alternative<Exit>(record.body)) {
    RETURN_IF_ERROR(ReleaseThread(record.tid));
  } else if (ByteReader in(record.bytes, order_); in.U32() == kRecordDeferredChain) {
    in = in.At(kRecordHeaderSize);
    const DeferredChain deferred = DecodeDeferredChain(in);
    RETURN_IF_ERROR(Release(deferred.cookie, &deferred.addresses));
  }
  return handle_(record);
}

absl::Status UserChains::Hold(const Record& record, uint64_t cookie) {
  if (waiting_bytes_ > kMaxWaitingBytes) RETURN_IF_ERROR(Finish());
  if (!waiting_.contains(cookie)) {
    // The thread has been back to user mode, so its last chain was lost.
    RETURN_IF_ERROR(ReleaseThread(record.tid));
    cookies_[record.tid] = cookie;
    waiting_[cookie].tid = record.tid;
  }
  waiting_[cookie].samples.emplace_back(AsText(record.bytes));
  waiting_bytes_ += record.bytes.size();
  return absl::OkStatus();
}

absl::Status UserChains::Release(uint64_t cookie, const Words* addresses) {
  const auto found = waiting_.extract(cookie);
  if (found.empty()) return absl::OkStatus();
  cookies_.erase(found.mapped().tid);
  is_replaying_ = true;
  for (const std::string& bytes : found.mapped().samples) {
    waiting_bytes_ -= bytes.size();
    ASSIGN_OR_RETURN(Record record, decoder_.Decode(AsBytes(bytes)));
    Sample& sample = std::get<Sample>(record.body);
    chain_.clear();
    for (size_t i = 0; i + 2 < sample.callchain.size(); ++i) chain_.push_back(sample.callchain[i]);
    if (addresses != nullptr) {
      chain_.push_back(kContextUser);
      for (size_t i = 0; i < addresses->size(); ++i) chain_.push_back((*addresses)[i]);
    }
    sample.callchain = Words(chain_);
    RETURN_IF_ERROR(handle_(record));
  }
  is_replaying_ = false;
  return absl::OkStatus();
}

absl::Status UserChains::ReleaseThread(int32_t tid) {
  const auto cookie = cookies_.find(tid);
  return cookie == cookies_.end() ? absl::OkStatus() : Release(cookie->second, nullptr);
}

absl::Status UserChains::Finish() {
  while (!waiting_.empty()) RETURN_IF_ERROR(Release(waiting_.begin()->first, nullptr));
  return absl::OkStatus();
}

// The kernel's part and the user's PC stay. The rest is the address of each live call, in place of
// whatever the frame pointer led to.
void UserChains::TakeCallsFromBranches(Sample& sample) {
  chain_.clear();
  bool has_pc = false;
  for (size_t i = 0; i < sample.callchain.size() && !has_pc; ++i) {
    has_pc = i > 0 && chain_.back() == kContextUser;
    chain_.push_back(sample.callchain[i]);
  }
  if (!has_pc && sample.cpu_mode != kMiscUser) return;
  if (!has_pc) chain_ = {kContextUser, sample.ip};
  for (size_t i = 0; i < sample.branches.size(); i += 3) chain_.push_back(sample.branches[i]);
  sample.callchain = Words(chain_);
}

}  // namespace truestack::perf
