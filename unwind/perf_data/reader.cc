#include "unwind/perf_data/reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tools/libraries/status_macros.h"
#include "unwind/perf_data/event_attr.h"
#include "unwind/perf_data/features.h"
#include "unwind/perf_data/record_decoder.h"

namespace truestack::perf {
namespace {

// perf drains each CPU's buffer once per round. So when a round ends, nothing older than the newest
// record of the round before can still come.
class TimeOrder {
 public:
  explicit TimeOrder(const RecordHandler& handle) : handle_(handle) {}

  void Add(const Record& record) {
    pending_.push_back(record);
    newest_ = std::max(newest_, record.time);
  }
  absl::Status EndRound() { return Release(std::exchange(newest_of_last_round_, newest_)); }
  absl::Status Finish() { return Release(UINT64_MAX); }

 private:
  absl::Status Release(uint64_t limit) {
    std::stable_sort(pending_.begin(), pending_.end(),
                     [](const Record& a, const Record& b) { return a.time < b.time; });
    auto next = pending_.begin();
    for (; next != pending_.end() && next->time <= limit; ++next) RETURN_IF_ERROR(handle_(*next));
    pending_.erase(pending_.begin(), next);
    return absl::OkStatus();
  }

  const RecordHandler& handle_;
  std::vector<Record> pending_;
  uint64_t newest_ = 0;
  uint64_t newest_of_last_round_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> Reader::Open(const std::string& path, Warn warn) {
  ASSIGN_OR_RETURN(auto file, MappedFile::Open(path));
  std::unique_ptr<Reader> reader(new Reader(path, std::move(warn), std::move(file)));
  RETURN_IF_ERROR(reader->ReadHeader());
  return reader;
}

absl::Status Reader::Damage(uint64_t offset, std::string_view cause) const {
  return absl::DataLossError(absl::StrCat(path_, ": offset ", offset, ": ", std::string(cause)));
}

ByteReader Reader::At(uint64_t offset) const {
  return ByteReader(file_->bytes(), header_.byte_order).At(offset);
}

absl::Status Reader::ReadHeader() {
  if (At(0).U64() != kMagic) header_.byte_order = std::endian::big;
  ByteReader in = At(0);
  if (in.U64() != kMagic) return Damage(0, "not a perf.data file");
  if (in.U64() != kFileHeaderSize) return Damage(8, "not the header of a file-mode recording");
  const uint64_t attr_entry_size = in.U64();
  const uint64_t attrs_offset = in.U64();
  const uint64_t attrs_size = in.U64();
  data_offset_ = in.U64();
  data_size_ = in.U64();
  in.Skip(16);
  const ByteReader feature_bitmap = in.Slice(kFeatureLimit / 8);
  if (!in.ok()) return Damage(in.position(), "the file ends inside its header");
  RETURN_IF_ERROR(ReadEvents(attr_entry_size, attrs_offset, attrs_size));

  const ByteReader data = At(data_offset_);
  if (!data.ok()) return Damage(40, "the data starts past the end of the file");
  // perf fills in the size last, so 0 means that it was killed.
  is_cut_ = data_size_ > data.remaining() || data_size_ == 0;
  if (is_cut_) {
    data_size_ = data.remaining();
    warn_(path_ + ": the recording is cut short; reading its whole records");
  } else {
    ReadFeatures(feature_bitmap, data_offset_ + data_size_);
  }
  return absl::OkStatus();
}

absl::Status Reader::ReadEvents(uint64_t entry_size, uint64_t offset, uint64_t size) {
  constexpr uint64_t kSmallestEntry = 64 + 16;
  if (entry_size < kSmallestEntry || size == 0) return Damage(16, "no event is declared");
  for (ByteReader entries = At(offset).Slice(size); !entries.done() || !entries.ok();) {
    Event event = DecodeEventAttr(entries.Slice(entry_size - 16));
    ByteReader ids = At(entries.U64());
    for (ids = ids.Slice(entries.U64()); !ids.done();) event.ids.push_back(ids.U64());
    if (!entries.ok() || !ids.ok()) return Damage(offset, "the events lie outside the file");
    header_.events.push_back(std::move(event));
  }
  return absl::OkStatus();
}

void Reader::ReadFeatures(ByteReader bitmap, uint64_t index_offset) {
  ByteReader index = At(index_offset);
  bool whole = true;
  for (int feature = 0; feature < kFeatureLimit; ++feature) {
    if (!(bitmap.At(feature / 64 * size_t{8}).U64() >> feature % 64 & 1)) continue;
    ByteReader section = At(index.U64());
    whole &= DecodeFeature(feature, section.Slice(index.U64()), header_) && index.ok();
  }
  if (!whole) warn_(path_ + ": the sections after the data are damaged or cut short");
}

absl::Status Reader::ReadRecords(const RecordHandler& handle) {
  const RecordDecoder decoder(header_);
  TimeOrder order(handle);
  for (ByteReader data = At(data_offset_).Slice(data_size_); !data.done();) {
    const uint64_t offset = data_offset_ + data.position();
    ByteReader start = data;
    const uint32_t type = start.U32();
    start.Skip(2);
    const uint16_t size = start.U16();
    const Bytes bytes = data.Take(size);
    if (is_cut_ && (!start.ok() || !data.ok())) break;
    if (size < kRecordHeaderSize || !data.ok())
      return Damage(offset, "a record has an impossible size");
    if (type == kRecordFinishedRound) {
      RETURN_IF_ERROR(order.EndRound());
      continue;
    }
    const absl::StatusOr<Record> record = decoder.Decode(bytes);
    if (!record.ok()) return Damage(offset, std::string(record.status().message()));
    order.Add(*record);
  }
  return order.Finish();
}

}  // namespace truestack::perf
