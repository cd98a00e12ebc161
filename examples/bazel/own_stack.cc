// Unwinds its own stack from a few registers and a copy of the stack's bytes, on x86_64.
#include <ucontext.h>

#include <cinttypes>
#include <cstdio>
#include <fstream>

#include "unwind/process_unwinder.h"

using truestack::ProcessUnwinder;

[[gnu::noinline]] bool PrintStack(ProcessUnwinder& unwinder, uint64_t stack_end) {
  ucontext_t context;
  getcontext(&context);
  const auto value = [&](int reg) -> uint64_t { return context.uc_mcontext.gregs[reg]; };
  const std::vector<uint8_t> bytes(reinterpret_cast<const uint8_t*>(value(REG_RSP)),
                                   reinterpret_cast<const uint8_t*>(stack_end));
  const auto stack = unwinder.Unwind(
      {{"pc", value(REG_RIP)}, {"sp", value(REG_RSP)}, {"fp", value(REG_RBP)}}, bytes);
  for (const ProcessUnwinder::Frame& frame : stack.value().frames)
    std::printf("%" PRIx64 " %s\n", frame.address.value_or(0),
                ProcessUnwinder::SymbolOf(frame).c_str());
  return stack->complete;
}

int main() {
  ProcessUnwinder unwinder = ProcessUnwinder::Create({.arch = "x86_64"}).value();
  std::ifstream maps("/proc/self/maps");
  uint64_t stack_end = 0;
  for (std::string line; std::getline(maps, line);) {
    const auto hex_at = [&](size_t at) { return std::stoull(line.substr(at), nullptr, 16); };
    const size_t mode = line.find(' ') + 1;
    const uint64_t end = hex_at(line.find('-') + 1);
    if (line.ends_with("[stack]")) stack_end = end;
    if (const size_t path = line.find('/'); line[mode + 2] == 'x' && path != std::string::npos)
      unwinder.Map({hex_at(0), end, hex_at(mode + 5), line.substr(path)}).IgnoreError();
  }
  return PrintStack(unwinder, stack_end) ? 0 : 1;
}
