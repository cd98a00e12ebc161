// Keeps one copy of each distinct rule. A large program has a few thousand.
#pragma once

#include "absl/container/node_hash_set.h"
#include "unwind/engine/rule.h"

namespace truestack {

class RuleSet {
 public:
  // The result lasts as long as the set.
  const Rule& Intern(Rule rule) { return *rules_.insert(std::move(rule)).first; }

 private:
  static auto Scalars(const Rule& rule) {
    return std::tuple(rule.stop, rule.method, rule.is_signal_frame, rule.enters_handlers,
                      rule.may_be_overwritten, rule.cfa_is_expression, rule.cfa_register,
                      rule.cfa_offset, rule.expressions.data(), rule.expressions.size(),
                      rule.candidates.get());
  }

  struct Hash {
    size_t operator()(const Rule& rule) const {
      uint64_t slots = rule.return_address.operand;
      for (const Location& saved : rule.saved)
        slots = slots * 1021 + saved.reg * 37 + saved.operand;
      return absl::HashOf(slots, rule.cfa_offset, rule.expressions.data(), rule.candidates.get());
    }
  };

  struct Equal {
    bool operator()(const Rule& a, const Rule& b) const {
      return Scalars(a) == Scalars(b) && a.return_address == b.return_address && a.saved == b.saved;
    }
  };

  absl::node_hash_set<Rule, Hash, Equal> rules_;
};

}  // namespace truestack
