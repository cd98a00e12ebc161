// Grows a Header, and the decoder that goes with it, as a recording declares its events.
#pragma once

#include <functional>
#include <string>

#include "unwind/perf_data/read/record_decoder.h"
#include "unwind/perf_data/read/record_splitter.h"

namespace truestack::perf {

// Whether a record stands in for a part of the file header, as in a pipe.
bool IsHeaderRecord(uint32_t type);

// Errors give the cause; the caller knows the place.
class HeaderBuilder {
 public:
  HeaderBuilder() = default;
  HeaderBuilder(const HeaderBuilder&) = delete;
  HeaderBuilder& operator=(const HeaderBuilder&) = delete;

  Header& header() { return header_; }
  const Header& header() const { return header_; }
  const RecordDecoder& decoder() const { return decoder_; }
  // Whether something that the samples can do without, such as a name, could not be read.
  bool has_damaged_section() const { return has_damaged_section_; }

  absl::Status AddEvent(ByteReader attr, ByteReader ids);
  void AddFeature(int feature, ByteReader section);
  void NoteDamagedSection() { has_damaged_section_ = true; }
  absl::Status AddHeaderRecord(const StoredRecord& record);

  void CallBeforeChanges(std::function<void()> call) { before_change_ = std::move(call); }

  // Some versions of perf write the names into a pipe before the events.
  void ApplyEarlyNames();

 private:
  absl::Status AddId(uint64_t id, Event& event);
  absl::Status AddSimpleperfIds(ByteReader body);
  void UpdateEvent(ByteReader body);

  std::function<void()> before_change_;
  Header header_;
  RecordDecoder decoder_{header_};
  size_t id_count_ = 0;
  std::string early_names_;
  bool has_damaged_section_ = false;
};

}  // namespace truestack::perf
