// Builds bytes in a given byte order: the inverse of ByteReader.
#pragma once

#include <string>

#include "unwind/io/byte_reader.h"

namespace truestack {

class ByteWriter {
 public:
  explicit ByteWriter(std::endian order = std::endian::little) : order_(order) {}

  Bytes bytes() const { return AsBytes(buffer_); }
  size_t size() const { return buffer_.size(); }
  std::endian order() const { return order_; }
  void Clear() { buffer_.clear(); }

  ByteWriter& Append(Bytes bytes) {
    buffer_.append(AsText(bytes));
    return *this;
  }
  ByteWriter& Zeros(size_t count) {
    buffer_.append(count, '\0');
    return *this;
  }
  ByteWriter& Align(size_t alignment) {
    return Zeros((alignment - size() % alignment) % alignment);
  }
  ByteWriter& CString(std::string_view text) { return Append(AsBytes(text)).Zeros(1); }

  ByteWriter& U8(uint8_t value) { return Write(value); }
  ByteWriter& U16(uint16_t value) { return Write(value); }
  ByteWriter& U32(uint32_t value) { return Write(value); }
  ByteWriter& U64(uint64_t value) { return Write(value); }
  ByteWriter& Word(int word_size, uint64_t value) {
    return word_size == 8 ? U64(value) : U32(value);
  }

  ByteWriter& Uleb(uint64_t value) {
    for (; value > 0x7f; value >>= 7) U8(value | 0x80);
    return U8(value);
  }
  ByteWriter& Sleb(int64_t value) {
    for (; value < -64 || value > 63; value >>= 7) U8(value | 0x80);
    return U8(value & 0x7f);
  }

  // Fills in a size that was not known when its field was written.
  void PatchU16(size_t position, uint16_t value) {
    value = InByteOrder(value, order_);
    std::memcpy(&buffer_.at(position), &value, sizeof(value));
  }

 private:
  template <typename T>
  ByteWriter& Write(T value) {
    value = InByteOrder(value, order_);
    return Append({reinterpret_cast<const uint8_t*>(&value), sizeof(value)});
  }

  std::string buffer_;
  std::endian order_;
};

}  // namespace truestack
