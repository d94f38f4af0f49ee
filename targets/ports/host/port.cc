// The port for a Linux process.
#include "../harness/port.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <ucontext.h>

namespace tmbench::port {
namespace {

constexpr uintptr_t kMeasuredStack = 1 << 20;

uintptr_t stack_top;
uintptr_t stack_size;

uintptr_t program_counter([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
  return context.uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
  return context.uc_mcontext.pc;
#else
  return 0;
#endif
}

void on_signal(int signal, siginfo_t* info, void* context) {
  const uintptr_t code = program_counter(*static_cast<ucontext_t*>(context));
  const uintptr_t data = reinterpret_cast<uintptr_t>(info->si_addr);
  if (signal == SIGILL || signal == SIGTRAP) report_fault("illegal instruction", code);
  if (signal == SIGFPE) report_fault("division by zero or overflow", code);
  if (signal == SIGABRT) report_fault("abort() was called", 0);
  if (stack_top - data < 2 * stack_size) report_fault("stack overflow", code);
  report_fault("invalid memory access", code, &data);
}

void catch_crashes() {
  static char handler_stack[1 << 16];
  stack_t stack = {};
  stack.ss_sp = handler_stack;
  stack.ss_size = sizeof handler_stack;
  sigaltstack(&stack, nullptr);

  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
  const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGABRT};
  for (const int signal : signals) sigaction(signal, &action, nullptr);
}

// Without a limit, runaway recursion would take all the machine's memory.
void limit_stack() {
  constexpr rlim_t kLargest = 64 << 20;
  rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  if (limit.rlim_cur > kLargest) limit.rlim_cur = kLargest;
  setrlimit(RLIMIT_STACK, &limit);
  stack_top = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  stack_size = limit.rlim_cur;
}

}  // namespace

Unit start() {
  limit_stack();
  catch_crashes();
  return Unit::kNanoseconds;
}

uint64_t stamp() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1000000000 + now.tv_nsec;
}

uint64_t ticks_between(uint64_t earlier, uint64_t later) { return later - earlier; }

void spin(uint32_t turns) {
  while (--turns) asm volatile("");
}

void write(const char* text, size_t size) {
  fwrite(text, 1, size, stdout);
  fflush(stdout);
}

uintptr_t stack_limit() { return stack_size > 2 * kMeasuredStack ? stack_top - kMeasuredStack : 0; }

void exit(int status) { _Exit(status); }

}  // namespace tmbench::port
