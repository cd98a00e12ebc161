#include "unwind/repro/archive.h"

#include <xxhash.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/output_file.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr uint32_t kVersion = 2;
constexpr int kCompressionLevel = 19;
constexpr uint64_t kMaxContents = 256 << 20;
constexpr uint64_t kMaxFiles = 4096;
constexpr uint64_t kMaxExtents = 1 << 16;    // In all files together.
constexpr uint64_t kMaxPathParts = 1 << 16;  // Likewise. Each may become a directory.
constexpr uint64_t kMaxOffset = uint64_t{1} << 33;

uint64_t Checksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

bool IsAllowedEntry(const std::string& entry) {
  if (entry == kRecordingEntry || entry == kTruthEntry || entry == kBlankedEntry) return true;
  for (const absl::string_view part : absl::StrSplit(entry, '/')) {
    if (part.empty() || part == "." || part == "..") return false;
  }
  return entry.starts_with(std::string(kSymfsEntry) + '/');
}

absl::Status Damaged(const std::string& name, const std::string& how) {
  return absl::DataLossError(name + ": the reproducer is damaged: " + how);
}

absl::StatusOr<Archive> DecodeFiles(const std::string& name, ByteReader in) {
  Archive archive;
  uint64_t extents = 0;
  uint64_t path_parts = 0;
  while (!in.done()) {
    const std::string entry(in.CString().substr(0, PATH_MAX));
    path_parts += std::ranges::count(entry, '/') + 1;
    if (entry.size() == PATH_MAX || path_parts > kMaxPathParts) in.Fail();
    const auto [file, is_new] = archive.try_emplace(entry);
    for (uint64_t left = in.Uleb(); left > 0 && in.ok(); --left) {
      const uint64_t offset = in.Uleb();
      file->second.push_back({offset, std::string(AsText(in.Take(in.Uleb())))});
      if (offset > kMaxOffset || ++extents > kMaxExtents) in.Fail();
    }
    if (!in.ok() || !is_new || archive.size() > kMaxFiles)
      return Damaged(name, "its list of files is malformed, or past a limit");
    if (!IsAllowedEntry(entry)) return Damaged(name, "it may not hold the path " + entry);
  }
  if (!archive.contains(kRecordingEntry)) return Damaged(name, "it holds no recording");
  return archive;
}

}  // namespace

std::string SymfsEntryOf(const std::string& path) {
  return kSymfsEntry + (std::filesystem::path("/") / path).lexically_normal().string();
}

std::string PackArchive(const Archive& archive) {
  ByteWriter contents;
  for (const auto& [entry, file] : archive) {
    contents.CString(entry).Uleb(file.size());
    for (const auto& [offset, bytes] : file)
      contents.Uleb(offset).Uleb(bytes.size()).Append(AsBytes(bytes));
  }
  std::string frame(ZSTD_compressBound(contents.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), contents.bytes().data(), contents.size(),
                             kCompressionLevel));
  ByteWriter out;
  out.Append(AsBytes(kReproducerMagic)).U32(kVersion).Append(AsBytes(frame));
  return std::string(AsText(out.U64(Checksum(out.bytes())).bytes()));
}

absl::StatusOr<Archive> UnpackArchive(const std::string& name, Bytes packed) {
  if (packed.size() > kMaxContents) return Damaged(name, "it is larger than 256 MiB");
  ByteReader in(packed);
  const bool has_magic = AsText(in.Take(kReproducerMagic.size())) == kReproducerMagic;
  const uint32_t version = in.U32();
  if (has_magic && version > kVersion) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": reproducer format ", version, " needs a newer truestack"));
  }
  const Bytes frame = in.Take(in.remaining() - sizeof(uint64_t));
  const Bytes summed = packed.first(in.position());
  if (in.U64() != Checksum(summed) || !in.ok() || !has_magic || version == 0)
    return Damaged(name, "it is cut short, or its checksum is wrong");

  // This also refuses the values that stand for an unknown size and for an error.
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kMaxContents) return Damaged(name, "it does not unpack to 256 MiB or less");
  std::string contents(size, '\0');
  if (ZSTD_decompress(contents.data(), size, frame.data(), frame.size()) != size)
    return Damaged(name, "it cannot be decompressed");
  return DecodeFiles(name, ByteReader(AsBytes(contents)));
}

absl::Status WriteTree(const Archive& archive, const std::string& directory) {
  const auto make_directory = [](const std::filesystem::path& path) {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    return error ? FileError(path.string(), error.value()) : absl::OkStatus();
  };
  const std::filesystem::path root = directory;
  RETURN_IF_ERROR(make_directory(root / kSymfsEntry));
  for (const auto& [entry, extents] : archive) {
    RETURN_IF_ERROR(make_directory((root / entry).parent_path()));
    ASSIGN_OR_RETURN(const auto file, OutputFile::Create(root / entry));
    for (const auto& [offset, bytes] : extents)
      RETURN_IF_ERROR(file->Overwrite(offset, AsBytes(bytes)));
    RETURN_IF_ERROR(file->Finish());
    RETURN_IF_ERROR(file->Publish());
  }
  return absl::OkStatus();
}

}  // namespace truestack
