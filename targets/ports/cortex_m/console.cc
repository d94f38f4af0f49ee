// Output and exit: through semihosting, or the CMSDK UART at TMBENCH_CMSDK_UART.
#include "cortex_m.h"

namespace tmbench::port {
namespace {

void semihost(uint32_t operation, const void* argument) {
  asm volatile("mov r0, %0\n mov r1, %1\n bkpt 0xAB"
               :
               : "r"(operation), "r"(argument)
               : "r0", "r1", "memory");
}

}  // namespace

bool exiting;

#ifdef TMBENCH_CMSDK_UART

constexpr uintptr_t kData = TMBENCH_CMSDK_UART, kState = kData + 4, kControl = kData + 8;
constexpr uintptr_t kDivider = kData + 16;

__attribute__((weak)) void set_up_board() {
  register_at(kDivider) = 16;
  register_at(kControl) = 1;
}

__attribute__((weak)) void write(const char* text, size_t) {
  for (; *text; ++text) {
    while (register_at(kState) & 1) {
    }
    register_at(kData) = static_cast<uint8_t>(*text);
  }
}

#else

__attribute__((weak)) void set_up_board() {}

__attribute__((weak)) void write(const char* text, size_t) { semihost(0x04, text); }

#endif

__attribute__((weak)) void exit(int status) {
  exiting = true;
#ifdef TMBENCH_CMSDK_UART
  write("\4", 1);  // end of transmission, which stops Arm's FVP
#endif
  const uint32_t application_exit[] = {0x20026, static_cast<uint32_t>(status)};
  semihost(0x20, application_exit);
  for (;;) asm volatile("wfi");
}

}  // namespace tmbench::port
