// How compilers and the C library use IBM Z's instructions. A prologue saves a range of registers
// that ends with LR and SP in its caller's frame, and the epilogue loads them all back.
#include "unwind/arch/idioms.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

constexpr uint64_t kFloatingPointRegisters = Bit(32) - Bit(16);

class S390xIdioms final : public Idioms {
 public:
  explicit S390xIdioms(const Code& code) : Idioms(code, {.sp_keepers = kFloatingPointRegisters}) {}

  bool IsAfterEpilogue(const AbstractState& state) const override {
    return Idioms::IsAfterEpilogue(state) ||
           LoadsCallersSp(state[arch_.lr], state[arch_.sp], state[arch_.fp]);
  }

  bool LoadsCallersSp(Value return_address, Value sp, Value /*fp*/) const override {
    return sp.loaded && (sp.base == arch_.sp || sp.base == arch_.fp) &&
           return_address == Value{sp.base, true, sp.offset - arch_.word_size};
  }

  // The child's own part has a table, which says that it has no caller.
  CloneRole RoleInClone(uint64_t address) const override {
    constexpr auto kTestOfResult = "\xb9\x02\x00\x22\xa7\x84"sv;  // ltgr %r2, %r2; je
    // svc clone, or else svc 0 with the number of clone or clone3 in r1.
    constexpr std::string_view kCalls[] = {"\x0a\x78"sv, "\xa7\x19\x00\x78\x0a\x00"sv,
                                           "\xa7\x19\x01\xb3\x0a\x00"sv};
    for (const uint64_t after : {address, address - 4}) {
      if (!AsText(code_.BytesAt(after)).starts_with(kTestOfResult)) continue;
      for (const std::string_view call : kCalls) {
        if (AsText(code_.BytesAt(after - call.size())).starts_with(call)) return CloneRole::kShared;
      }
    }
    return CloneRole::kNone;
  }
};

}  // namespace

std::unique_ptr<Idioms> MakeS390xIdioms(const Code& code) {
  return std::make_unique<S390xIdioms>(code);
}

}  // namespace truestack
