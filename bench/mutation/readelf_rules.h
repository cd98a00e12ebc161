// The rules of a file's tables as readelf reads them, so that no code of ours decides what a mutant
// has changed.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace truestack::bench {

class ReadelfRules {
 public:
  // The outputs of --debug-dump=frames-interp and --debug-dump=frames. Only the second tells of
  // signatures.
  ReadelfRules(std::string_view interpreted, std::string_view raw);

  // Such as "CFA=rsp+16 rbx=c-16 ra=c-8", or "" where there is no table.
  std::string At(uint64_t address) const;

 private:
  void ReadRows(std::string_view interpreted);
  void ReadSignatures(std::string_view raw);

  // Each lasts up to the next.
  std::map<uint64_t, std::string> rows_ = {{0, ""}};
  std::map<uint64_t, bool> is_signed_ = {{0, false}};
};

}  // namespace truestack::bench
