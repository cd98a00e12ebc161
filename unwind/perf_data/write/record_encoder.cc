#include "unwind/perf_data/write/record_encoder.h"

#include <algorithm>

namespace truestack::perf {
namespace {

class Encoder {
 public:
  Encoder(const Event& event, const Record& record, ByteWriter& out)
      : event_(event), record_(record), out_(out) {}

  void operator()(std::monostate) { Begin(kRecordFinishedRound, 0); }

  void operator()(const Sample& sample) {
    const uint64_t fields = event_.sample_fields;
    Begin(kRecordSample, sample.cpu_mode | sample.converted);
    if (fields & kSampleIp) out_.U64(sample.ip);
    SampleId(sample.cpu);
    if (fields & kSamplePeriod) out_.U64(sample.period);
    if (fields & kSampleCallchain) CountedWords(sample.callchain.size(), sample.callchain);
    if (fields & kSampleRegsUser) CountedWords(sample.register_abi, sample.registers);
    if (fields & kSampleStackUser) Stack(sample);
  }

  void operator()(const Mmap& mmap) {
    const uint16_t host_mode = mmap.kernel ? kMiscKernel : kMiscUser;
    const uint16_t guest_mode = mmap.kernel ? kMiscGuestKernel : kMiscGuestUser;
    Begin(kRecordMmap2, (mmap.guest ? guest_mode : host_mode) |
                            (mmap.executable ? 0 : kMiscMmapData) |
                            (mmap.build_id.empty() ? 0 : kMiscMmapBuildId));
    constexpr uint32_t kMapPrivate = 2;
    Task().U64(mmap.start).U64(mmap.size).U64(mmap.file_offset);
    if (const Bytes id = AsBytes(mmap.build_id.substr(0, kMmapBuildIdSize)); id.empty()) {
      out_.U32(mmap.device_major).U32(mmap.device_minor).U64(mmap.inode).U64(mmap.generation);
    } else {
      out_.U8(id.size()).Zeros(3).Append(id).Zeros(kMmapBuildIdSize - id.size());
    }
    out_.U32(kProtRead | (mmap.executable ? kProtExec : 0)).U32(kMapPrivate);
    out_.CString(mmap.path).Align(8);
    SampleId();
  }

  void operator()(const Comm& comm) {
    Begin(kRecordComm, comm.exec ? kMiscCommExec : 0);
    Task().CString(comm.name).Align(8);
    SampleId();
  }

  void operator()(const Fork& fork) { TaskChange(kRecordFork, fork); }
  void operator()(Exit) { TaskChange(kRecordExit, {record_.pid, record_.pid}); }

 private:
  void Begin(RecordType type, uint16_t misc) { out_.U32(type).U16(misc).U16(0); }
  ByteWriter& Task() { return out_.U32(record_.pid).U32(record_.tid); }

  void SampleId(uint32_t cpu = 0) {
    if (event_.sample_fields & kSampleTid) Task();
    if (event_.sample_fields & kSampleTime) out_.U64(record_.time);
    if (event_.sample_fields & kSampleCpu) out_.U32(cpu).U32(0);
  }

  void TaskChange(RecordType type, const Fork& parent) {
    Begin(type, parent.synthesized ? kMiscForkSynthesized : 0);
    out_.U32(record_.pid).U32(parent.parent_pid).U32(record_.tid).U32(parent.parent_tid);
    out_.U64(record_.time);
    SampleId();
  }

  void CountedWords(uint64_t lead, const Words& words) {
    out_.U64(lead);
    if (words.order() == out_.order()) {
      out_.Append(words.bytes());
    } else {
      for (size_t i = 0; i < words.size(); ++i) out_.U64(words[i]);
    }
  }

  // Like perf_sample_ustack_size(), shrinks the dump to keep the record's size in 16 bits.
  void Stack(const Sample& sample) {
    const size_t room = (kMaxRecordSize - out_.size() - 16) & ~size_t{7};
    const size_t size =
        sample.register_abi == kAbiNone ? 0 : std::min<size_t>(event_.user_stack_size, room);
    out_.U64(size);
    if (size == 0) return;
    const Bytes read = sample.stack.first(std::min(size, sample.stack.size()));
    out_.Append(read).Zeros(size - read.size()).U64(read.size());
  }

  const Event& event_;
  const Record& record_;
  ByteWriter& out_;
};

}  // namespace

void EncodeRecord(const Event& event, const Record& record, ByteWriter& out) {
  out.Clear();
  std::visit(Encoder(event, record, out), record.body);
  out.PatchU16(6, out.size());
}

}  // namespace truestack::perf
