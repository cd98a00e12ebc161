// Holds rows to the states on one function's paths, and keeps the lapses that it can be sure of.
#pragma once

#include <map>
#include <vector>

#include "golden/audit/analysis/path_state.h"

namespace truestack::audit {

bool CanBeJudged(const Rule& rule, const Architecture& arch);

class PathJudge {
 public:
  enum Moment : uint8_t { kBefore, kDuringCall, kInTableForCalls };

  // How much has been found.
  struct Mark {
    size_t lapses;
    size_t suspicions;
    Items confirmed;
  };

  PathJudge(const Architecture& arch, bool has_table_for_calls)
      : arch_(arch), kept_(KeptRegisters::Of(arch)), has_table_for_calls_(has_table_for_calls) {}

  // With `cfa_has_moved`, a CFA that can no longer be worked out is wrong.
  void JudgeAt(uint64_t address, const TableRow& row, PathState& state, Moment moment,
               bool cfa_has_moved = false);
  // Where a path jumps into another function, and is followed no further.
  void JudgeBeyond(uint64_t address, const TableRow& row, PathState state);
  // At a call. No unwinder can recover a register that the callee need not keep.
  void JudgeScratch(uint64_t address, const TableRow& row, const PathState& state);
  // Whether the row says nothing against the state that the last one did not.
  bool Suits(const TableRow& row, const PathState& state) const;
  // Where the analysis has lost track of what the CFA is counted from, the table tells.
  void Learn(const TableRow& row, PathState& state) const;

  void Execute(const Meaning& meaning, PathState& state) {
    state.Execute(meaning);
    if (state.suspected != 0) Confirm(meaning, state);
  }
  void NoteReturn(const PathState& state);
  bool returns() const { return returns_; }

  Mark mark() const { return {lapses_.size(), suspicions_.size(), confirmed_}; }
  void GoBackTo(Mark mark);

  // Returns the registers that no caller counts on. Their lapses are left out.
  Items Finish(bool is_private, std::vector<Lapse>& lapses) &&;

 private:
  struct Told {
    Items wrong = 0;
    Items origins = 0;
    Items suspected = 0;
  };

  Items InPlace(const TableRow& row, Items items) const;
  void Confirm(const Meaning& meaning, PathState& state);

  const Architecture& arch_;
  const KeptRegisters& kept_;
  const bool has_table_for_calls_;
  std::map<std::pair<uint64_t, Moment>, Told> told_;
  std::vector<Lapse> lapses_;
  std::vector<Lapse> suspicions_;
  Items confirmed_ = 0;
  Items unsaved_ = 0;   // In place by the table, and overwritten with no copy.
  Items not_kept_ = 0;  // Changed at some return.
  bool returns_ = false;
  std::pair<uint8_t, int32_t> last_wrong_cfa_;
};

}  // namespace truestack::audit
