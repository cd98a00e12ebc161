#include "unwind/perf_data/write/writer.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "unwind/io/status_macros.h"
#include "unwind/perf_data/events.h"
#include "unwind/perf_data/features.h"
#include "unwind/perf_data/format.h"

namespace truestack::perf {
namespace {

class Encoder {
 public:
  Encoder(const Event& event, const Record& record, ByteWriter& out)
      : event_(event), record_(record), out_(out) {}

  void operator()(std::monostate) { Begin(kRecordFinishedRound, 0); }

  [[gnu::flatten]] void operator()(const Sample& sample) {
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

// Returns the new size of `packed`, which has room for a chunk, so one call does all the work.
size_t Pack(ZSTD_CCtx* stream, Bytes bytes, ZSTD_EndDirective end, std::string& packed,
            size_t size) {
  ZSTD_inBuffer in = {bytes.data(), bytes.size(), 0};
  ZSTD_outBuffer out = {packed.data(), packed.size(), size};
  if (ZSTD_isError(ZSTD_compressStream2(stream, &out, &in, end))) std::abort();  // Out of memory.
  return out.pos;
}

constexpr uint64_t kAttrEntrySize = kEncodedAttrSize + 16;

// What lies between the file header and the data: the attributes, then their IDs.
ByteWriter EncodeEvents(const Header& header) {
  ByteWriter out(header.byte_order);
  uint64_t ids_offset = kFileHeaderSize + header.events.size() * kAttrEntrySize;
  for (const Event& event : header.events) {
    EncodeEventAttr(event, out);
    out.U64(ids_offset).U64(event.ids.size() * 8);
    ids_offset += event.ids.size() * 8;
  }
  for (const Event& event : header.events) {
    for (const uint64_t id : event.ids) out.U64(id);
  }
  return out;
}

}  // namespace

void EncodeRecord(const Event& event, const Record& record, ByteWriter& out) {
  out.Clear();
  std::visit(Encoder(event, record, out), record.body);
  out.PatchU16(6, out.size());
}

Compressor::Compressor(int level, size_t chunk_size)
    : stream_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      level_(level),
      chunk_size_(chunk_size),
      packed_(kMaxRecordSize - kRecordHeaderSize, '\0') {
  ZSTD_CCtx_setParameter(stream_.get(), ZSTD_c_compressionLevel, level);
}

void Compressor::Add(Bytes bytes, ByteWriter& out) {
  for (ByteReader in(bytes); !in.done();) {
    const Bytes part = in.Take(std::min(in.remaining(), chunk_size_ - waiting_));
    packed_size_ = Pack(stream_.get(), part, ZSTD_e_continue, packed_, packed_size_);
    waiting_ += part.size();
    if (waiting_ == chunk_size_) Flush(out);
  }
}

void Compressor::Flush(ByteWriter& out) {
  if (waiting_ == 0) return;
  const size_t size = Pack(stream_.get(), {}, ZSTD_e_flush, packed_, packed_size_);
  out.U32(kRecordCompressed).U16(0).U16(kRecordHeaderSize + size);
  out.Append(AsBytes(packed_).first(size));
  waiting_ = packed_size_ = 0;
}

// A version, the algorithm, the level, a ratio that perf only prints, and the room that it makes to
// expand each record.
ByteWriter Compressor::Feature(std::endian order) const {
  constexpr uint32_t kZstd = 1;
  ByteWriter section(order);
  section.U32(0).U32(kZstd).U32(level_).U32(0).U32(kMaxRecordSize + 1);
  return section;
}

absl::Status BeginFile(const Header& header, OutputFile& file) {
  return file.Append(
      ByteWriter().Zeros(kFileHeaderSize).Append(EncodeEvents(header).bytes()).bytes());
}

absl::Status EndFile(const Header& header, OutputFile& file, const Compressor* compressor) {
  const uint64_t data_offset = kFileHeaderSize + EncodeEvents(header).size();
  const uint64_t data_size = file.size() - data_offset;

  auto features = EncodeFeatures(header);
  if (compressor != nullptr)
    features.emplace(kFeatureCompressed, compressor->Feature(header.byte_order));
  ByteWriter index(header.byte_order);
  std::array<uint64_t, kFeatureLimit / 64> present = {};
  uint64_t offset = file.size() + features.size() * 16;
  for (const auto& [feature, section] : features) {
    present[feature / 64] |= uint64_t{1} << feature % 64;
    index.U64(offset).U64(section.size());
    offset += section.size();
  }
  RETURN_IF_ERROR(file.Append(index.bytes()));
  for (const auto& [feature, section] : features) RETURN_IF_ERROR(file.Append(section.bytes()));

  ByteWriter start(header.byte_order);
  start.U64(kMagic).U64(kFileHeaderSize).U64(kAttrEntrySize);
  start.U64(kFileHeaderSize).U64(header.events.size() * kAttrEntrySize);
  start.U64(data_offset).U64(data_size).Zeros(16);
  for (const uint64_t word : present) start.U64(word);
  return file.Overwrite(0, start.bytes());
}

}  // namespace truestack::perf
