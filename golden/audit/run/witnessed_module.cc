#include "golden/audit/run/witnessed_module.h"

#include <algorithm>

#include "generators/recorder/channel.h"
#include "golden/audit/analysis/follow.h"
#include "golden/audit/findings/diagnosis.h"
#include "golden/audit/findings/listing.h"
#include "golden/audit/modules/rechecks.h"
#include "golden/audit/run/shadowed_sframe.h"

namespace truestack::audit {
namespace {

// Each question keeps the guest waiting for about as long as these take to read.
constexpr uint64_t kWindow = 8192;

}  // namespace

std::string WitnessedModule::ClaimsAround(uint64_t address, uint64_t bias, uint64_t start,
                                          uint64_t end) const {
  const Architecture& arch = module_.arch();
  const uint64_t first = std::max(address - address % kWindow, start);
  const uint64_t last = std::min(address - address % kWindow + kWindow, end);
  ByteWriter claims(std::endian::native);
  const std::vector<Function>& functions = module_.functions();
  for (auto function = std::ranges::upper_bound(functions, first, {}, &Function::end);
       function != functions.end() && function->start < last; ++function) {
    Claim claim = {.row_at_calls = module_.RowForCallAt(function->start)};
    const auto add = [&](uint64_t from, uint64_t to) {
      const bool has_room =
          claims.size() < Channel::kLongestAnswer / 2 || (address >= from && address < to);
      if (to <= first || from >= last || !has_room) return;
      claim.head = {
          .start = std::max(from, start) + bias,
          .end = std::min(to, end) + bias,
          .is_audited = true,
          .function = function->start + bias,
          .is_private = function->is_private(),
          .is_entry = claim.row && from == function->start && function->may_be_called() &&
                      (IsRowOfEntry(*claim.row, arch) || HasOwnLinkRegister(*claim.row, arch))};
      AppendClaim(claim, arch, claims);
    };
    if (!function->table) add(function->start, function->end);
    for (const TableRow& row : module_.RowsOf(*function)) {
      claim.row = row;
      add(row.start, row.end);
    }
  }
  return std::string(AsText(claims.bytes()));
}

std::string WitnessedModule::Hear(Remark remark, uint64_t bias, uint64_t start, uint64_t end) {
  const uint64_t address = remark.lapse.address = remark.address - bias;
  const Function* function = module_.FunctionAt(address);
  if (function == nullptr) return "";
  std::string answer;
  switch (remark.kind) {
    case Remark::kAsksClaims:
      return ClaimsAround(address, bias, start - bias, end - bias);
    case Remark::kAsksRechecks:
      for (RecheckAfter after : RechecksFrom(module_, address)) {
        after.address += bias;
        answer += AsText(BytesOfPlain(after));
      }
      break;
    case Remark::kRan:
      seen_.audited.push_back(address);
      // Each process tells of the same instructions again.
      if (seen_.audited.size() > 2 * sorted_ + kWindow) SortAudited();
      break;
    case Remark::kWasCalled:
      entries_.insert(address);
      break;
    case Remark::kCalled:
      if (module_.MayThrowAt(address)) calls_.insert(address);
      break;
    case Remark::kLapse:
      if (remark.lapse.in_table_for_calls ? module_.RowForCallAt(address).has_value()
                                          : function->table.has_value())
        seen_.lapses.push_back(remark.lapse);
      break;
    case Remark::kReturnedChanged:
    case Remark::kSwitchedFrames:
      seen_.excuses.push_back({address, remark.items, remark.kind == Remark::kSwitchedFrames});
      break;
  }
  return answer;
}

void WitnessedModule::SortAudited() {
  std::vector<uint64_t>& audited = seen_.audited;
  std::ranges::sort(audited);
  audited.erase(std::unique(audited.begin(), audited.end()), audited.end());
  sorted_ = audited.size();
}

// Bare code may be many functions, which their callers tell apart.
void WitnessedModule::NoteUntabled(const Function& function, std::span<const uint64_t> ran) {
  for (const uint64_t address : ran) {
    if (address == ran.front() ||
        (function.symbol == nullptr && function.stubs.empty() && entries_.contains(address)))
      seen_.untabled.push_back({address, 0, false});
    ++seen_.untabled.back().instructions;
    seen_.untabled.back().calls |= calls_.contains(address);
  }
}

// A rule that names the wrong slot gives the right value if both slots happen to hold it, as two
// zeros often do. The code shows that, and knows better which slot is the register's own.
void WitnessedModule::AddHiddenLapses(const Function& function, std::span<const uint64_t> ran) {
  const FollowedFunction followed = Follow(module_, cache_, function);
  for (Lapse lapse : followed.lapses) {
    lapse.is_from_code = !lapse.is_in_scratch;
    if ((lapse.item != kCfaItem || lapse.is_in_scratch) &&
        std::ranges::binary_search(ran, lapse.address))
      seen_.lapses.push_back(lapse);
  }
  if (!followed.returns && followed.not_kept != 0)
    seen_.excuses.push_back({function.start, followed.not_kept, false});
}

std::vector<Finding> WitnessedModule::Findings() {
  SortAudited();
  for (auto first = seen_.audited.begin(); first != seen_.audited.end();) {
    const Function& function = *module_.FunctionAt(*first);
    const std::span<const uint64_t> ran(first,
                                        std::lower_bound(first, seen_.audited.end(), function.end));
    const bool has_table = function.table || module_.RowForCallAt(function.start);
    if (!has_table) NoteUntabled(function, ran);
    if (has_table && !function.is_toolchains) AddHiddenLapses(function, ran);
    first += std::ssize(ran);
  }
  std::vector<Finding> findings = Diagnose(module_, seen_);
  std::ranges::move(FindingsOfShadowedSframe(module_, seen_, /*only_audited=*/true),
                    std::back_inserter(findings));
  return findings;
}

ModuleCoverage WitnessedModule::List(bool with_lines) {
  Listing listing(module_, with_lines);
  for (const Function& function : module_.functions()) {
    if (!function.is_toolchains) listing.Add(function);
  }
  return std::move(listing).Finish();
}

}  // namespace truestack::audit
