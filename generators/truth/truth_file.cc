#include "generators/truth/truth_file.h"

#include <xxhash.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// In a frame's kind.
constexpr uint8_t kHasSp = 0x80;
constexpr uint8_t kFollowsSwitch = 0x40;
// The recorder keeps 250,000 calls.
constexpr uint64_t kMaxFrames = 1 << 20;

constexpr std::string_view kMagic = "TRUESTACK TRUTH\n";
constexpr uint32_t kVersion = 4;
constexpr size_t kFooterSize = 24;
constexpr size_t kChecksumBlock = 1 << 16;

uint32_t Fingerprint(Bytes record) { return XXH3_64bits(record.data(), record.size()); }

// Each block's hash seeds the next one's, so a writer needs no more than one block at a time.
uint64_t Checksum(Bytes bytes, uint64_t seed) {
  for (ByteReader in(bytes); !in.done();) {
    const Bytes block = in.Take(std::min(in.remaining(), kChecksumBlock));
    seed = XXH3_64bits_withSeed(block.data(), block.size(), seed);
  }
  return seed;
}

void WriteEnd(const GuestEnd& end, ByteWriter& out) {
  for (const std::optional<Ending>& ending : {end.ending, end.expected.ending})
    out.U8(ending ? ending->kind : 0).U8(ending ? ending->number : 0);
  out.U8(end.expected.allows_unrecorded).U8(end.lost_exec).U8(end.lost_child);
  out.U8(end.left_processes);
}

GuestEnd ReadEnd(ByteReader& in) {
  const auto ending = [&]() -> std::optional<Ending> {
    const Ending read = {static_cast<Ending::Kind>(in.U8()), in.U8()};
    if (read.kind > Ending::kTimeout) in.Fail();
    return read.kind == 0 ? std::nullopt : std::optional(read);
  };
  return {ending(), {ending(), in.U8() != 0}, in.U8() != 0, in.U8() != 0, in.U8() != 0};
}

void WriteRefuted(const RefutedSamples& refuted, ByteWriter& out) {
  out.Uleb(refuted.size());
  uint64_t end = 0;
  for (const SampleRange& range : refuted) {
    out.Uleb(range.first - end).Uleb(range.end - range.first);
    end = range.end;
  }
}

RefutedSamples ReadRefuted(ByteReader& in) {
  RefutedSamples refuted;
  uint64_t end = 0;
  for (uint64_t left = in.Uleb(); left > 0 && in.ok(); --left) {
    const uint64_t first = end + in.Uleb();
    if (first < end) in.Fail();
    end = first + in.Uleb();
    if (end <= first) in.Fail();
    refuted.push_back({first, end});
  }
  return refuted;
}

}  // namespace

void StackCodec::Encode(const TrueStack& stack, ByteWriter& out) {
  const size_t slot = stack.thread % last_.size();
  TrueStack& last = last_[slot];
  const std::span<const TrueFrame> frames = stack.frames.all();
  const std::span<const TrueFrame> before = last.frames.all();
  const size_t most = std::min(frames.size(), before.size());
  size_t shared = last.thread == stack.thread ? std::min(stack.unchanged, most) : 0;
  while (shared < most && frames[frames.size() - shared - 1] == before[before.size() - shared - 1])
    ++shared;
  const std::span<const TrueFrame> added = frames.first(frames.size() - shared);
  out.U8(slot << 1 | (stack.sure ? 1 : 0)).Uleb(shared).Uleb(added.size());
  for (const TrueFrame& frame : added) {
    out.U8(static_cast<uint8_t>(frame.kind) | (frame.sp != 0 ? kHasSp : 0) |
           (frame.follows_switch ? kFollowsSwitch : 0));
    out.Uleb(frame.address);
    if (frame.sp != 0) out.Uleb(frame.sp);
  }
  last.frames.ReplaceInner(shared, added);
  last.thread = stack.thread;
}

TrueStack& StackCodec::Decode(ByteReader& in) {
  const uint8_t lead = in.U8();
  TrueStack& stack = last_[lead >> 1];
  const uint64_t shared = in.Uleb();
  const uint64_t added = in.Uleb();
  if (shared > stack.frames.all().size() || added > in.remaining() || shared + added > kMaxFrames) {
    in.Fail();
    return stack;
  }
  stack.sure = (lead & 1) != 0;
  stack.thread = lead >> 1;
  stack.unchanged = shared;
  added_.resize(added);
  for (TrueFrame& frame : added_) {
    const uint8_t kind = in.U8();
    frame.kind = static_cast<TrueFrameKind>(kind & ~(kHasSp | kFollowsSwitch));
    frame.follows_switch = (kind & kFollowsSwitch) != 0;
    frame.address = in.Uleb();
    frame.sp = (kind & kHasSp) != 0 ? in.Uleb() : 0;
    if (frame.kind > TrueFrameKind::kStopped) in.Fail();
  }
  stack.frames.ReplaceInner(shared, added_);
  if (stack.frames.empty()) in.Fail();
  return stack;
}

std::string TruthPathOf(const std::string& recording) {
  namespace fs = std::filesystem;
  std::error_code absent;
  std::string beside = recording + ".truth";
  if (!fs::is_symlink(recording, absent) || fs::exists(beside, absent)) return beside;
  const std::string of_target = fs::canonical(recording, absent).string() + ".truth";
  return !absent && fs::exists(of_target, absent) ? of_target : beside;
}

