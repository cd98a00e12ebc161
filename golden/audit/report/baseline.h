// The findings that a project has accepted. It knows them by function and kind, so it outlasts
// edits and rebuilds. docs/formats.md gives the file's format.
#pragma once

#include <map>

#include "absl/status/statusor.h"
#include "golden/audit/findings/result.h"

namespace truestack::audit {

class Baseline {
 public:
  static absl::StatusOr<Baseline> Read(const std::string& path);

  void Add(const Finding& finding) { ++counts_[KeyOf(finding)]; }
  // Uses up an entry for it, if one is left. The worst findings should come first.
  bool Accept(const Finding& finding);
  uint64_t size() const;
  std::string Format() const;

 private:
  struct Key {
    std::string arch;
    std::string module;
    std::string function;
    Kind kind;
    bool at_call;

    auto operator<=>(const Key&) const = default;
  };

  static Key KeyOf(const Finding& finding);
  // Returns what is wrong with it, or "".
  std::string_view ReadLine(std::string_view line);

  std::map<Key, uint64_t> counts_;
};

}  // namespace truestack::audit
