#include "golden/check/peers/replay/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace truestack::replay {
namespace {

Bytes MapFile(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const auto size = static_cast<size_t>(lseek(fd, 0, SEEK_END));
  const void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  return data == MAP_FAILED ? Bytes() : Bytes(static_cast<const uint8_t*>(data), size);
}

}  // namespace

Memory::Memory(const Process& process)
    : word_size_(static_cast<int>(process.word_size)),
      byte_order_(process.is_big_endian ? std::endian::big : std::endian::little) {
  for (const LoadedFile& file : process.files) {
    const ByteReader bytes(files_.emplace_back(MapFile(file.path)));
    for (const Segment& segment : file.segments)
      regions_.push_back({segment.address, segment.size, bytes.At(segment.file_offset).Rest()});
  }
}

Memory::~Memory() {
  for (const Bytes file : files_) munmap(const_cast<uint8_t*>(file.data()), file.size());
}

bool Memory::ReadWord(const Capture& capture, uint64_t address, uint64_t& word) const {
  const auto read = [&](Bytes bytes, uint64_t start) {
    ByteReader in = ByteReader(bytes, byte_order_).At(address - start);
    word = in.Word(word_size_);
    return in.ok();
  };
  if (read(capture.stack, capture.stack_start)) return true;
  for (const Region& region : regions_) {
    if (address - region.start < region.size) return read(region.bytes, region.start);
  }
  return false;
}

}  // namespace truestack::replay
