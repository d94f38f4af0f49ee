// TFLM's log and assertions. Defining them here keeps the library's own versions, which are written
// for one board, out of the link.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "../harness/runtime.h"
#include "log.h"

extern "C" {

int DebugVsnprintf(char* buffer, size_t size, const char* format, va_list arguments) {
  return vsnprintf(buffer, size, format, arguments);
}

void DebugLog(const char* format, va_list arguments) {
  char text[256];
  vsnprintf(text, sizeof text, format, arguments);
  // What a microcontroller's build says on a failed check, before it spins for ever.
  if (strcmp(text, "HALTED") == 0) {
    tmbench::print("A check inside TFLM failed.\n");
    tmbench::stop(tmbench::Outcome::kBadInput);
  }
  tmbench::tflm::log(strcmp(text, "\r\n") == 0 ? "\n" : text);
}

void abort() {
  tmbench::print("A check inside TFLM failed.\n");
  tmbench::stop(tmbench::Outcome::kBadInput);
}

#ifndef __linux__
void __assert_func(const char* file, int line, const char*, const char* condition) {
  tmbench::print(file);
  tmbench::print(":");
  tmbench::print_number(line);
  tmbench::print(": ");
  tmbench::print(condition);
  tmbench::print("\n");
  abort();
}

// TFLM needs no heap, but newlib takes a little to print a float.
[[gnu::weak]] void* _sbrk(ptrdiff_t size) {
  alignas(8) static char heap[8192];
  static size_t used;
  if (used + size > sizeof heap) return reinterpret_cast<void*>(-1);
  used += size;
  return heap + used - size;
}
#endif

}  // extern "C"
