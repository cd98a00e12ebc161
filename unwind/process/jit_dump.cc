#include "unwind/process/jit_dump.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace truestack {

bool IsPathOfJitDump(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path.starts_with("jit-") && path.ends_with(".dump");
}

absl::StatusOr<std::unique_ptr<JitDump>> JitDump::Parse(Bytes bytes, bool shares_clock) {
  constexpr uint32_t kMagic = 0x4a695444;
  constexpr size_t kHeaderSize = 40;
  constexpr uint64_t kUsesCycleCounter = 1;
  constexpr size_t kLongestName = 1024;
  enum RecordType { kLoad, kMove };
  ByteReader in(bytes, ByteReader(bytes).U32() == kMagic ? std::endian::little : std::endian::big);
  if (in.At(0).U32() != kMagic || bytes.size() < kHeaderSize)
    return absl::InvalidArgumentError("not a jitdump");
  if (const uint32_t version = in.At(4).U32(); version > 2)
    return absl::InvalidArgumentError(absl::StrCat("a jitdump of the unknown version ", version));
  auto dump = std::make_unique<JitDump>();
  dump->has_times_ = shares_clock && !(in.At(32).U64() & kUsesCycleCounter);
  in.Skip(std::max<size_t>(in.At(8).U32(), kHeaderSize));

  std::vector<JitFunction>& functions = dump->functions_;
  absl::flat_hash_map<uint64_t, size_t> by_number;
  while (!in.done()) {
    const uint32_t type = in.U32();
    ByteReader record = in.Slice(uint64_t{in.U32()} - 8);
    const uint64_t time = record.U64();
    record.Skip(type == kMove ? 24 : 16);  // The task, and addresses that are of no use.
    JitFunction function = {.start = record.U64(), .size = record.U64(), .loaded_at = time};
    const uint64_t number = record.U64();
    if (type == kLoad) {
      function.name = record.CString().substr(0, kLongestName);
      if (record.ok()) by_number[number] = functions.size();
    } else if (const auto moved = by_number.find(number);
               type == kMove && moved != by_number.end()) {
      function.name = functions[moved->second].name;
    } else {
      continue;
    }
    if (!record.ok()) continue;
    if (functions.size() == kMaxFunctions)
      return absl::ResourceExhaustedError(absl::StrCat("more than ", kMaxFunctions, " functions"));
    functions.push_back(std::move(function));
  }
  std::ranges::stable_sort(functions, {}, &JitFunction::start);
  uint64_t reach = 0;
  for (const JitFunction& function : functions)
    dump->reaches_.push_back(reach = std::max(reach, function.start + function.size));
  return dump;
}

const JitFunction* JitDump::Find(uint64_t address, uint64_t time) const {
  constexpr size_t kMostToTry = 4096;
  const size_t end =
      std::ranges::upper_bound(functions_, address, {}, &JitFunction::start) - functions_.begin();
  const JitFunction* found = nullptr;
  for (size_t index = end; index > 0 && reaches_[index - 1] > address; --index) {
    if (end - index == kMostToTry) return nullptr;
    const JitFunction& function = functions_[index - 1];
    if (address - function.start >= function.size || (has_times_ && function.loaded_at > time))
      continue;
    if (found != nullptr && !has_times_ && found->name != function.name) return nullptr;
    if (found == nullptr || function.loaded_at > found->loaded_at) found = &function;
  }
  return found;
}

}  // namespace truestack
