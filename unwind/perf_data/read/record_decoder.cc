#include "unwind/perf_data/read/record_decoder.h"

#include <tuple>

#include "absl/strings/str_cat.h"

namespace truestack::perf {
namespace {

// Counting is a call on a CPU that may lack the instruction, and most often there is nothing.
size_t SizeOfWords(uint64_t present) {
  return present == 0 ? 0 : size_t{8} * std::popcount(present);
}

bool HasId(const Event& event) { return event.sample_fields & (kSampleIdentifier | kSampleId); }

size_t IdOffsetInSample(const Event& event) {
  if (event.sample_fields & kSampleIdentifier) return 0;
  return SizeOfWords(event.sample_fields & (kSampleIp | kSampleTid | kSampleTime | kSampleAddr));
}

size_t IdOffsetFromEnd(const Event& event) {
  if (event.sample_fields & kSampleIdentifier) return 8;
  return 8 + SizeOfWords(event.sample_fields & (kSampleStreamId | kSampleCpu));
}

void SkipCounterValues(uint64_t format, ByteReader& in) {
  const uint64_t counters = (format & kReadGroup) ? in.U64() : 1;
  in.Skip(SizeOfWords(format & (kReadTimeEnabled | kReadTimeRunning)));
  in.TakeArray(counters, 8 + SizeOfWords(format & (kReadId | kReadLost)));
}

Words TakeBranches(uint64_t branch_sample_type, ByteReader& in) {
  const uint64_t count = in.U64();
  in.Skip(SizeOfWords(branch_sample_type & kBranchHwIndex));
  const Bytes branches = in.TakeArray(count, 24);
  if (branch_sample_type & kBranchCounters) in.TakeArray(count, 8);
  return {branches, in.order()};
}

void DecodeTask(ByteReader& in, Record& record) {
  record.pid = in.S32();
  record.tid = in.S32();
}

// The sample's own fields are those of whichever task wrote it. See __set_offcpu_sample() in perf.
[[gnu::noinline]] bool DecodeOffCpuSample(ByteReader raw, Record& record, Sample& sample) {
  DecodeTask(raw, record);
  sample.period = raw.U64();
  sample.callchain = {raw.TakeArray(raw.U64(), 8), raw.order()};
  sample.ip = sample.callchain[1];
  sample.cpu_mode = kMiscUser;
  return raw.ok();
}

// The fields come in the order of perf_output_sample(). Those after the stack are of no use to us.
// Flattened, as GCC stops inlining the reader in a unit of this size.
[[gnu::flatten]] void DecodeSample(const Event& event, uint16_t misc, ByteReader& in,
                                   Record& record) {
  Sample& sample = record.body.emplace<Sample>();
  sample.event = &event;
  sample.cpu_mode = misc & kMiscCpuModeMask;
  sample.converted = misc & kMiscConverted;
  const uint64_t fields = event.sample_fields;
  in.Skip(SizeOfWords(fields & kSampleIdentifier));
  if (fields & kSampleIp) sample.ip = in.U64();
  if (fields & kSampleTid) DecodeTask(in, record);
  record.has_time = fields & kSampleTime;
  if (record.has_time) record.time = in.U64();
  if (fields & kSampleAddr) sample.data_address = in.U64();
  in.Skip(SizeOfWords(fields & (kSampleId | kSampleStreamId)));
  if (fields & kSampleCpu) sample.cpu = in.Slice(8).U32();
  sample.period = (fields & kSamplePeriod) ? in.U64() : event.period;
  if (fields & kSampleRead) SkipCounterValues(event.read_format, in);
  sample.callchain_offset = in.position();
  if (fields & kSampleCallchain) sample.callchain = {in.TakeArray(in.U64(), 8), in.order()};
  if (fields & kSampleRaw) {
    const ByteReader raw = in.Slice(in.U32());
    if (event.is_off_cpu() && !DecodeOffCpuSample(raw, record, sample)) in.Fail();
  }
  if (fields & kSampleBranchStack) sample.branches = TakeBranches(event.branch_sample_type, in);
  sample.registers_offset = in.position();
  if (fields & kSampleRegsUser) sample.register_abi = in.U64();
  // Another value means registers of unknown size, which would shift the stack.
  if (sample.register_abi > kAbi64) in.Fail();
  if (sample.register_abi != kAbiNone) {
    sample.registers = {in.Take(SizeOfWords(event.user_registers)), in.order()};
  }
  if (fields & kSampleServerPids) in.TakeArray(in.U64(), 8);
  if (fields & kSampleStackUser) {
    ByteReader dump = in.Slice(in.U64());
    if (!dump.done()) sample.stack = dump.Take(in.U64());
    if (!dump.ok()) in.Fail();
  }
  sample.later_fields = in.Rest();
}

void DecodeMmap(uint32_t type, uint16_t misc, ByteReader& in, Record& record) {
  DecodeTask(in, record);
  Mmap& mmap = record.body.emplace<Mmap>();
  mmap.start = in.U64();
  mmap.size = in.U64();
  mmap.file_offset = in.U64();
  mmap.executable = !(misc & kMiscMmapData);
  const int mode = misc & kMiscCpuModeMask;
  mmap.kernel = mode == kMiscKernel || mode == kMiscGuestKernel;
  mmap.guest = IsGuest(misc);
  if (type == kRecordMmap2) {
    ByteReader identity = in.Slice(24);
    if (misc & kMiscMmapBuildId) {
      mmap.build_id = AsText(identity.At(4).Take(identity.U8()));
    } else {
      mmap.device_major = identity.U32();
      mmap.device_minor = identity.U32();
      mmap.inode = identity.U64();
      mmap.generation = identity.U64();
    }
    // simpleperf marks data by its protection alone. perf leaves that 0 for the kernel's code.
    const uint32_t protection = in.Slice(8).U32();
    if (protection != 0 && !(protection & kProtExec)) mmap.executable = false;
  }
  mmap.path = in.CString();
}

// A function that has gone keeps its name until another takes its place.
void DecodeKernelSymbol(ByteReader& in, Record& record) {
  constexpr uint16_t kUnregister = 1;
  Mmap function = {.start = in.U64(), .size = in.U32(), .kernel = true, .is_function = true};
  in.Skip(2);  // Its kind.
  const uint16_t flags = in.U16();
  function.path = in.CString();
  if (!(flags & kUnregister)) record.body = function;
}

void DecodeForkOrExit(uint32_t type, uint16_t misc, ByteReader& in, Record& record) {
  Fork fork = {.synthesized = (misc & kMiscForkSynthesized) != 0};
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

DeferredChain DecodeDeferredChain(ByteReader& body) {
  const uint64_t cookie = body.U64();
  return {cookie, {body.TakeArray(body.U64(), 8), body.order()}};
}

bool CanShareRecording(const Event& a, const Event& b) {
  if (HasId(a) && HasId(b)) {
    return IdOffsetInSample(a) == IdOffsetInSample(b) && IdOffsetFromEnd(a) == IdOffsetFromEnd(b);
  }
  const auto layout = [](const Event& event) {
    const auto with = [&](uint64_t field, uint64_t value) {
      return (event.sample_fields & field) ? value : 0;
    };
    return std::tuple(event.sample_fields, with(kSampleRead, event.read_format),
                      with(kSampleBranchStack, event.branch_sample_type),
                      with(kSampleRegsUser, event.user_registers));
  };
  return layout(a) == layout(b);
}

RecordDecoder::RecordDecoder(const Header& header) : header_(header) {
  for (const Event& event : header.events) {
    for (const uint64_t id : event.ids) AddId(id, event);
  }
}

absl::StatusOr<Record> RecordDecoder::Decode(Bytes bytes) const {
  ByteReader whole(bytes, header_.byte_order);
  const uint32_t type = whole.U32();
  const uint16_t misc = whole.U16();
  whole.Skip(2);
  ByteReader in = whole.Slice(whole.remaining());

  Record record = {.bytes = bytes};
  if (type < kFirstToolRecord) {
    if (header_.events.empty())
      return absl::DataLossError("a record comes before any event is declared");
    if (type != kRecordSample) DecodeTrailingTime(in, record);
  }
  switch (type) {
    case kRecordSample: {
      const Event* event = EventOfSample(in);
      if (event == nullptr) return absl::NotFoundError("a sample of an event that is not declared");
      if ((misc & kMiscConvertedVersion) > kMiscConvertedVersion1)
        return absl::UnimplementedError("a converted sample whose format needs a newer truestack");
      DecodeSample(*event, misc, in, record);
      break;
    }
    case kRecordMmap:
    case kRecordMmap2:
      DecodeMmap(type, misc, in, record);
      break;
    case kRecordKernelSymbol:
      DecodeKernelSymbol(in, record);
      break;
    case kRecordDeferredChain:
      DecodeDeferredChain(in);
      break;
    case kRecordComm:
      DecodeTask(in, record);
      record.body = Comm{.name = in.CString(), .exec = (misc & kMiscCommExec) != 0};
      break;
    case kRecordFork:
    case kRecordExit:
      DecodeForkOrExit(type, misc, in, record);
      break;
    default:
      break;
  }
  if (!in.ok()) {
    return absl::DataLossError(
        absl::StrCat("a record of type ", type, " does not hold the fields that it should"));
  }
  return record;
}

const Event* RecordDecoder::EventWithId(uint64_t id) const {
  // perf gives ID 0 to the records that it makes up itself.
  if (id == 0) return &header_.events.front();
  const auto found = events_by_id_.find(id);
  return found == events_by_id_.end() ? nullptr : found->second;
}

// CanShareRecording() holds, so the first event says where every event keeps its ID.
[[gnu::flatten]] const Event* RecordDecoder::EventOfSample(const ByteReader& body) const {
  const Event& first = header_.events.front();
  if (header_.events.size() == 1 || !HasId(first)) return &first;
  return EventWithId(body.At(IdOffsetInSample(first)).U64());
}

// With sample_id_all, every record of the kernel's ends with some of a sample's fields.
void RecordDecoder::DecodeTrailingTime(const ByteReader& body, Record& record) const {
  const Event* event = &header_.events.front();
  if (!(event->flags & kFlagSampleIdAll)) return;
  if (header_.events.size() > 1 && HasId(*event)) {
    event = EventWithId(body.At(body.remaining() - IdOffsetFromEnd(*event)).U64());
  }
  if (event == nullptr || !(event->sample_fields & kSampleTime)) return;
  const uint64_t from_time =
      kSampleTime | kSampleId | kSampleStreamId | kSampleCpu | kSampleIdentifier;
  ByteReader time = body.At(body.remaining() - SizeOfWords(event->sample_fields & from_time));
  record.time = time.U64();
  record.has_time = time.ok();
}

SampleFields FieldsOf(const Record& record, std::endian order) {
  const Sample& sample = std::get<Sample>(record.body);
  ByteReader in(record.bytes.subspan(kRecordHeaderSize), order);
  const auto take_words = [&](SampleField field, uint64_t after_the_first) {
    return in.Take((sample.event->sample_fields & field) ? 8 + 8 * after_the_first : 0);
  };
  const auto next_word = [&] { return in.At(in.position()).U64(); };
  SampleFields fields;
  fields.before_callchain = in.Take(sample.callchain_offset);
  fields.callchain = take_words(kSampleCallchain, next_word());
  fields.before_registers = in.Take(sample.registers_offset - in.position());
  fields.registers = take_words(kSampleRegsUser, sample.registers.size());
  fields.before_stack = take_words(kSampleServerPids, next_word());
  fields.stack = in.Take(in.remaining() - sample.later_fields.size());
  fields.after_stack = in.Rest();
  return fields;
}

}  // namespace truestack::perf
