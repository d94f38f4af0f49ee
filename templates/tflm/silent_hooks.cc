// The hooks of an application that prints nothing, so that printf stays out of the footprint.
#include <stdarg.h>
#include <stddef.h>

extern "C" {

void DebugLog(const char*, va_list) {}

int DebugVsnprintf(char*, size_t, const char*, va_list) { return 0; }

#ifndef __linux__
void abort() { __builtin_trap(); }

void __assert_func(const char*, int, const char*, const char*) { __builtin_trap(); }
#endif

}  // extern "C"
