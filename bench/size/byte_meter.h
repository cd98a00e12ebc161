// Adds up the bytes of one row.
#pragma once

#include <memory>

#include "bench/size/compressed_size.h"
#include "bench/size/file_size.h"
#include "bench/size/recapture.h"

namespace truestack {

class ByteMeter {
 public:
  explicit ByteMeter(uint64_t data_begin) : rounds_(data_begin) {}

  void AddOtherRecord(size_t size) { rounds_.Add(size); }

  void AddSample(const Recapture& sample, const Shape& shape, CompressedSize::Part part,
                 ByteWriter& scratch) {
    plain_ += shape.size;
    rounds_.Add(shape.size);
    if (shape.lacks_registers || shape.lacks_padding) compressed_ = nullptr;
    if (compressed_ == nullptr) return;
    if (part != CompressedSize::kBetween) sample.Encode(shape, scratch);
    compressed_->Add(part, shape.size, scratch.bytes());
  }

  uint64_t plain() const { return plain_; }
  uint64_t own_rounds() const { return rounds_.count(); }
  std::optional<uint64_t> FinishCompressed() {
    return compressed_ == nullptr ? std::nullopt : std::optional(compressed_->Finish());
  }

 private:
  uint64_t plain_ = 0;
  OwnRounds rounds_;
  std::unique_ptr<CompressedSize> compressed_ = std::make_unique<CompressedSize>();
};

}  // namespace truestack