TruthWriter::TruthWriter(OutputFile& file) : file_(file) {
  block_.Append(AsBytes(kMagic)).U32(kVersion);
}

absl::Status TruthWriter::Add(Bytes record, const TrueStack& stack) {
  block_.U32(Fingerprint(record));
  stacks_.Encode(stack, block_);
  ++samples_;
  return block_.size() < kChecksumBlock ? absl::OkStatus() : WriteWholeBlocks();
}

absl::Status TruthWriter::WriteWholeBlocks() {
  const Bytes whole = block_.bytes().first(block_.size() / kChecksumBlock * kChecksumBlock);
  checksum_ = Checksum(whole, checksum_);
  RETURN_IF_ERROR(file_.Append(whole));
  block_ = ByteWriter().Append(block_.bytes().subspan(whole.size()));
  return absl::OkStatus();
}

absl::Status TruthWriter::End(const RunSummary& summary) {
  const uint64_t summary_offset = file_.size() + block_.size();
  block_.Uleb(summary.instructions).Uleb(summary.runs_per_sample.size());
  for (const uint64_t runs : summary.runs_per_sample) block_.Uleb(runs);
  block_.Uleb(summary.lost_samples);
  WriteEnd(summary.end, block_);
  WriteRefuted(summary.refuted, block_);
  block_.U64(summary_offset).U64(samples_);
  block_.U64(Checksum(block_.bytes(), checksum_));
  return file_.Append(block_.bytes());
}

absl::StatusOr<std::unique_ptr<TruthReader>> TruthReader::Open(const std::string& path) {
  ASSIGN_OR_RETURN(auto file, MappedFile::Open(path));
  std::unique_ptr<TruthReader> reader(new TruthReader(path, std::move(file)));
  RETURN_IF_ERROR(reader->ReadHeaderAndFooter());
  return reader;
}

absl::Status TruthReader::ReadHeaderAndFooter() {
  const Bytes bytes = file_->bytes();
  ByteReader in(bytes);
  if (AsText(in.Take(kMagic.size())) != kMagic)
    return absl::InvalidArgumentError(path_ + ": not a truth file");
  const uint32_t version = in.U32();
  if (version > kVersion) {
    return absl::InvalidArgumentError(
        absl::StrCat(path_, ": truth format ", version, " needs a newer truestack"));
  }
  if (in.remaining() < kFooterSize) return Damaged();
  ByteReader footer = in.At(bytes.size() - kFooterSize);
  const uint64_t summary_offset = footer.U64();
  unread_ = footer.U64();
  if (footer.U64() != Checksum(bytes.first(bytes.size() - 8), 0)) return Damaged();

  samples_ = in.Slice(summary_offset - in.position());
  summary_.instructions = in.Uleb();
  const uint64_t weights = in.Uleb();
  if (weights != 0 && weights != unread_) return Damaged();
  for (uint64_t i = 0; i < weights && in.ok(); ++i) summary_.runs_per_sample.push_back(in.Uleb());
  if (version >= 3) {
    summary_.lost_samples = in.Uleb();
    summary_.end = ReadEnd(in);
  }
  if (version >= 4) summary_.refuted = ReadRefuted(in);
  return in.ok() ? absl::OkStatus() : Damaged();
}

absl::StatusOr<const TrueStack*> TruthReader::Next(Bytes record) {
  if (samples_.done() || samples_.U32() != Fingerprint(record)) return OfAnotherRecording();
  TrueStack& stack = stacks_.Decode(samples_);
  if (!samples_.ok() || unread_ == 0) return Damaged();
  stack.sure &= !IsRefuted(summary_.refuted, read_++);
  --unread_;
  return &stack;
}

absl::Status TruthReader::ExpectEnd() const {
  return samples_.done() ? absl::OkStatus() : OfAnotherRecording();
}

absl::Status TruthReader::Damaged() const {
  return absl::DataLossError(path_ + ": the truth file is damaged or cut short");
}

absl::Status TruthReader::OfAnotherRecording() const {
  return absl::InvalidArgumentError(path_ + ": this truth belongs to another recording");
}

OptionalTruth::OptionalTruth(const std::string& recording,
                             std::function<void(const std::string&)> warn)
    : warn_(std::move(warn)) {
  if (recording == "-") return;
  auto opened = TruthReader::Open(TruthPathOf(recording));
  if (opened.ok()) {
    reader_ = *std::move(opened);
  } else if (!absl::IsNotFound(opened.status())) {
    Ignore(opened.status());
  }
}

void OptionalTruth::Ignore(const absl::Status& why) {
  warn_(std::string(why.message()) + "; going on without it");
  reader_ = nullptr;
}

absl::StatusOr<const TrueStack*> OptionalTruth::Next(Bytes record) {
  if (reader_ == nullptr) return nullptr;
  absl::StatusOr<const TrueStack*> truth = reader_->Next(record);
  if (!truth.ok() && samples_ == 0) {
    Ignore(truth.status());
    return nullptr;
  }
  ++samples_;
  return truth;
}

}  // namespace truestack
