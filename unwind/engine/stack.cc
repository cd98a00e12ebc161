#include "unwind/engine/stack.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace truestack {
namespace {

constexpr std::array kMethodNames = {"sample", "kernel", "converted", "lbr",     "joined",
                                     "cfi",    "exidx",  "sframe",    "go",      "code",
                                     "signal", "fp",     "lr",        "inferred"};
constexpr const char* const* kFirstChoice = kMethodNames.begin() + static_cast<int>(Method::kCfi);
constexpr std::array kStopNames = {
    "outermost",          "no-user-state", "unknown-architecture", "unmapped",
    "missing-file",       "no-rule",       "ambiguous-code",       "bad-table",
    "missing-register",   "end-of-dump",   "end-of-chain",         "no-frame-pointer",
    "bad-return-address", "no-progress",   "switching-stacks",     "depth-limit"};
static_assert(kMethodNames.size() == static_cast<size_t>(Method::kInferred) + 1);
static_assert(kStopNames.size() == static_cast<size_t>(Stop::kDepthLimit) + 1);

}  // namespace

std::string_view NameOf(Method method) { return kMethodNames[static_cast<size_t>(method)]; }
std::string_view NameOf(Stop stop) { return kStopNames[static_cast<size_t>(stop)]; }

std::string MethodSet::Names() { return absl::StrJoin(kFirstChoice, kMethodNames.end(), ","); }

absl::StatusOr<MethodSet> MethodSet::Parse(const std::string& names) {
  MethodSet methods = {};
  for (const absl::string_view name : absl::StrSplit(names, ',')) {
    const auto* const found =
        std::find(kFirstChoice, kMethodNames.end(), absl::StripAsciiWhitespace(name));
    if (found == kMethodNames.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("--methods: no method '", name, "'; use some of ", Names()));
    }
    methods.bits_ |= BitOf(static_cast<Method>(found - kMethodNames.begin()));
  }
  return methods;
}

bool Stack::complete() const {
  return stop == Stop::kOutermost &&
         std::none_of(frames.begin(), frames.end(),
                      [](const Frame& frame) { return frame.after_gap || !frame.has_address(); });
}

}  // namespace truestack
