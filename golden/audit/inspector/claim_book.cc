#include "golden/audit/inspector/claim_book.h"

#include <mutex>

namespace truestack::audit {

ClaimBook::ClaimBook(TracedProcess& process)
    : process_(process), arch_(*process.target().arch), cells_(CellsOf(arch_)) {
  claims_.push_back({{}, /*id=*/1});
  notes_.emplace_back().claim = &claims_.front();
}

void ClaimBook::Tell(const Remark& remark) {
  const std::lock_guard lock(process_.space());
  process_.Remark(BytesOfPlain(remark));
}

void ClaimBook::ForgetIfUnmapped() {
  if (std::exchange(unmappings_, process_.unmappings()) == process_.unmappings()) return;
  by_end_.clear();
  rechecks_.clear();
}

const KnownClaim& ClaimBook::ClaimAt(uint64_t address) {
  ForgetIfUnmapped();
  const auto find = [&] {
    const auto range = by_end_.upper_bound(address);
    return range != by_end_.end() && range->second.start <= address ? range->second.claim : nullptr;
  };
  if (const KnownClaim* known = find()) return *known;
  const std::string answer =
      process_.Remark(BytesOfPlain(Remark{Remark::kAsksClaims, address}), /*awaits_answer=*/true);
  for (ByteReader in(AsBytes(answer), std::endian::native); !in.done();) {
    Claim claim = ReadClaim(in);
    const auto [range, is_new] =
        by_end_.try_emplace(claim.head.end, Range{claim.head.start, &claims_.front()});
    if (!claim.head.is_audited) range->second = {claim.head.start, &claims_.front()};
    if (!is_new || !claim.head.is_audited) continue;
    KnownClaim& known = claims_.emplace_back(
        KnownClaim{std::move(claim), static_cast<uint32_t>(claims_.size() + 1)});
    if (known.row) known.quick = QuickRow::Of(*known.row, arch_, cells_);
    if (known.row_at_calls) known.quick_at_calls = QuickRow::Of(*known.row_at_calls, arch_, cells_);
    range->second.claim = &known;
  }
  return find() != nullptr ? *find() : claims_.front();
}

InstructionNotes& ClaimBook::Meet(Instruction& instruction, const Machine& machine) {
  const std::lock_guard lock(process_.space());
  if (void* met = instruction.notes.load()) return *static_cast<InstructionNotes*>(met);
  const KnownClaim& claim = ClaimAt(instruction.address);
  InstructionNotes& notes = claim.head.is_audited ? notes_.emplace_back() : notes_.front();
  if (claim.head.is_audited) {
    notes.claim = &claim;
    if (arch_.signing_after != nullptr)
      notes.signing = arch_.signing_after(ByteReader(machine.Memory(instruction.address, 4)));
  } else {
    instruction.needs = instruction.keeps = claim.id;
  }
  instruction.notes.store(&notes, std::memory_order_release);
  return notes;
}

void ClaimBook::LearnRecheck(Instruction& instruction, InstructionNotes& notes) {
  const std::lock_guard lock(process_.space());
  ForgetIfUnmapped();
  if (!rechecks_.contains(instruction.address)) {
    const std::string answer = process_.Remark(
        BytesOfPlain(Remark{Remark::kAsksRechecks, instruction.address}), /*awaits_answer=*/true);
    for (ByteReader in(AsBytes(answer)); !in.done();) {
      const auto after = ReadPlain<RecheckAfter>(in);
      rechecks_[after.address] = after;
    }
  }
  const RecheckAfter& after = rechecks_[instruction.address];
  if (instruction.address + after.size != instruction.next) return;
  if (after.recheck == Recheck::kSlots) instruction.keeps = notes.claim->id | kUnlessStored;
  if (after.recheck == Recheck::kNothing) instruction.keeps = notes.claim->id;
}

}  // namespace truestack::audit
