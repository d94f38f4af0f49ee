// From reset to main(), and the few hooks that C and C++ libraries expect of a system.
#include <string.h>

#include "bare_metal.h"

struct Copy {
  const void* from;
  void* to;
  size_t size;
};

extern "C" {
extern const Copy tmbench_copies_start[], tmbench_copies_end[];
extern char tmbench_bss_start[], tmbench_bss_end[];
extern void (*const __init_array_start[])(), (*const __init_array_end[])();
int tmbench_main() asm("main");  // C++ forbids calling it by its own name

uint64_t tmbench_fault_stack[64];

void tmbench_start() {
  using tmbench::port::address_of;
  // The first two copies are the variables, which share the stack's RAM. The others are constants,
  // which may go to RAM that set_up_memory() has to start first.
  const Copy* copy = tmbench_copies_start;
  for (int i = 0; i < 2 && copy != tmbench_copies_end; ++i, ++copy) {
    memcpy(copy->to, copy->from, copy->size);
  }
  memset(tmbench_bss_start, 0, address_of(tmbench_bss_end) - address_of(tmbench_bss_start));
  tmbench::port::set_up_memory();
  for (; copy != tmbench_copies_end; ++copy) memcpy(copy->to, copy->from, copy->size);
  for (auto* call = __init_array_start; call != __init_array_end; ++call) (*call)();
  tmbench::port::exit(tmbench_main());
}

__attribute__((weak)) void* __dso_handle;

// The firmware never returns from main(), so destructors need not be remembered.
__attribute__((weak)) int __cxa_atexit(void (*)(void*), void*, void*) { return 0; }

__attribute__((weak)) void abort() {
  // The return address may lie past the caller's end, but the byte before it never does.
  const uintptr_t caller = tmbench::port::address_of(__builtin_return_address(0));
  tmbench::report_fault("abort() was called", (caller & ~uintptr_t{1}) - 1);
}

__attribute__((weak)) void __cxa_pure_virtual() { abort(); }
}

__attribute__((weak)) void tmbench::port::set_up_memory() {}

uintptr_t tmbench::port::stack_limit() { return address_of(tmbench_stack_limit); }
