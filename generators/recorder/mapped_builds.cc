#include "generators/recorder/mapped_builds.h"

#include "generators/recorder/channel.h"
#include "unwind/elf/build_identity.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack {
namespace {

// A build ID that no file has.
constexpr char kUnknownBuild[] = "replaced";

std::string OwnIdOf(const std::string& path, uint64_t stamp, perf::Header& header) {
  const auto file = ElfFile::Open(path);
  if (!file.ok() && !absl::IsNotFound(file.status())) return "";
  // The guest runs ahead of us.
  if (!file.ok() || StampOfFile(path) != stamp) return kUnknownBuild;
  const std::string id((*file)->build_id());
  const std::string mark = id.empty() ? DigestOf(**file) : id;
  auto& marks = id.empty() ? header.file_digests : header.build_ids;
  if (!header.build_ids.contains(path) && !header.file_digests.contains(path))
    marks.emplace(path, mark);
  if (const auto first = marks.find(path); first != marks.end() && first->second == mark) return "";
  return id.empty() || id.size() > perf::kMmapBuildIdSize ? kUnknownBuild : id;
}

}  // namespace

std::string_view MappedBuilds::Note(std::string_view path, uint64_t stamp, perf::Header& header) {
  if (stamp == 0 || path.ends_with(" (deleted)")) return "";
  const auto [entry, is_new] = own_ids_.try_emplace({std::string(path), stamp});
  if (is_new) entry->second = OwnIdOf(entry->first.first, stamp, header);
  return entry->second;
}

}  // namespace truestack
