// The innermost frames of a running thread: what each had at its entry, and how it stands now.
#pragma once

#include <cstring>
#include <vector>

#include "generators/recorder/tracing/inspector.h"
#include "golden/audit/inspector/quick_row.h"
#include "golden/audit/judge/judge.h"

namespace truestack::audit {

// Words of the guest's memory, and what they held.
class Snapshot {
 public:
  void Clear() { words_.clear(); }
  void Add(const uint8_t* place, int size) { words_.push_back({place, Read(place, size), size}); }
  bool IsUnchanged() const {
    uint64_t difference = 0;
    for (const Word& word : words_) difference |= Read(word.place, word.size) ^ word.value;
    return difference == 0;
  }

 private:
  struct Word {
    const uint8_t* place;
    uint64_t value;
    int size;
  };

  static uint64_t Read(const uint8_t* place, int size) {
    uint64_t word = 0;
    size == 4 ? std::memcpy(&word, place, 4) : std::memcpy(&word, place, 8);
    return word;
  }

  std::vector<Word> words_;
};

struct FrameNotes {
  uint64_t cfa;  // As a table counts it.
  uint64_t return_address;
  AddressRange memory;                    // Its stack, which can be read.
  uint64_t function = 0;                  // That of its last audited instruction.
  Items wrong = 0;                        // There.
  const TableRow* row_of_call = nullptr;  // Of the last that it made.
  // Where the table has put the CFA instead. It is right if the function returns with SP there.
  uint64_t other_cfa = 0;
  // The shadow stack does not describe the code that runs in it, which came by a jump.
  bool is_astray = false;
  bool was_entered_midway = false;

  // The return address as it reads with each Signing, or all ones where it never has.
  std::array<uint64_t, 3> readings = {};
  Signing key = Signing::kNone;
  // One signature in 128 is all zeros, as is every one on a CPU that cannot sign.
  bool has_blank_signature = false;
  bool lr_is_signed = false;
};

class LiveFrames {
 public:
  LiveFrames(TracedProcess& process, InspectedCpu& cpu, ShadowStack& stack);

  // Call it before each instruction at which anything else is.
  void Refresh() { homes_ = &cpu_.ShowRegisters(); }

  CallStack& stack() const { return stack_.calls(); }
  size_t depth() const { return stack().frames.size() - 1; }
  // Null if the frame has run no audited code.
  FrameNotes* NotesAt(size_t depth) const {
    return stack().frames[depth].has_notes ? &notes().frames[depth] : nullptr;
  }
  // For the innermost frame. It takes the registers as they are for its caller's.
  FrameNotes& StartNotes();
  void Adopt(size_t depth, Items items);
  // Those of `items` that differ from the caller's. The frame may just have returned.
  Items Changed(size_t depth, Items items) const;
  void NoteSigning(FrameNotes& frame, Signing signing) const;

  uint64_t Read(int number) const { return ReadHome((*homes_)[number], arch_.word_size); }
  // Whether SP and the return address are as a call leaves them.
  bool IsAsAtEntry(const FrameNotes& frame) const;

  // `sp` is the frame's own. False proves nothing.
  bool Holds(const QuickRow& row, size_t depth, uint64_t sp) const;
  // Of the slots of a row that holds.
  void TakeSnapshot(const QuickRow& row, size_t depth, Snapshot& snapshot) const;

  // For Judge(). A frame other than the innermost is in the middle of a call.
  class View final : public ObservedFrame {
   public:
    View(const LiveFrames& frames, size_t depth, uint64_t pc, bool during_call);

    std::optional<Contents> Now(int number) const override;
    std::optional<Contents> OfCaller(int number) const override;
    std::optional<Contents> Load(uint64_t address, int size) const override;
    std::optional<Signing> SigningOf(uint64_t word, const Location& place) const override;

   private:
    const LiveFrames& frames_;
    const FrameNotes& notes_;
    const uint64_t* values_;
    const uint64_t pc_;
    const bool during_call_;
  };

 private:
  struct StackNotes {
    std::vector<FrameNotes> frames;
    std::vector<uint64_t> values;  // Each frame's cells.
  };

  static uint64_t ReadHome(const uint8_t* home, int size) {
    uint64_t word = 0;
    std::memcpy(&word, home, sizeof(word));
    return size == 4 ? word & UINT32_MAX : word;
  }
  uint64_t ReadCell(const Cell& cell) const {
    const uint8_t* home = (*homes_)[cell.number];
    return home == nullptr ? 0 : ReadHome(home + cell.offset, cell.size);
  }
  uint64_t ReadSlot(uint64_t address, int size) const;
  uint64_t AddressOf(const QuickRow::OddProbe& odd, const FrameNotes& frame, uint64_t sp) const {
    return ((odd.base == kNoRegister ? frame.cfa
             : odd.base == arch_.sp  ? sp
                                     : Read(odd.base)) +
            odd.probe.place) &
           arch_.word_mask();
  }
  bool SlotsHold(const QuickRow& row, size_t depth) const;
  bool OddProbesHold(const QuickRow& row, size_t depth, uint64_t sp) const;
  bool IsSafe(uint64_t address, int size, const FrameNotes& frame, uint64_t sp) const {
    return address >= frame.memory.start && address <= frame.memory.end - size &&
           address + arch_.safe_below_sp >= sp;
  }
  StackNotes& notes() const { return *static_cast<StackNotes*>(stack().notes.get()); }
  uint64_t* ValuesAt(size_t depth) const { return &notes().values[depth * cells_.size()]; }

  TracedProcess& process_;
  InspectedCpu& cpu_;
  ShadowStack& stack_;
  const Architecture& arch_;
  const KeptRegisters& kept_;
  const uintptr_t guest_base_;
  const std::vector<Cell> cells_;
  std::array<uint8_t, kEndOfVectors> first_cells_{};  // By number.
  const InspectedCpu::Homes* homes_ = nullptr;
};

}  // namespace truestack::audit
