// The port for a 32-bit RISC-V core in machine mode, with semihosting for its console.
// A board's own source file may replace write() and exit().
#include "bare_metal.h"

#ifdef TMBENCH_COUNT_INSTRUCTIONS
#define TMBENCH_COUNTER "minstret"
constexpr auto kUnit = tmbench::Unit::kInstructions;
#else
#define TMBENCH_COUNTER "mcycle"
constexpr auto kUnit = tmbench::Unit::kCycles;
#endif

// The FPU is off at reset: mstatus.FS turns it on.
#ifdef __riscv_flen
#define TMBENCH_START_FPU "li t0, 1 << 13\n csrs mstatus, t0\n csrwi fcsr, 0"
#else
#define TMBENCH_START_FPU ""
#endif

asm(R"(
  .pushsection .vectors, "ax"
  .global tmbench_reset
tmbench_reset:
  lla sp, tmbench_stack_top
  lla tp, tmbench_thread_data
  lla t0, 1f
  csrw mtvec, t0
  )" TMBENCH_START_FPU R"(
  tail tmbench_start
  .balign 4
1:
  csrr a0, mcause
  csrr a1, mepc
  csrr a2, mtval
  mv a3, sp
  lla sp, )" TMBENCH_FAULT_STACK_TOP R"(
  tail tmbench_fault

  # A debugger knows the call by these three uncompressed instructions, on one page.
  .balign 16
  .option push
  .option norvc
tmbench_semihost:
  slli zero, zero, 0x1f
  ebreak
  srai zero, zero, 7
  ret
  .option pop
  .popsection
)");
extern "C" void tmbench_semihost(uint32_t operation, const void* argument);

namespace tmbench::port {

Unit start() {
  // The stack's guard is a PMP entry, which applies to machine mode only if it is locked.
  constexpr uint32_t kLockedWithoutAccess = 0x98;
  if (const uint32_t size = stack_limit() - address_of(tmbench_stack_guard)) {
    const uint32_t range = (address_of(tmbench_stack_guard) | (size / 2 - 1)) >> 2;
    asm volatile("csrw pmpaddr0, %0\n csrw pmpcfg0, %1" : : "r"(range), "r"(kLockedWithoutAccess));
  }
  return kUnit;
}

uint64_t stamp() {
  uint32_t before, low, after;
  asm volatile("csrr %0, " TMBENCH_COUNTER "h\n csrr %1, " TMBENCH_COUNTER
               "\n csrr %2, " TMBENCH_COUNTER "h"
               : "=r"(before), "=r"(low), "=r"(after));
  return join_halves(before, low, after);
}

uint64_t ticks_between(uint64_t earlier, uint64_t later) { return later - earlier; }

void spin(uint32_t turns) { asm volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r"(turns)); }

__attribute__((weak)) void write(const char* text, size_t) { tmbench_semihost(0x04, text); }

__attribute__((weak)) void exit(int status) {
  const uint32_t application_exit[] = {0x20026, static_cast<uint32_t>(status)};
  tmbench_semihost(0x20, application_exit);
  for (;;) asm volatile("wfi");
}

extern "C" __attribute__((used)) void tmbench_fault(uint32_t cause, uintptr_t code, uintptr_t data,
                                                    uintptr_t stack) {
  if (stack < stack_limit()) report_fault("stack overflow", code);
  if (cause <= 1) report_fault("jump to an invalid address", 0, &data);
  if (cause <= 3) report_fault("illegal instruction", code);
  if (cause == 4 || cause == 6) report_fault("unaligned access", code, &data);
  if (cause <= 7) report_fault("invalid memory access", code, &data);
  report_fault("unexpected trap", code);
}

}  // namespace tmbench::port
