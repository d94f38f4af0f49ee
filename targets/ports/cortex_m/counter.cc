// The counter is the first of these that works:
//  1. the core's cycle counter;
//  2. a board's timer under QEMU's -icount, where time is a count of instructions;
//  3. SysTick.
// None is 64 bits wide. So a stamp also holds a slower count, which shows how often the fast one
// has wrapped.
#include "cortex_m.h"

#ifndef TMBENCH_CYCLE_COUNTER
#define TMBENCH_CYCLE_COUNTER 0xE0001004  // DWT_CYCCNT
#endif

namespace tmbench::port {
namespace {

constexpr uintptr_t kSysTickControl = 0xE000E010, kSysTickReload = 0xE000E014;
constexpr uintptr_t kSysTickValue = 0xE000E018;
constexpr int kLapBits = 24;

enum class Source { kCycles, kTimer, kSysTick } source;
const volatile uint32_t* fine;
const volatile uint32_t* coarse;
volatile uint32_t laps;  // a lap is 2^24 ticks

bool cycle_counter_runs() {
#if __ARM_ARCH_ISA_THUMB == 2
  constexpr uintptr_t kDemcr = 0xE000EDFC, kDwtControl = 0xE0001000, kDwtLock = 0xE0001FB0;
  register_at(kDemcr) = register_at(kDemcr) | 1 << 24;
  register_at(kDwtLock) = 0xC5ACCE55;
  register_at(kDwtControl) = register_at(kDwtControl) | 1;
  const uint32_t before = register_at(TMBENCH_CYCLE_COUNTER);
  spin(100);
  return register_at(TMBENCH_CYCLE_COUNTER) != before;
#else
  return false;
#endif
}

void start_systick() {
  coarse = &laps;
  register_at(kSysTickReload) = (1 << kLapBits) - 1;
  register_at(kSysTickValue) = 0;
  register_at(kSysTickControl) = 7;  // on, interrupting, at the core's clock
  // A core loads the reload value at once. A QEMU that follows the host's clock reads 0 until
  // another of its threads has run, which can take milliseconds.
  for (uint32_t tries = 1 << 22; tries && !register_at(kSysTickValue); --tries) spin(1);
  spin(100);
}

uint64_t widen(uint64_t earlier, uint64_t later, uint32_t fine_per_coarse) {
  const uint32_t coarse_ticks = static_cast<uint32_t>((later >> 32) - (earlier >> 32));
  const uint64_t roughly = uint64_t{coarse_ticks} * fine_per_coarse;
  return roughly + static_cast<int32_t>(static_cast<uint32_t>(later - earlier - roughly));
}

}  // namespace

void on_systick() {
  // A simulator's cycle counter need not keep pace with SysTick, so follow its own top bits.
  const uint32_t passed = source == Source::kCycles ? ((*fine >> kLapBits) - laps) & 0xFF : 1;
  laps = laps + passed;
}

Unit start_counter() {
  if (cycle_counter_runs()) {
    source = Source::kCycles;
    fine = &register_at(TMBENCH_CYCLE_COUNTER);
    laps = *fine >> kLapBits;
    start_systick();
    return Unit::kCycles;
  }
#ifdef TMBENCH_FINE_TIMER
  source = Source::kTimer;
  fine = &register_at(TMBENCH_FINE_TIMER);
  coarse = &register_at(TMBENCH_COARSE_TIMER);
  return Unit::kInstructions;
#else
  source = Source::kSysTick;
  fine = &register_at(kSysTickValue);
  start_systick();
  return Unit::kTicks;
#endif
}

uint64_t stamp() {
  uint32_t high, low;
  do {
    high = *coarse;
    low = *fine;
  } while (source == Source::kSysTick && high != *coarse);
  return uint64_t{high} << 32 | low;
}

uint64_t ticks_between(uint64_t earlier, uint64_t later) {
#ifdef TMBENCH_FINE_TIMER
  if (source == Source::kTimer) {
    // Rounding gives the exact count if an instruction takes one timer tick, or more than two.
    constexpr uint32_t kRate = TMBENCH_FINE_PER_100_INSTRUCTIONS;
    return (widen(earlier, later, TMBENCH_FINE_PER_COARSE) * 100 + kRate / 2) / kRate;
  }
#endif
  if (source == Source::kCycles) return widen(earlier, later, 1 << kLapBits);
  // SysTick counts down, and a lap begins as it reaches zero.
  const auto upwards = [](uint64_t at) { return (at >> 32 << kLapBits) + (-at & 0xFFFFFF); };
  return upwards(later) - upwards(earlier);
}

void spin(uint32_t turns) {
  asm volatile(".syntax unified\n 1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
}

}  // namespace tmbench::port
