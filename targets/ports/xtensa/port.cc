// The port for an Xtensa core without register windows, with the simulator's calls for a console.
// A board's own source file may replace write() and exit().
#include "bare_metal.h"

extern "C" {
volatile uint32_t tmbench_wraps;  // of ICOUNT
}

// ICOUNT counts instructions below interrupt level 2, and raises the debug exception as it wraps.
asm(R"(
  .pushsection .vectors, "ax"
  .begin no-transform
  .global tmbench_reset
tmbench_reset:
  j .Lreset
  .org 0x10
  j .Lwrapped
  .irp vector, 0x20, 0x30, 0x50, 0x70
    .org \vector
    j .Lfault
  .endr
  .end no-transform
  .org 0x80
  .literal_position

.Lreset:
  movi a0, tmbench_reset
  wsr a0, vecbase
  movi a1, tmbench_stack_top
  movi a0, 0
  wsr a0, icount
  wsr a0, ps
  movi a0, 2
  wsr a0, icountlevel
  isync
  call0 tmbench_start

.Lwrapped:
  wsr a2, excsave2
  wsr a3, excsave1
  movi a2, tmbench_wraps
  l32i a3, a2, 0
  addi a3, a3, 1
  s32i a3, a2, 0
  movi a2, 0
  wsr a2, icount
  rsr a3, excsave1
  rsr a2, excsave2
  rfi 2

.Lfault:
  rsr a2, exccause
  rsr a3, epc1
  rsr a4, excvaddr
  mov a5, a1
  movi a1, )" TMBENCH_FAULT_STACK_TOP R"(
  call0 tmbench_fault
  .popsection
)");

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
