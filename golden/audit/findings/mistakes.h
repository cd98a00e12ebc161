// Groups the instructions at which a table is wrong by the mistake that they follow from.
#pragma once

#include <set>
#include <vector>

#include "golden/audit/judge/judge.h"
#include "golden/audit/modules/audited_module.h"

namespace truestack::audit {

// What was seen of one module.
struct Observations {
  // The function around `address` does not mean to keep `items`.
  struct Excuse {
    uint64_t address;
    Items items;
    bool switches_frames;
  };

  struct Untabled {
    uint64_t address;
    uint64_t instructions;
    bool calls;
  };

  std::vector<uint64_t> audited;  // Sorted. Only the functions that are named below need be in it.
  std::vector<Lapse> lapses;      // Of two origins at one place, the later is believed.
  std::vector<Excuse> excuses;
  std::vector<Untabled> untabled;

  // The audited instruction that runs straight on to `address`.
  std::optional<uint64_t> LeadingTo(uint64_t address, const AuditedModule& module) const;
};

struct Mistake {
  std::vector<Lapse> origins;  // The gravest first.
  std::set<uint64_t> addresses;
  bool at_call = false;
  bool was_seen = false;  // Some lapse is not `is_from_code`.
};

std::vector<Mistake> GroupLapses(const AuditedModule& module, const Observations& seen);

}  // namespace truestack::audit
