#include "unwind/perf_data/read/header_builder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/events.h"
#include "unwind/perf_data/features.h"

namespace truestack::perf {
namespace {

// Several times every tracepoint of a kernel, and more IDs than a process may have descriptors.
constexpr size_t kMaxEvents = 1 << 14;
constexpr size_t kMaxIds = 1 << 21;

constexpr uint64_t kUpdateName = 2;

}  // namespace

bool IsHeaderRecord(uint32_t type) {
  return (type >= kRecordAttr && type <= kRecordBuildId) || type == kRecordEventUpdate ||
         type == kRecordFeature || type == kRecordSimpleperfEventIds ||
         type == kRecordSimpleperfTracingData;
}

absl::Status HeaderBuilder::AddEvent(ByteReader attr, ByteReader ids) {
  if (header_.events.size() == kMaxEvents) {
    return absl::DataLossError(absl::StrCat("more than ", kMaxEvents, " events"));
  }
  Event decoded = DecodeEventAttr(attr);
  if (!header_.events.empty() && !CanShareRecording(header_.events.front(), decoded)) {
    return absl::DataLossError("events have different sample fields and no ID to tell them apart");
  }
  Event& event = header_.events.emplace_back(std::move(decoded));
  event.name = DefaultEventName(event);
  if (event.flags & kFlagUseClockId) header_.clock_id = event.clock_id;
  while (ids.remaining() >= 8) RETURN_IF_ERROR(AddId(ids.U64(), event));
  return absl::OkStatus();
}

absl::Status HeaderBuilder::AddId(uint64_t id, Event& event) {
  if (++id_count_ > kMaxIds)
    return absl::DataLossError(absl::StrCat("more than ", kMaxIds, " event IDs"));
  event.ids.push_back(id);
  decoder_.AddId(id, event);
  return absl::OkStatus();
}

void HeaderBuilder::AddFeature(int feature, ByteReader section) {
  if (feature == kFeatureEventDescription && header_.events.empty()) {
    early_names_ = AsText(section.Rest());
  } else if (!DecodeFeature(feature, section, header_)) {
    NoteDamagedSection();
  }
  if (feature == kFeatureOsRelease || feature == kFeatureEventDescription) MarkEntryProbes(header_);
}

void HeaderBuilder::ApplyEarlyNames() {
  if (early_names_.empty()) return;
  AddFeature(kFeatureEventDescription,
             ByteReader(AsBytes(std::exchange(early_names_, {})), header_.byte_order));
}

absl::Status HeaderBuilder::AddHeaderRecord(const StoredRecord& record) {
  if (before_change_) before_change_();
  ByteReader body = record.body;
  switch (record.type) {
    case kRecordAttr: {
      const uint32_t stated_size = body.At(4).U32();
      const ByteReader attr = body.Slice(stated_size == 0 ? kSmallestAttrSize : stated_size);
      if (attr.remaining() < kSmallestAttrSize) {
        return absl::DataLossError(absl::StrCat("an event has the impossible size ", stated_size));
      }
      return AddEvent(attr, body);
    }
    case kRecordEventType:
      NameTracepointFromEventType(body, header_);
      break;
    case kRecordTracingData:
    case kRecordSimpleperfTracingData: {
      // Some versions pad the size that comes first.
      const bool is_padded = body.At(4).U32() == 0;
      body.Skip(is_padded ? 8 : 4);
      AddFeature(kFeatureTracingData, body);
      break;
    }
    case kRecordBuildId:
      AddFeature(kFeatureBuildId, ByteReader(record.bytes, body.order()));
      break;
    case kRecordEventUpdate:
      UpdateEvent(body);
      break;
    case kRecordFeature: {
      const uint64_t feature = std::min<uint64_t>(body.U64(), kFeatureLimit);
      // perf ends the list with an empty one, whose number a later version gives a meaning.
      if (!body.done()) AddFeature(static_cast<int>(feature), body.Slice(body.remaining()));
      break;
    }
    case kRecordSimpleperfEventIds:
      return AddSimpleperfIds(body);
    default:
      break;
  }
  return absl::OkStatus();
}

void HeaderBuilder::UpdateEvent(ByteReader body) {
  if (body.U64() != kUpdateName) return;
  const uint64_t id = body.U64();
  const std::string_view name = body.PaddedString(body.remaining());
  for (Event& event : header_.events) {
    if (!name.empty() && std::ranges::find(event.ids, id) != event.ids.end()) event.name = name;
  }
}

// For events that simpleperf opened on a CPU or a thread after it wrote the header.
absl::Status HeaderBuilder::AddSimpleperfIds(ByteReader body) {
  for (uint64_t left = body.U64(); left > 0; --left) {
    const uint64_t index = body.U64();
    const uint64_t id = body.U64();
    if (!body.ok() || index >= header_.events.size()) {
      return absl::DataLossError("an ID of an event that is not declared");
    }
    RETURN_IF_ERROR(AddId(id, header_.events[index]));
  }
  return absl::OkStatus();
}

}  // namespace truestack::perf
