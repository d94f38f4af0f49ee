// The port for an Xtensa core without register windows, with the simulator's calls for a console.
// A board's own source file may replace write() and exit().
#include "bare_metal.h"

extern "C" {
volatile uint32_t tmbench_wraps;  // how often ICOUNT has wrapped
}

namespace tmbench::port {
namespace {

void simulator_call(uint32_t number, uint32_t first, const void* second, uint32_t third) {
  register uint32_t a2 asm("a2") = number;
  register uint32_t a3 asm("a3") = first;
  register const void* a4 asm("a4") = second;
  register uint32_t a5 asm("a5") = third;
  asm volatile("simcall" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
}

}  // namespace

Unit start() { return Unit::kInstructions; }

uint64_t stamp() {
  const uint32_t before = tmbench_wraps;
  uint32_t low;
  asm volatile("rsr %0, icount" : "=r"(low) : : "memory");
  return join_halves(before, low, tmbench_wraps);
}

// The exception comes one count early, so a lap is one short of 2^32.
uint64_t ticks_between(uint64_t earlier, uint64_t later) {
  return later - earlier - ((later >> 32) - (earlier >> 32));
}

void spin(uint32_t turns) { asm volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r"(turns)); }

__attribute__((weak)) void write(const char* text, size_t size) {
  simulator_call(4, 1, text, size);
}

__attribute__((weak)) void exit(int status) {
  for (;;) simulator_call(1, status, nullptr, 0);
}

extern "C" __attribute__((used)) void tmbench_fault(uint32_t cause, uintptr_t code, uintptr_t data,
                                                    uintptr_t stack) {
  if (stack < stack_limit()) report_fault("stack overflow", code);
  if (cause == 0) report_fault("illegal instruction", code);
  if (cause == 9) report_fault("unaligned access", code, &data);
  if (cause == 2 || cause == 14 || cause == 20)
    report_fault("jump to an invalid address", 0, &code);
  report_fault("invalid memory access", code, &data);
}

}  // namespace tmbench::port
