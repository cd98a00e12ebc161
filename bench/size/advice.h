// The cheapest capture that perf can be asked for and that keeps the recording's accuracy.
#pragma once

#include "bench/size/size_report.h"

namespace truestack {

struct Advice {
  const SizeRow* row;  // In the report. The recording's own, if no other will do.
  std::string command;
  std::vector<std::string> notes;  // Sentences that say what it rests on.
};

Advice Advise(const SizeReport& report);

}  // namespace truestack
