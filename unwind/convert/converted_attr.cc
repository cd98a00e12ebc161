#include "unwind/convert/converted_attr.h"

#include <algorithm>

#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/event_attr.h"

namespace truestack {
namespace {

// Places in struct perf_event_attr.
constexpr size_t kSampleType = 24;
constexpr size_t kFlags = 40;
constexpr size_t kUserRegistersAndStack = 80;
constexpr size_t kEndOfUserStack = 92;

}  // namespace

std::optional<std::string_view> ReasonToKeep(const perf::Event& event) {
  if (!event.has_call_graph()) return std::nullopt;
  if (event.flags & perf::kFlagDeferCallchain) return "its user callchains are deferred";
  const uint64_t branches =
      (event.sample_fields & perf::kSampleBranchStack) ? event.branch_sample_type : 0;
  if (branches & perf::kBranchCallStack) return "its call stacks are in its branch records";
  // A later flag of either kind may add a field, and move those that would be rewritten.
  const uint64_t counters = (event.sample_fields & perf::kSampleRead) ? event.read_format : 0;
  if (branches >= 2 * perf::kBranchCounters || counters >= 2 * perf::kReadLost)
    return "the layout of its samples is newer than this truestack";
  return std::nullopt;
}

void ConvertAttr(std::string& bytes, size_t offset, size_t size, std::endian order) {
  const ByteReader attr = ByteReader(AsBytes(bytes), order).At(offset).Slice(size);
  const uint64_t fields = attr.At(kSampleType).U64();
  if (attr.remaining() < perf::kSmallestAttrSize || !IsConverted(perf::DecodeEventAttr(attr)))
    return;
  const auto put = [&](size_t place, uint64_t word) {
    bytes.replace(offset + place, 8, AsText(ByteWriter(order).U64(word).bytes()));
  };
  // A big-endian compiler fills bit fields from the top bit down.
  constexpr int kExclusion = std::countr_zero<uint64_t>(perf::kFlagExcludeUserCallchain);
  const int exclusion = order == std::endian::little ? kExclusion : 63 - kExclusion;
  put(kFlags, attr.At(kFlags).U64() & ~(uint64_t{1} << exclusion));
  put(kSampleType,
      (fields | perf::kSampleCallchain) & ~(perf::kSampleRegsUser | perf::kSampleStackUser));
  for (size_t place = kUserRegistersAndStack; place < std::min(size, kEndOfUserStack); ++place)
    bytes[offset + place] = 0;
}

void ConvertEventDescriptions(std::string& bytes, size_t offset, std::endian order) {
  const std::string original = bytes;
  ByteReader in = ByteReader(AsBytes(original), order).At(offset);
  const uint32_t events = in.U32();
  const uint32_t attr_size = in.U32();
  for (uint32_t event = 0; event < events && in.ok(); ++event) {
    ConvertAttr(bytes, in.position(), attr_size, order);
    in.Skip(attr_size);
    const uint32_t ids = in.U32();
    in.Skip(in.U32());
    in.TakeArray(ids, 8);
  }
}

}  // namespace truestack
