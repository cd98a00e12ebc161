// The files that a zip archive stores as they are. Android maps libraries straight from an APK.
#pragma once

#include <string>
#include <vector>

#include "unwind/io/byte_reader.h"

namespace truestack {

// Between an archive's path and a member's name, as simpleperf and Android's loader write them.
inline constexpr std::string_view kInsideArchive = "!/";

bool IsPathOfArchive(std::string_view path);

struct ArchiveMember {
  std::string name;
  uint64_t offset;
  uint64_t size;
};

// By offset. Empty if it is no archive. The format has room for 65,535 members without Zip64, which
// is not read.
std::vector<ArchiveMember> StoredMembersOf(Bytes archive);

}  // namespace truestack
