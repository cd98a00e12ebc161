// The layouts are in section 4.3 of PKWARE's APPNOTE.TXT.
#include "unwind/process/zip_archive.h"

#include <algorithm>

namespace truestack {

bool IsPathOfArchive(std::string_view path) {
  return path.ends_with(".apk") || path.ends_with(".zip") || path.ends_with(".jar");
}

std::vector<ArchiveMember> StoredMembersOf(Bytes archive) {
  constexpr size_t kLongestEnd = 22 + UINT16_MAX;  // With its comment.
  const ByteReader whole(archive);
  const Bytes tail = archive.last(std::min(archive.size(), kLongestEnd));
  const ByteReader end(ByteReader(tail).At(AsText(tail).rfind("PK\5\6")).Take(22));
  std::vector<ArchiveMember> members;
  ByteReader directory = whole.At(end.At(16).U32());
  for (uint16_t left = end.At(10).U16(); left > 0; --left) {
    const ByteReader entry = directory.Slice(46);
    const std::string_view name = AsText(directory.Take(entry.At(28).U16()));
    directory.Skip(entry.At(30).U16() + entry.At(32).U16());
    if (!directory.ok() || AsText(entry.At(0).Take(4)) != "PK\1\2") break;
    // Its own header has other padding than the directory's.
    const uint64_t header = entry.At(42).U32();
    const ByteReader local = whole.At(header).Slice(30);
    const uint64_t offset = header + 30 + local.At(26).U16() + local.At(28).U16();
    const uint64_t size = entry.At(24).U32();
    if (entry.At(10).U16() == 0 && local.ok() && size != 0 && offset + size <= archive.size())
      members.push_back({std::string(name), offset, size});
  }
  std::ranges::sort(members, {}, &ArchiveMember::offset);
  return members;
}

}  // namespace truestack
