// The one bounds-checked, byte-order-aware way to read outside input.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace truestack {

using Bytes = std::span<const uint8_t>;

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Converts between the host's byte order and `order`, in either direction.
template <typename T>
T InByteOrder(T value, std::endian order) {
  if (order == std::endian::native) return value;
  if constexpr (sizeof(T) == 2) return __builtin_bswap16(value);
  if constexpr (sizeof(T) == 4) return __builtin_bswap32(value);
  if constexpr (sizeof(T) == 8) return __builtin_bswap64(value);
  return value;
}

// A read past the end yields zero or nothing and clears ok() for good, so a parser can read a whole
// structure and check once.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(Bytes bytes, std::endian order = std::endian::little)
      : bytes_(bytes), order_(order) {}

  bool ok() const { return ok_; }
  bool done() const { return position_ == bytes_.size(); }
  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }
  std::endian order() const { return order_; }

  void Fail() {
    ok_ = false;
    position_ = bytes_.size();
  }

  [[gnu::always_inline]] Bytes Take(uint64_t size) {
    if (size > remaining()) {
      Fail();
      return {};
    }
    position_ += size;
    return bytes_.subspan(position_ - size, size);
  }

  // `count` items of `size` bytes; safe where the product would overflow.
  Bytes TakeArray(uint64_t count, size_t size) {
    return Take(count > remaining() / size ? UINT64_MAX : count * size);
  }

  Bytes Rest() { return Take(remaining()); }
  void Skip(uint64_t size) { Take(size); }

  // A reader of the next `size` bytes.
  ByteReader Slice(uint64_t size) {
    ByteReader slice(Take(size), order_);
    slice.ok_ = ok_;
    return slice;
  }

  // A reader of the same bytes, at another position.
  ByteReader At(uint64_t position) const {
    ByteReader reader(bytes_, order_);
    reader.Skip(position);
    return reader;
  }

  uint8_t U8() { return Read<uint8_t>(); }
  uint16_t U16() { return Read<uint16_t>(); }
  uint32_t U32() { return Read<uint32_t>(); }
  uint64_t U64() { return Read<uint64_t>(); }
  int32_t S32() { return static_cast<int32_t>(U32()); }
  uint64_t Word(int word_size) { return word_size == 8 ? U64() : U32(); }

  uint64_t Uleb() { return Leb(/*is_signed=*/false); }
  int64_t Sleb() { return static_cast<int64_t>(Leb(/*is_signed=*/true)); }

  // The text up to the next NUL, which must be there.
  std::string_view CString() {
    const std::string_view text = AsText(Take(AsText(bytes_.subspan(position_)).find('\0')));
    Skip(1);
    return text;
  }

  // The text in a field of `size` bytes that is padded with NULs.
  std::string_view PaddedString(uint64_t size) {
    const std::string_view field = AsText(Take(size));
    return field.substr(0, field.find('\0'));
  }

 private:
  template <typename T>
  [[gnu::always_inline]] T Read() {
    if (remaining() < sizeof(T)) {
      Fail();
      return 0;
    }
    T value;
    std::memcpy(&value, bytes_.data() + position_, sizeof(T));
    position_ += sizeof(T);
    return InByteOrder(value, order_);
  }

  uint64_t Leb(bool is_signed) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = U8();
      value |= (byte & 0x7f) << shift;
      if (byte & 0x80) continue;
      if (is_signed && (byte & 0x40) && shift < 57) value |= UINT64_MAX << (shift + 7);
      return ok_ ? value : 0;
    }
    Fail();
    return 0;
  }

  Bytes bytes_;
  size_t position_ = 0;
  std::endian order_ = std::endian::little;
  bool ok_ = true;
};

}  // namespace truestack
