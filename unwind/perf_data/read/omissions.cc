#include "unwind/perf_data/read/omissions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace truestack::perf {
namespace {

constexpr size_t kMaxUnknownTypesNamed = 8;

constexpr std::string_view kHardwareTrace = "a hardware trace";
constexpr std::string_view kEmbeddedSymbols = "embedded symbol tables";
// No stack would be better for it, so it goes unmentioned.
constexpr std::string_view kBookkeeping;

struct RecordKinds {
  uint32_t first;
  uint32_t last;
  std::string_view description;
};

constexpr RecordKinds kRecordKinds[] = {
    {1, 22, kBookkeeping},   // Such as THROTTLE, SWITCH and NAMESPACES.
    {69, 70, kBookkeeping},  // ID_INDEX, AUXTRACE_INFO.
    {71, 72, kHardwareTrace},
    {73, 75, kBookkeeping},  // THREAD_MAP, CPU_MAP, STAT_CONFIG.
    {76, 77, "the counts of perf stat"},
    {79, 84, kBookkeeping},  // TIME_CONV, FINISHED_INIT, BPF_METADATA.
    // simpleperf's KERNEL_SYMBOL, DSO and SYMBOL, and the pieces of a record over 64 KiB.
    {32769, 32771, kEmbeddedSymbols},
    {32772, 32773, "simpleperf's kernel symbols or tracepoint formats"},
    // Its CALLCHAIN repeats the chain of the sample that follows.
    {32775, 32778, "simpleperf's debugging records"},
};

uint64_t SaturatingSum(uint64_t a, uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

}  // namespace

void Omissions::NoteRecord(const StoredRecord& stored, const Record& record, const Header& header) {
  if (stored.type == kRecordLost) {
    overflowed_ = SaturatingSum(overflowed_, stored.body.At(8).U64());
  } else if (stored.type == kRecordLostSamples && !(stored.misc & kMiscLostToFilter)) {
    // Since Linux 6.0, perf ends by asking the kernel what overflowed, and writes that with no
    // time.
    const bool is_final_count = record.time == 0 && (header.events.front().read_format & kReadLost);
    uint64_t& count = is_final_count ? overflowed_by_final_count_ : dropped_by_hardware_;
    count = SaturatingSum(count, stored.body.At(0).U64());
  } else if (std::holds_alternative<std::monostate>(record.body)) {
    NoteSkippedType(stored.type);
  }
}

void Omissions::NoteSkippedType(uint32_t type) {
  for (const RecordKinds& kinds : kRecordKinds) {
    if (type < kinds.first || type > kinds.last) continue;
    if (kinds.description != kBookkeeping) skipped_.insert(kinds.description);
    return;
  }
  if (unknown_types_.size() < kMaxUnknownTypesNamed) unknown_types_.insert(type);
}

void Omissions::NoteFeature(int feature) {
  if (feature == kFeatureSimpleperfFiles || feature == kFeatureSimpleperfFiles2 ||
      feature == kFeatureHiperfFiles) {
    skipped_.insert(kEmbeddedSymbols);
  }
  if (feature == kFeatureSimpleperfBranchLists) skipped_.insert(kHardwareTrace);
  if (feature == kFeatureSimpleperfInitialMaps) skipped_.insert("simpleperf's initial mappings");
}

// The final count repeats the LOST records, and adds what overflowed after the last of them.
uint64_t Omissions::lost_samples() const {
  return SaturatingSum(std::max(overflowed_, overflowed_by_final_count_), dropped_by_hardware_);
}

std::string Omissions::DescribeSkipped() const {
  std::vector<std::string> parts(skipped_.begin(), skipped_.end());
  if (!unknown_types_.empty()) {
    parts.push_back("records of unknown type " + absl::StrJoin(unknown_types_, ", "));
  }
  if (undeclared_samples_ > 0) {
    parts.push_back(absl::StrCat("samples of undeclared events (", undeclared_samples_, ")"));
  }
  return absl::StrJoin(parts, "; ");
}

// A new flag of any of these may add a field, and move the registers and the stack.
std::string DescribeUnknownFields(const Header& header) {
  std::set<std::string> parts;
  for (const Event& event : header.events) {
    const auto note = [&](const char* name, uint64_t unknown) {
      for (; unknown != 0; unknown &= unknown - 1)
        parts.insert(absl::StrCat("bit ", std::countr_zero(unknown), " of ", name));
    };
    note("sample_type",
         event.sample_fields & -uint64_t{kFirstUnknownSampleField} & ~kSampleServerPids);
    if (event.sample_fields & kSampleRead)
      note("read_format", event.read_format & -(uint64_t{2} * kReadLost));
    if (event.sample_fields & kSampleBranchStack)
      note("branch_sample_type", event.branch_sample_type & -(2 * kBranchCounters));
  }
  return absl::StrJoin(parts, ", ");
}

}  // namespace truestack::perf
