#include "unwind/perf_data/read/file_layout.h"

#include <algorithm>
#include <bitset>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "unwind/io/byte_reader.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/events.h"
#include "unwind/perf_data/read/header_builder.h"
#include "unwind/perf_data/read/input.h"

namespace truestack::perf {
namespace {

// A recording that was packed for its journey has to be unpacked before it is read.
struct Packer {
  std::string_view magic;
  const char* program;
  std::string_view suffix;
};

constexpr Packer kPackers[] = {
    {"\x1f\x8b", "gzip", ".gz"},
    {"\xfd\x37zXZ", "xz", ".xz"},
    {"\x28\xb5\x2f\xfd", "zstd", ".zst"},
    {"\x50\x2a\x4d\x18", "zstd", ".zst"},  // pzstd opens with a skippable frame.
    {"BZh", "bzip2", ".bz2"},
    {"\x04\x22\x4d\x18", "lz4", ".lz4"},
};

std::string ShellWord(const std::string& path) {
  const std::string word = path.starts_with('-') ? "./" + path : path;
  const bool is_plain = std::ranges::all_of(word, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("/._-+").find(c) != std::string_view::npos;
  });
  return is_plain ? word : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

std::string CommandFor(const std::string& path, const Packer& packer) {
  const bool has_suffix = path.ends_with(packer.suffix);
  // Never the packed file's own name, which the shell would empty.
  const std::string unpacked =
      has_suffix ? path.substr(0, path.size() - packer.suffix.size()) : path + ".unpacked";
  if (unpacked.ends_with(".tar") || path.ends_with(".tgz")) return "tar xf " + ShellWord(path);
  return absl::StrCat(packer.program, " -dc ", ShellWord(path), " > ", ShellWord(unpacked));
}

// The format and the command, for an input that opens with `start`. Nothing if it is not packed.
std::optional<std::string> HowToUnpack(const std::string& name, Bytes start) {
  for (const Packer& packer : kPackers) {
    if (!AsText(start).starts_with(packer.magic)) continue;
    const bool is_stream = name == kStandardInputName || name.starts_with("/dev/");
    return absl::StrCat("packed with ", packer.program,
                        is_stream ? absl::StrCat("; pipe it through `", packer.program, " -dc`")
                                  : "; unpack it with `" + CommandFor(name, packer) + "`");
  }
  return std::nullopt;
}

namespace fs = std::filesystem;

// Only a FIFO that the user has named is worth waiting for.
absl::Status NotRegular(const std::string& path) {
  return absl::InvalidArgumentError(path + ": not a regular file");
}

// The places of the fields of struct perf_file_header.
constexpr uint64_t kSizeField = 8;
constexpr uint64_t kAttrSizeField = 16;
constexpr uint64_t kAttrsField = 24;
constexpr uint64_t kDataField = 40;
constexpr uint64_t kEventTypesField = 56;

constexpr uint64_t kEventTypeSize = 72;
// The kernel accepts no attribute longer than a page. No header comes near that either.
constexpr uint64_t kMaxStructureSize = 4096;

using FeatureBits = std::bitset<kFeatureLimit>;

// Reads an offset and a size from `place`, and gives that part of `file`.
ByteReader Section(FileInput& file, ByteReader& place) {
  const uint64_t offset = place.U64();
  ByteReader section = file.Part(offset, place.U64(), place.order());
  if (!place.ok()) section.Fail();
  return section;
}

// As much of the `size` bytes as the file has.
ByteReader UpTo(uint64_t size, FileInput& file, uint64_t offset, std::endian order) {
  return file.Part(offset, std::min(size, file.size() - offset), order);
}

// The bitmap is an array of longs, and nothing says how long those are. That matters only in a
// big-endian file, where the first 32 features, which are nearly all in use, give it away.
FeatureBits ReadFeatureBits(const ByteReader& bitmap) {
  const bool halves_swapped =
      bitmap.order() == std::endian::big &&
      std::popcount(bitmap.At(4).U32()) >= std::popcount(bitmap.At(0).U32());
  FeatureBits bits;
  for (size_t bit = 0; bit < bits.size(); ++bit) {
    const size_t half = (bit / 32) ^ (halves_swapped ? 1 : 0);
    bits[bit] = bitmap.At(half * 4).U32() >> bit % 32 & 1;
  }
  return bits;
}

absl::Status ReadEvents(FileInput& input, HeaderBuilder& builder, FileLayout& layout) {
  const ByteReader& header = layout.header;
  const uint64_t entry_size = header.At(kAttrSizeField).U64();
  if (entry_size < kSmallestAttrSize + kSectionSize ||
      entry_size > kMaxStructureSize + kSectionSize) {
    return input.Damage(kAttrSizeField,
                        absl::StrCat("an event has the impossible size ", entry_size));
  }
  ByteReader place = header.At(kAttrsField);
  ByteReader entries = Section(input, place);
  if (!entries.ok()) return input.Damage(kAttrsField, "the events lie past the end of the file");
  if (entries.done()) return input.Damage(kAttrsField, "no event is declared");
  if (entries.remaining() % entry_size != 0) {
    return input.Damage(kAttrsField, "the size of the events is not a multiple of the size of one");
  }
  while (!entries.done()) {
    const uint64_t offset = header.At(kAttrsField).U64() + entries.position();
    const ByteReader attr = entries.Slice(entry_size - kSectionSize);
    const ByteReader ids = Section(input, entries);
    if (attr.At(4).U32() > attr.remaining())
      return input.Damage(offset, "an event is larger than the header says");
    if (!ids.ok()) return input.Damage(offset, "an event's IDs lie past the end of the file");
    const absl::Status added = builder.AddEvent(attr, ids);
    if (!added.ok()) return input.Damage(offset, std::string(added.message()));
    layout.attrs_and_ids.emplace_back(attr.At(0).Rest(), ids.At(0).Rest());
  }
  place = header.At(kEventTypesField);
  layout.event_types = Section(input, place).Rest();
  for (ByteReader types(layout.event_types, header.order()); !types.done();) {
    NameTracepointFromEventType(types.Slice(kEventTypeSize), builder.header());
  }
  return absl::OkStatus();
}

// perf fills in the data's size last, so 0 means that it was killed, unless the index of the
// features follows at once. That opens with an offset just past itself, and no record's header is
// so small.
bool IsUnfinished(ByteReader data, uint64_t index_offset, uint64_t data_size) {
  if (data_size != 0) return false;
  return data.U64() - index_offset > kFeatureLimit * kSectionSize;
}

}  // namespace

absl::StatusOr<std::string> HeaderFile(const std::string& path) {
  std::error_code error;
  if (path == "-" || !fs::is_directory(path, error)) return path;
  const fs::path file = fs::path(path) / "data";
  if (IsSpecialFile(file)) return NotRegular(file);
  if (fs::exists(file, error) || error) return file.string();
  return absl::InvalidArgumentError(path +
                                    ": a directory with no file named data, so not a recording");
}

absl::StatusOr<std::vector<std::string>> ThreadFiles(const std::string& header_file) {
  constexpr std::string_view kPrefix = "data.";
  std::vector<std::string> paths;
  if (fs::path(header_file).filename() != "data") return paths;
  const fs::path directory = fs::path(header_file).parent_path();
  std::error_code error;
  for (fs::directory_iterator entry(directory.empty() ? "." : directory, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(kPrefix) && name != kPrefix &&
        name.find_first_not_of("0123456789", kPrefix.size()) == std::string::npos) {
      if (IsSpecialFile(entry->path())) return NotRegular(entry->path());
      paths.push_back(entry->path());
    }
  }
  if (error) return FileError(directory.string(), error.value());
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return paths;
}

absl::StatusOr<Signature> ReadSignature(Input& input) {
  ASSIGN_OR_RETURN(const Bytes start, input.Peek(kPipeHeaderSize));
  if (start.empty()) return input.Damage(0, "the file is empty");
  const std::string_view magic = AsText(start).substr(0, kSizeField);
  bool is_big = magic == "2ELIFREP";
  if (magic == "PERFFILE") {
    // The same in both orders, so the header's size has to tell.
    is_big = ByteReader(start).At(kSizeField).U64() > kMaxStructureSize;
  } else if (!is_big && magic != "PERFILE2") {
    if (const std::optional<std::string> advice = HowToUnpack(input.name(), start))
      return absl::InvalidArgumentError(input.name() + ": " + *advice);
    return input.Damage(0, "not a perf.data file");
  }
  if (start.size() < kPipeHeaderSize)
    return input.Damage(start.size(), "the file ends inside its header");
  const std::endian order = is_big ? std::endian::big : std::endian::little;
  const uint64_t size = ByteReader(start, order).At(kSizeField).U64();
  const bool is_file =
      size == kFeaturesField || (size >= kFileHeaderSize && size <= kMaxStructureSize);
  if (!is_file && size != kPipeHeaderSize) {
    return input.Damage(kSizeField, absl::StrCat("the header has the impossible size ", size));
  }
  return Signature{.byte_order = order, .is_pipe = !is_file};
}

absl::StatusOr<FileLayout> ReadFileLayout(FileInput& input, HeaderBuilder& builder) {
  const std::endian order = builder.header().byte_order;
  const uint64_t header_size = input.Part(kSizeField, 8, order).U64();
  FileLayout layout = {.header = input.Part(0, header_size, order), .file_size = input.size()};
  ByteReader header = layout.header.At(kDataField);
  if (!header.ok()) return input.Damage(input.size(), "the file ends inside its header");
  layout.data_begin = header.U64();
  RETURN_IF_ERROR(ReadEvents(input, builder, layout));
  const uint64_t data_size = header.U64();
  const ByteReader data = UpTo(8, input, layout.data_begin, order);
  if (layout.data_begin < header_size)
    return input.Damage(kDataField, "the data starts inside the header");
  if (!data.ok()) return input.Damage(kDataField, "the data starts past the end of the file");

  const FeatureBits features = ReadFeatureBits(header.At(kFeaturesField).Slice(kFeatureLimit / 8));
  layout.is_one_of_a_directory = features[kFeatureDirectory];
  builder.header().compressed = features[kFeatureCompressed];
  layout.is_cut = data_size > input.size() - layout.data_begin ||
                  IsUnfinished(data, layout.data_begin, data_size);
  if (layout.is_cut) return layout;

  layout.data_end = layout.data_begin + data_size;
  ByteReader index = UpTo(kFeatureLimit * kSectionSize, input, *layout.data_end, order);
  for (int feature = 0; feature < kFeatureLimit; ++feature) {
    if (!features[feature]) continue;
    layout.features[feature] = Section(input, index);
    builder.AddFeature(feature, layout.features[feature]);
  }
  return layout;
}

}  // namespace truestack::perf
