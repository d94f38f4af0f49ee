// What the ports without an operating system share. The symbols are the linker script's.
#pragma once

#include "../harness/port.h"

extern "C" {
extern uint32_t tmbench_stack_guard[], tmbench_stack_limit[], tmbench_stack_top[];
extern const char tmbench_text_start[], tmbench_text_end[];

// Sets up memory, runs static constructors and calls main().
[[noreturn]] void tmbench_start();

// A fault handler cannot trust the stack that it finds.
extern uint64_t tmbench_fault_stack[64];
}
#define TMBENCH_FAULT_STACK_TOP "tmbench_fault_stack + 512"

namespace tmbench::port {

// Starts external RAM. It runs before weights are copied there, and before static constructors.
void set_up_memory();

inline uintptr_t address_of(const void* symbol) { return reinterpret_cast<uintptr_t>(symbol); }

inline volatile uint32_t& register_at(uintptr_t address) {
  return *reinterpret_cast<volatile uint32_t*>(address);
}

// Joins the halves of a 64-bit counter, without a branch. The high half was read both before and
// after the low half, since that may have wrapped in between.
inline uint64_t join_halves(uint32_t high_before, uint32_t low, uint32_t high_after) {
  const uint32_t not_yet_wrapped = static_cast<uint32_t>(static_cast<int32_t>(low) >> 31);
  return uint64_t{high_after - ((high_after - high_before) & not_yet_wrapped)} << 32 | low;
}

}  // namespace tmbench::port
