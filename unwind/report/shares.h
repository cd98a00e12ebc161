// How one event's weight falls to each function, and to each cause of a stack that is not whole.
#pragma once

#include "unwind/report/profile.h"

namespace truestack {

struct FunctionShare {
  const ProfileFunction* function = nullptr;
  Weight self;
  Weight total;  // A stack counts once, however often it has the function.
  Weight whole;  // The part of `total` in whole stacks.
};

struct CauseShare {
  const Finding* finding = nullptr;
  Weight weight;
};

// It points into its profile.
struct EventShares {
  std::string_view name;
  Weight all;
  Weight whole;
  Weight cut;
  Weight gap;                            // Of the stacks that are not cut.
  Weight joined;                         // Whole or with gaps, by the frames of an earlier sample.
  std::vector<FunctionShare> functions;  // The most self weight first, and then the most in total.
  std::vector<CauseShare> causes;        // The largest first.

  double Percent(const Weight& part) const {
    return 100 * static_cast<double>(part.sum) / static_cast<double>(all.sum);
  }
};

std::vector<EventShares> SharesOf(const Profile& profile);

}  // namespace truestack
