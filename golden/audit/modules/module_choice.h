// Which of the files that a command maps are the user's.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "unwind/arch/architecture.h"

namespace truestack::audit {

class ModuleChoice {
 public:
  // With no `patterns`, it is those outside the directories of the system and of `sysroots`.
  ModuleChoice(const std::vector<std::string>& patterns, const std::vector<std::string>& sysroots);

  bool Takes(const std::string& path, const Architecture& arch);
  // And whether each has matched.
  const std::map<std::string, bool>& patterns() const { return patterns_; }

 private:
  bool IsSystems(const std::string& path, const Architecture& arch) const;

  std::map<std::string, bool> patterns_;
  std::vector<std::string> sysroots_;
};

// As with no patterns and no sysroots.
bool IsUsersModule(const std::string& path, const Architecture& arch);

}  // namespace truestack::audit
