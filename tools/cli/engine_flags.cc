#include "tools/cli/engine_flags.h"

namespace truestack::cli {

std::vector<Flag> EngineFlags::After(std::vector<Flag> flags) {
  flags = SearchFlags::After(std::move(flags));
  flags.push_back(
      {"--methods", "LIST", "Use only these of cfi,exidx,code,signal,fp,lr,inferred", &methods_});
  return flags;
}

absl::StatusOr<MethodSet> EngineFlags::Methods() const {
  return methods_ ? MethodSet::Parse(*methods_) : MethodSet::All();
}

}  // namespace truestack::cli
