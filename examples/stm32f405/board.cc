// Replaces the port's empty set_up_board(). A real board would set its clocks here too.
#include "cortex_m.h"

namespace tmbench::port {
namespace {

constexpr uintptr_t kTimerClocks = 0x40023840;  // RCC_APB1ENR
constexpr uintptr_t kTim2 = 0x40000000, kTim5 = 0x40000C00;

void start_timer(uintptr_t timer, uint32_t divisor) {
  register_at(timer + 0x28) = divisor - 1;
  register_at(timer + 0x2C) = UINT32_MAX;  // counts through all 32 bits
  register_at(timer + 0x14) = 1;           // takes the divisor now
  register_at(timer) = 1;
}

}  // namespace

void set_up_board() {
  register_at(kTimerClocks) = register_at(kTimerClocks) | 1 << 0 | 1 << 3;
  start_timer(kTim2, 1);
  start_timer(kTim5, TMBENCH_FINE_PER_COARSE);
}

}  // namespace tmbench::port
