#include "unwind/perf_data/record_decoder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace truestack::perf {
namespace {

size_t SizeOfWords(uint64_t present) { return size_t{8} * std::popcount(present); }

void SkipCounterValues(uint64_t format, ByteReader& in) {
  const uint64_t counters = (format & kReadGroup) ? in.U64() : 1;
  in.Skip(SizeOfWords(format & (kReadTimeEnabled | kReadTimeRunning)));
  in.TakeArray(counters, 8 + SizeOfWords(format & (kReadId | kReadLost)));
}

void SkipBranchStack(uint64_t branch_sample_type, ByteReader& in) {
  const uint64_t branches = in.U64();
  in.Skip(SizeOfWords(branch_sample_type & kBranchHwIndex));
  in.TakeArray(branches, 24);
}

void DecodeTask(ByteReader& in, Record& record) {
  record.pid = in.S32();
  record.tid = in.S32();
}

// The fields come in the order of perf_output_sample(). Those after the stack are of no use to us.
void DecodeSample(const Event& event, uint16_t misc, ByteReader& in, Record& record) {
  Sample& sample = record.body.emplace<Sample>();
  sample.event = &event;
  sample.cpu_mode = misc & kMiscCpuModeMask;
  const uint64_t fields = event.sample_fields;
  in.Skip(SizeOfWords(fields & kSampleIdentifier));
  if (fields & kSampleIp) sample.ip = in.U64();
  if (fields & kSampleTid) DecodeTask(in, record);
  if (fields & kSampleTime) record.time = in.U64();
  in.Skip(SizeOfWords(fields & (kSampleAddr | kSampleId | kSampleStreamId)));
  if (fields & kSampleCpu) sample.cpu = in.Slice(8).U32();
  sample.period = (fields & kSamplePeriod) ? in.U64() : event.period;
  if (fields & kSampleRead) SkipCounterValues(event.read_format, in);
  if (fields & kSampleCallchain) sample.callchain = {in.TakeArray(in.U64(), 8), in.order()};
  if (fields & kSampleRaw) in.Skip(in.U32());
  if (fields & kSampleBranchStack) SkipBranchStack(event.branch_sample_type, in);
  if (fields & kSampleRegsUser) sample.register_abi = in.U64();
  if (sample.register_abi != kAbiNone) {
    sample.registers = {in.Take(SizeOfWords(event.user_registers)), in.order()};
  }
  if (fields & kSampleStackUser) {
    ByteReader dump = in.Slice(in.U64());
    if (!dump.done()) sample.stack = dump.Take(in.U64());
    if (!dump.ok()) in.Fail();
  }
}

void DecodeMmap(uint32_t type, uint16_t misc, ByteReader& in, Record& record) {
  DecodeTask(in, record);
  Mmap& mmap = record.body.emplace<Mmap>();
  mmap.start = in.U64();
  mmap.size = in.U64();
  mmap.file_offset = in.U64();
  mmap.executable = !(misc & kMiscMmapData);
  mmap.kernel = (misc & kMiscCpuModeMask) == kMiscKernel;
  if (type == kRecordMmap2) {
    ByteReader identity = in.Slice(24);
    if (misc & kMiscMmapBuildId) mmap.build_id = AsText(identity.At(4).Take(identity.U8()));
    in.Skip(8);  // The protection, which kMiscMmapData sums up, and the flags.
  }
  mmap.path = in.CString();
}

void DecodeForkOrExit(uint32_t type, ByteReader& in, Record& record) {
  Fork fork;
  record.pid = in.S32();
  fork.parent_pid = in.S32();
  record.tid = in.S32();
  fork.parent_tid = in.S32();
  if (type == kRecordFork) {
    record.body = fork;
  } else {
    record.body = Exit{};
  }
}

}  // namespace

RecordDecoder::RecordDecoder(const Header& header) : header_(header) {
  for (const Event& event : header.events) {
    for (const uint64_t id : event.ids) events_by_id_[id] = &event;
  }
}

absl::StatusOr<Record> RecordDecoder::Decode(Bytes bytes) const {
  ByteReader whole(bytes, header_.byte_order);
  const uint32_t type = whole.U32();
  const uint16_t misc = whole.U16();
  whole.Skip(2);
  ByteReader in = whole.Slice(whole.remaining());

  Record record = {.bytes = bytes};
  if (type != kRecordSample && type < kFirstToolRecord) record.time = TrailingTime(in);
  switch (type) {
    case kRecordSample: {
      const Event* event = EventOfSample(in);
      if (event == nullptr) return absl::DataLossError("a sample of an event that is not declared");
      DecodeSample(*event, misc, in, record);
      break;
    }
    case kRecordMmap:
    case kRecordMmap2:
      DecodeMmap(type, misc, in, record);
      break;
    case kRecordComm:
      DecodeTask(in, record);
      record.body = Comm{.name = in.CString(), .exec = (misc & kMiscCommExec) != 0};
      break;
    case kRecordFork:
    case kRecordExit:
      DecodeForkOrExit(type, in, record);
      break;
    default:
      break;
  }
  if (!in.ok()) {
    return absl::DataLossError(
        absl::StrCat("a record of type ", type, " is too short for its fields"));
  }
  return record;
}

const Event* RecordDecoder::EventWithId(uint64_t id) const {
  // perf gives ID 0 to the records that it makes up itself.
  if (id == 0) return &header_.events.front();
  const auto found = events_by_id_.find(id);
  return found == events_by_id_.end() ? nullptr : found->second;
}

// perf keeps the ID in the same place for every event of a recording.
const Event* RecordDecoder::EventOfSample(const ByteReader& body) const {
  const Event& first = header_.events.front();
  const uint64_t fields = first.sample_fields;
  if (header_.events.size() == 1 || !(fields & (kSampleIdentifier | kSampleId))) return &first;
  const uint64_t before = kSampleIp | kSampleTid | kSampleTime | kSampleAddr;
  return EventWithId(
      body.At((fields & kSampleIdentifier) ? 0 : SizeOfWords(fields & before)).U64());
}

// With sample_id_all, every record of the kernel's ends with some of a sample's fields.
uint64_t RecordDecoder::TrailingTime(const ByteReader& body) const {
  const Event* event = &header_.events.front();
  if (!(event->flags & kFlagSampleIdAll)) return 0;
  if (event->sample_fields & kSampleIdentifier)
    event = EventWithId(body.At(body.remaining() - 8).U64());
  if (event == nullptr || !(event->sample_fields & kSampleTime)) return 0;
  const uint64_t from_time =
      kSampleTime | kSampleId | kSampleStreamId | kSampleCpu | kSampleIdentifier;
  return body.At(body.remaining() - SizeOfWords(event->sample_fields & from_time)).U64();
}

}  // namespace truestack::perf
