#include "golden/audit/inspector/live_frame.h"

#include <algorithm>

namespace truestack::audit {
namespace {

// What memory that cannot be read holds, and a register that a call has overwritten.
constexpr Contents kGarbage = {0x6761'7262'6167'6521, 1};
constexpr uint64_t kNoReading = UINT64_MAX;

// Of the return address, all but the Thumb bit.
uint64_t WithSignature(uint64_t word, const Architecture& arch) {
  return arch.has_thumb() ? word & arch.code_address_mask : word;
}

}  // namespace

LiveFrames::LiveFrames(TracedProcess& process, InspectedCpu& cpu, ShadowStack& stack)
    : process_(process),
      cpu_(cpu),
      stack_(stack),
      arch_(cpu.arch()),
      kept_(KeptRegisters::Of(arch_)),
      guest_base_(cpu.guest_base()),
      cells_(CellsOf(arch_)) {
  for (size_t i = cells_.size(); i-- > 0;) first_cells_[cells_[i].number] = i;
}

FrameNotes& LiveFrames::StartNotes() {
  if (stack().notes == nullptr) stack().notes = std::make_shared<StackNotes>();
  const size_t at = depth();
  if (notes().frames.size() <= at) {
    notes().frames.resize(at + 1);
    notes().values.resize((at + 1) * cells_.size());
  }
  CallStack::Frame& call = stack().frames.back();
  call.has_notes = true;
  uint64_t* values = ValuesAt(at);
  for (const Cell& cell : cells_) *values++ = ReadCell(cell);
  values[-1] = call.sp;
  return notes().frames[at] = {.cfa = call.sp + arch_.register_save_area,
                               .return_address = call.address,
                               .memory = call.memory,
                               .readings = {call.address, kNoReading, kNoReading}};
}

void LiveFrames::Adopt(size_t depth, Items items) {
  for (size_t i = 0; i + 1 < cells_.size(); ++i) {
    if (items & Bit(kept_.ItemOf(cells_[i].number))) ValuesAt(depth)[i] = ReadCell(cells_[i]);
  }
}

Items LiveFrames::Changed(size_t depth, Items items) const {
  Items changed = 0;
  for (size_t i = 0; i + 1 < cells_.size(); ++i) {
    if (ValuesAt(depth)[i] != ReadCell(cells_[i])) changed |= Bit(kept_.ItemOf(cells_[i].number));
  }
  return changed & items;
}

void LiveFrames::NoteSigning(FrameNotes& frame, Signing signing) const {
  const uint64_t lr = Read(arch_.lr);
  if ((lr & arch_.code_address_mask) != frame.return_address) return;
  frame.lr_is_signed = signing != Signing::kNone;
  if (frame.lr_is_signed) {
    frame.key = signing;
    frame.has_blank_signature = lr == frame.return_address;
    frame.readings[static_cast<int>(signing)] = lr;
  }
  // Only Judge() knows which copy has a signature that does not show.
  if (frame.has_blank_signature) frame.readings.fill(kNoReading);
}

uint64_t LiveFrames::ReadSlot(uint64_t address, int size) const {
  const Bytes slot(reinterpret_cast<const uint8_t*>(guest_base_ + address), size);
  return ByteReader(slot, arch_.byte_order).Word(size);
}

bool LiveFrames::IsAsAtEntry(const FrameNotes& frame) const {
  const uint64_t sp = Read(arch_.sp);
  if (sp + arch_.pushed_by_call() + arch_.register_save_area != frame.cfa) return false;
  if (arch_.has_lr()) return (Read(arch_.lr) & arch_.code_address_mask) == frame.return_address;
  return frame.memory.Contains(sp) && ReadSlot(sp, arch_.word_size) == frame.return_address;
}

bool LiveFrames::SlotsHold(const QuickRow& row, size_t depth) const {
  if (row.start_of_slots > row.end_of_slots) return true;
  const FrameNotes& frame = notes().frames[depth];
  if (frame.cfa + row.start_of_slots < frame.memory.start ||
      frame.cfa + row.end_of_slots > frame.memory.end)
    return false;
  const uint64_t* values = ValuesAt(depth);
  uint64_t difference = 0;
  for (const QuickRow::Probe& probe : row.in_slots)
    difference |= ReadSlot(frame.cfa + probe.place, probe.size) ^ values[probe.cell];
  if (row.return_address.is_slot()) {
    const uint64_t word = ReadSlot(frame.cfa + row.return_address.operand, arch_.word_size);
    difference |= WithSignature(word, arch_) ^ frame.readings[static_cast<int>(row.signing)];
  }
  return difference == 0;
}

bool LiveFrames::Holds(const QuickRow& row, size_t depth, uint64_t sp) const {
  const FrameNotes& frame = notes().frames[depth];
  const uint64_t* values = ValuesAt(depth);
  uint64_t base = row.cfa_register == arch_.sp ? sp : Read(row.cfa_register);
  if (row.cfa_slot) {
    const uint64_t slot = (base + *row.cfa_slot) & arch_.word_mask();
    if (!IsSafe(slot, arch_.word_size, frame, sp)) return false;
    base = ReadSlot(slot, arch_.word_size);
  }
  uint64_t difference = ((base + row.cfa_offset) & arch_.word_mask()) ^ frame.cfa;
  for (const QuickRow::Probe& probe : row.in_registers) {
    difference |= (probe.place == kNoRegister ? ReadCell(cells_[probe.cell]) : Read(probe.place)) ^
                  values[probe.cell];
  }
  if (!row.return_address.is_slot()) {
    difference |= WithSignature(Read(row.return_address.operand), arch_) ^
                  frame.readings[static_cast<int>(row.signing)];
  }
  return difference == 0 && frame.cfa + row.start_of_slots + arch_.safe_below_sp >= sp &&
         SlotsHold(row, depth) && (row.odd.empty() || OddProbesHold(row, depth, sp));
}

bool LiveFrames::OddProbesHold(const QuickRow& row, size_t depth, uint64_t sp) const {
  const FrameNotes& frame = notes().frames[depth];
  return std::ranges::all_of(row.odd, [&](const QuickRow::OddProbe& odd) {
    const uint64_t address = AddressOf(odd, frame, sp);
    if (odd.is_slot && !IsSafe(address, odd.probe.size, frame, sp)) return false;
    const uint64_t word = odd.is_slot ? ReadSlot(address, odd.probe.size) : Read(odd.probe.place);
    return (odd.field_shift ? word >> *odd.field_shift & 0xf : word) ==
           ValuesAt(depth)[odd.probe.cell];
  });
}

void LiveFrames::TakeSnapshot(const QuickRow& row, size_t depth, Snapshot& snapshot) const {
  const FrameNotes& frame = notes().frames[depth];
  const auto add = [&](uint64_t address, int size) {
    snapshot.Add(reinterpret_cast<const uint8_t*>(guest_base_ + (address & arch_.word_mask())),
                 size);
  };
  snapshot.Clear();
  if (row.cfa_slot) add(Read(row.cfa_register) + *row.cfa_slot, arch_.word_size);
  if (row.return_address.is_slot()) add(frame.cfa + row.return_address.operand, arch_.word_size);
  for (const QuickRow::Probe& probe : row.in_slots) add(frame.cfa + probe.place, probe.size);
  for (const QuickRow::OddProbe& odd : row.odd) {
    if (odd.is_slot) add(AddressOf(odd, frame, Read(arch_.sp)), odd.probe.size);
  }
}

LiveFrames::View::View(const LiveFrames& frames, size_t depth, uint64_t pc, bool during_call)
    : ObservedFrame(frames.arch_),
      frames_(frames),
      notes_(frames.notes().frames[depth]),
      values_(frames.ValuesAt(depth)),
      pc_(pc),
      during_call_(during_call) {
  cfa = notes_.cfa;
  callers_sp = cfa - arch.register_save_area;
  return_address = notes_.return_address;
}

std::optional<Contents> LiveFrames::View::Now(int number) const {
  if (number == arch.pc) return Contents{pc_};
  if (during_call_ && number == arch.lr) return kGarbage;
  if (during_call_ && number == arch.sp) return Contents{frames_.stack().frames.back().sp};
  const uint8_t* home = number >= 0 && number < kEndOfVectors ? (*frames_.homes_)[number] : nullptr;
  if (home == nullptr) return std::nullopt;
  const int size =
      number < kFirstVector ? arch.word_size : arch.vectors[number - kFirstVector].size;
  return Contents{ReadHome(home, size), size == 16 ? ReadHome(home + 8, 8) : 0};
}

std::optional<Contents> LiveFrames::View::OfCaller(int number) const {
  if ((*frames_.homes_)[number] == nullptr) return std::nullopt;
  const uint64_t* value = values_ + frames_.first_cells_[number];
  return Contents{value[0], kept.OfItem(kept.ItemOf(number)).size == 16 ? value[1] : 0};
}

std::optional<Contents> LiveFrames::View::Load(uint64_t address, int size) const {
  const bool is_on_stack =
      notes_.memory.Contains(address) && notes_.memory.Contains(address + size - 1);
  std::unique_lock lock(frames_.process_.space(), std::defer_lock);
  if (!is_on_stack) lock.lock();
  ByteReader in(is_on_stack
                    ? Bytes(reinterpret_cast<const uint8_t*>(frames_.guest_base_ + address), size)
                    : frames_.cpu_.Memory(address, size),
                arch.byte_order);
  const Contents contents = {in.Word(std::min(size, 8)), size == 16 ? in.U64() : 0};
  return in.ok() ? contents : kGarbage;
}

std::optional<Signing> LiveFrames::View::SigningOf(uint64_t word, const Location& place) const {
  if ((word & arch.code_address_mask) != return_address) return std::nullopt;
  if (word != return_address)
    return notes_.key != Signing::kNone ? std::optional(notes_.key) : std::nullopt;
  if (!notes_.has_blank_signature) return Signing::kNone;
  if (place.kind != Location::kInRegister || place.operand != arch.lr) return notes_.key;
  return notes_.lr_is_signed ? notes_.key : Signing::kNone;
}

}  // namespace truestack::audit
