// Reset, the stack's guard, and faults.
#include <string.h>

#include "cortex_m.h"

// Code for an older core may run on an Armv8-M board, whose guard is a register and not the MPU.
#if __ARM_ARCH >= 8 && __ARM_ARCH_ISA_THUMB == 2 && !defined(TMBENCH_HAS_MSPLIM)
#define TMBENCH_HAS_MSPLIM 1
#endif
#define TMBENCH_MSR_MSPLIM_R1 ".inst.w 0xF381880A\n"

extern "C" void tmbench_reset();
extern "C" void tmbench_fault_entry();

namespace tmbench::port {
namespace {

[[maybe_unused]] constexpr uintptr_t kVtor = 0xE000ED08, kCcr = 0xE000ED14, kCpacr = 0xE000ED88;
constexpr uintptr_t kCfsr = 0xE000ED28, kMmfar = 0xE000ED34, kBfar = 0xE000ED38;

struct Vectors {
  const void* stack;
  void (*handlers[15])();
};

constexpr auto kFault = tmbench_fault_entry;
__attribute__((section(".vectors"), used))
const Vectors kVectors = {tmbench_stack_top,
                          {tmbench_reset, kFault, kFault, kFault, kFault, kFault, kFault, kFault,
                           kFault, kFault, kFault, kFault, kFault, kFault, on_systick}};

void guard_stack() {
#if TMBENCH_HAS_MSPLIM
  asm volatile("mov r1, %0\n" TMBENCH_MSR_MSPLIM_R1 : : "r"(tmbench_stack_limit) : "r1");
#elif __ARM_ARCH < 8
  constexpr uintptr_t kMpuType = 0xE000ED90, kMpuControl = 0xE000ED94;
  constexpr uintptr_t kMpuBase = 0xE000ED9C, kMpuAttributes = 0xE000EDA0;
  const uint32_t size = address_of(tmbench_stack_limit) - address_of(tmbench_stack_guard);
  if (!size || !(register_at(kMpuType) & 0xFF00)) return;
  register_at(kMpuBase) = address_of(tmbench_stack_guard) | 1 << 4;            // region 0
  register_at(kMpuAttributes) = 1 << 28 | (__builtin_ctz(size) - 1) << 1 | 1;  // no access
  register_at(kMpuControl) = 5;  // on, with the default map everywhere else
#endif
}

// A stack overflow leaves no exception frame. So this finds the deepest return address on the
// stack, and decodes the call before it to learn which function was entered.
uintptr_t deepest_function() {
  for (const uint32_t* word = tmbench_stack_limit; word != tmbench_stack_top; ++word) {
    const uintptr_t next = *word - 1;
    if (next & 1 || next < address_of(tmbench_text_start) + 4) continue;
    if (next > address_of(tmbench_text_end)) continue;
    const uint32_t first = reinterpret_cast<const uint16_t*>(next)[-2];
    const uint32_t second = reinterpret_cast<const uint16_t*>(next)[-1];
    if ((second & 0xFF87) == 0x4780) return next - 2;  // BLX: only the caller is known
    if ((first & 0xF800) != 0xF000 || (second & 0xF800) != 0xF800) continue;  // not a near BL
    return next + (static_cast<int32_t>(first << 21 | (second & 0x7FF) << 10) >> 9);
  }
  return 0;
}

}  // namespace

Unit start() {
  set_up_board();
  speed_up_core();  // after the board has said what may be cached
  return start_counter();
}

extern "C" void tmbench_reset() {
  register_at(kVtor) = address_of(&kVectors);
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
  register_at(kCpacr) = register_at(kCpacr) | 0xF << 20;
#endif
#if __ARM_ARCH_ISA_THUMB == 1
  // These cores trap unaligned access. A larger one that stands in for them must do so too.
  register_at(kCcr) = register_at(kCcr) | 1 << 3;
#endif
  guard_stack();
  asm volatile("dsb\n isb" ::: "memory");
  tmbench_start();
}

#ifdef __PICOLIBC__
// picolibc finds errno through this. The ABI puts 8 bytes before a thread's data, and allows this
// function to change only r0.
extern "C" __attribute__((naked)) void __aeabi_read_tp() {
  asm("ldr r0, =tmbench_thread_data - 8\n bx lr\n .ltorg");
}
#endif

extern "C" __attribute__((naked)) void tmbench_fault_entry() {
  asm("mov r0, sp\n"
#if TMBENCH_HAS_MSPLIM
      "movs r1, #0\n" TMBENCH_MSR_MSPLIM_R1
#endif
      "ldr r1, =" TMBENCH_FAULT_STACK_TOP
      "\n"
      "mov sp, r1\n"
      "bl tmbench_fault\n"
      ".ltorg");
}

extern "C" __attribute__((used)) void tmbench_fault(const uint32_t* frame) {
  while (exiting) asm volatile("wfi");
  if (address_of(frame) <= stack_limit()) report_fault("stack overflow", deepest_function());

  const uintptr_t code = frame[6];
  const uint32_t status = register_at(kCfsr);  // reads as zero on a core that has none
  const uintptr_t data = register_at(status & 1 << 7 ? kMmfar : kBfar);
  const bool data_known = status & (1 << 7 | 1 << 15);
  const bool in_guard = data >= address_of(tmbench_stack_guard) && data < stack_limit();
  if (status & 1 << 20 || (data_known && in_guard)) report_fault("stack overflow", code);
  if (status & 1 << 16) report_fault("illegal instruction", code);
  if (status & 1 << 19) report_fault("illegal instruction: the FPU is absent or off", code);
  if (status & 1 << 24) report_fault("unaligned access", code);
  if (status & 1 << 25) report_fault("division by zero", code);
  if (status & (1 << 0 | 1 << 8 | 1 << 17)) report_fault("jump to an invalid address", frame[5]);
  if (status & 0xFFFF) report_fault("invalid memory access", code, data_known ? &data : nullptr);
  report_fault("hard fault", code);
}

}  // namespace tmbench::port
