#include "unwind/output/fields.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace truestack {
namespace {

// In the order of Field's bits.
constexpr std::array kNames = {"comm",  "pid", "tid", "cpu",    "time", "period",
                               "event", "ip",  "sym", "symoff", "dso",  "srcline"};
static_assert(kFieldSrcline == 1 << (kNames.size() - 1));

}  // namespace

absl::StatusOr<FieldChoice> FieldChoice::Parse(const std::string& list) {
  FieldChoice choice;
  bool is_whole_list = false;
  for (absl::string_view name : absl::StrSplit(list, ',')) {
    name = absl::StripAsciiWhitespace(name);
    const bool removes = absl::ConsumePrefix(&name, "-");
    is_whole_list |= !removes && !absl::ConsumePrefix(&name, "+");
    const auto* const found = std::find(kNames.begin(), kNames.end(), name);
    if (found == kNames.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("-F: no field '", name, "'; use some of ", absl::StrJoin(kNames, ",")));
    }
    (removes ? choice.removed_ : choice.added_) |= 1U << (found - kNames.begin());
  }
  choice.added_ &= ~choice.removed_;
  if (is_whole_list) choice.removed_ = ~choice.added_;
  return choice;
}

uint32_t FieldChoice::For(const perf::Event& event) const {
  uint32_t usual = ~(kFieldPid | kFieldSrcline);
  if (event.type == perf::kTypeTracepoint) usual &= ~kFieldPeriod;
  uint32_t fields = (usual | added_) & ~removed_;
  if (!(event.sample_fields & perf::kSampleCpu)) fields &= ~kFieldCpu;
  if (!(event.sample_fields & perf::kSampleTime)) fields &= ~kFieldTime;
  return fields;
}

}  // namespace truestack
