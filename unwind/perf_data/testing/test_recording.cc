#include "unwind/perf_data/testing/test_recording.h"

#include <zstd.h>

#include <memory>

namespace truestack::perf {
namespace {

// The bit numbers of enum perf_event_sample_format.
enum Field {
  kIp,
  kTid,
  kTime,
  kAddr,
  kRead,
  kCallchain,
  kId,
  kCpu,
  kPeriod,
  kStreamId,
  kRaw,
  kBranchStack,
  kRegsUser,
  kStackUser,
  kWeight,
  kDataSource,
  kIdentifier,
  kTransaction,
  kRegsInterrupt,
  kPhysicalAddr,
  kAux,
  kCgroup,
  kDataPageSize,
  kCodePageSize,
  kWeightStruct
};

bool Has(uint64_t bits, int bit) { return bits >> bit & 1; }

// Not zeros, which would let a reader that is out of step pass.
void Filler(uint64_t words, ByteWriter& out) {
  for (; words > 0; --words) out.U64(0xa5a5a5a5a5a5a5a5);
}

void Counters(uint64_t format, uint32_t group_size, ByteWriter& out) {
  if (Has(format, 3)) out.U64(group_size);
  Filler(Has(format, 0) + Has(format, 1), out);
  Filler(uint64_t{Has(format, 3) ? group_size : 1} * (1 + Has(format, 2) + Has(format, 4)), out);
}

std::string Text(const ByteWriter& out) { return std::string(AsText(out.bytes())); }

// Like perf, flushes after every chunk and never ends the frame.
std::string Compress(ZSTD_CCtx* context, std::string_view chunk) {
  std::string compressed(ZSTD_compressBound(chunk.size()) + 64, '\0');
  ZSTD_inBuffer in = {chunk.data(), chunk.size(), 0};
  ZSTD_outBuffer out = {compressed.data(), compressed.size(), 0};
  ZSTD_compressStream2(context, &out, &in, ZSTD_e_flush);
  return compressed.substr(0, out.pos);
}

}  // namespace

ByteWriter TestRecording::String(std::string_view text) const {
  return Writer().U32(text.size() + 3).Append(AsBytes(text)).Zeros(3);
}

ByteWriter TestRecording::Attr(const TestEvent& event) const {
  const auto bit_field = [&](uint64_t value, int position, int width) {
    return value << (format_.order == std::endian::little ? position : 64 - position - width);
  };
  ByteWriter out = Writer();
  out.U32(event.type)
      .U32(format_.attr_size)
      .U64(event.config)
      .U64(4000)
      .U64(event.fields)
      .U64(event.read_format);
  uint64_t flags = bit_field(event.precision, 15, 2) | bit_field(event.sample_id_all, 18, 1) |
                   bit_field(1, 20, 1);
  for (const int flag : event.flags) flags |= bit_field(1, flag, 1);
  out.U64(flags);
  out.Zeros(24).U64(event.branch_sample_type).U64(event.user_registers).Zeros(format_.attr_size);
  return Writer().Append(out.bytes().first(format_.attr_size));
}

std::string TestRecording::Record(uint32_t type, uint16_t misc, const ByteWriter& body) const {
  return Text(Writer().U32(type).U16(misc).U16(8 + body.size()).Append(body.bytes()));
}

void TestRecording::AddFeature(int number, const ByteWriter& section) {
  features_[number] = Text(section);
}

void TestRecording::AddRecord(uint32_t type, uint16_t misc, const ByteWriter& body) {
  pieces_.push_back({.bytes = Record(type, misc, body), .is_kernels = type < 64});
}

void TestRecording::AddKernelRecord(uint32_t type, uint16_t misc, ByteWriter body, uint64_t time,
                                    size_t event) {
  const uint64_t fields = events_[event].sample_id_all ? events_[event].fields : 0;
  Filler(Has(fields, kTid), body);
  if (Has(fields, kTime)) body.U64(time);
  if (Has(fields, kId)) body.U64(events_[event].id);
  Filler(Has(fields, kStreamId) + Has(fields, kCpu), body);
  if (Has(fields, kIdentifier)) body.U64(events_[event].id);
  AddRecord(type, misc, body);
}

void TestRecording::AddComm(std::string_view name, uint64_t time, size_t event) {
  AddKernelRecord(3, 0, Writer().U32(1).U32(1).CString(name).Align(8), time, event);
}

void TestRecording::AddSample(const TestSample& sample, size_t event_index) {
  const TestEvent& event = events_[event_index];
  const auto has = [&](Field field) { return Has(event.fields, field); };
  ByteWriter out = Writer();
  if (has(kIdentifier)) out.U64(event.id);
  if (has(kIp)) out.U64(sample.ip);
  if (has(kTid)) out.U32(sample.pid).U32(sample.tid);
  if (has(kTime)) out.U64(sample.time);
  Filler(has(kAddr), out);
  if (has(kId)) out.U64(event.id);
  Filler(has(kStreamId), out);
  if (has(kCpu)) out.U32(sample.cpu).U32(0);
  if (has(kPeriod)) out.U64(sample.period);
  if (has(kRead)) Counters(event.read_format, sample.filler + 1, out);
  if (has(kCallchain)) {
    out.U64(sample.callchain.size());
    for (const uint64_t address : sample.callchain) out.U64(address);
  }
  if (has(kRaw)) Filler(sample.filler, out.U32(4 + 8 * sample.filler).U32(7));
  if (has(kBranchStack)) {
    out.U64(sample.filler);
    Filler(
        Has(event.branch_sample_type, 17) + sample.filler * (3 + Has(event.branch_sample_type, 19)),
        out);
  }
  if (has(kRegsUser)) {
    out.U64(sample.registers.empty() ? 0 : format_.word_size / 4);
    for (const uint64_t value : sample.registers) out.U64(value);
  }
  if (has(kStackUser) && sample.stack.empty()) out.U64(0);
  if (has(kStackUser) && !sample.stack.empty()) {
    const size_t size = (sample.stack.size() + 7) / 8 * 8 + size_t{8} * sample.filler;
    out.U64(size)
        .Append(AsBytes(sample.stack))
        .Zeros(size - sample.stack.size())
        .U64(sample.stack.size());
  }
  Filler((has(kWeight) || has(kWeightStruct)) + has(kDataSource) + has(kTransaction), out);
  if (has(kRegsInterrupt)) out.U64(0);
  Filler(has(kPhysicalAddr) + has(kCgroup) + has(kDataPageSize) + has(kCodePageSize), out);
  if (has(kAux)) Filler(sample.filler, out.U64(uint64_t{8} * sample.filler));
  AddRecord(9, 2, out);
}

std::string TestRecording::Data() const {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  std::string data;
  std::string waiting;
  const auto flush = [&] {
    for (size_t at = 0; at < waiting.size(); at += format_.chunk_size) {
      const std::string chunk =
          Compress(context.get(), std::string_view(waiting).substr(at, format_.chunk_size));
      const bool padded = format_.compressed_type == 83;
      ByteWriter body = Writer();
      if (padded) body.U64(chunk.size());
      data += Record(format_.compressed_type, 0, body.Append(AsBytes(chunk)).Align(padded ? 8 : 1));
    }
    waiting.clear();
  };
  for (const Piece& piece : pieces_) {
    const bool compress = piece.is_kernels && format_.compressed_type != 0;
    if (!compress) flush();
    (compress ? waiting : data) += piece.bytes;
  }
  flush();
  return data;
}

ByteWriter TestRecording::Magic() const {
  const bool is_little = format_.order == std::endian::little;
  return Writer().Append(AsBytes(format_.legacy_magic ? "PERFFILE"
                                 : is_little          ? "PERFILE2"
                                                      : "2ELIFREP"));
}

std::string TestRecording::PipeStart() const {
  std::string start = Text(Magic().U64(16));
  for (const TestEvent& event : events_) start += Record(64, 0, Attr(event).U64(event.id));
  for (const auto& [number, section] : features_) {
    start += Record(80, 0, Writer().U64(number).Append(AsBytes(section)));
  }
  return start;
}

std::string TestRecording::Start() const {
  if (format_.pipe) return PipeStart();
  const uint64_t attrs_offset = 104 + 8 * events_.size();
  const uint64_t attrs_size = (format_.attr_size + 16) * events_.size();
  ByteWriter out = Magic().U64(104).U64(format_.attr_size + 16).U64(attrs_offset).U64(attrs_size);
  out.U64(attrs_offset + attrs_size).U64(Data().size()).Zeros(16);
  const int word_bits = 8 * format_.word_size;
  std::vector<uint64_t> bitmap(256 / word_bits);
  for (const auto& [number, section] : features_)
    bitmap[number / word_bits] |= uint64_t{1} << number % word_bits;
  for (const uint64_t word : bitmap) out.Word(format_.word_size, word);
  for (const TestEvent& event : events_) out.U64(event.id);
  for (size_t i = 0; i < events_.size(); ++i)
    out.Append(Attr(events_[i]).bytes()).U64(104 + 8 * i).U64(8);
  return Text(out);
}

std::string TestRecording::Whole() const {
  std::string whole = Start() + Data();
  if (format_.pipe) return whole;
  const size_t sections_offset = whole.size() + 16 * features_.size();
  std::string sections;
  for (const auto& [number, section] : features_) {
    whole += Text(Writer().U64(sections_offset + sections.size()).U64(section.size()));
    sections += section;
  }
  return whole + sections;
}

}  // namespace truestack::perf
