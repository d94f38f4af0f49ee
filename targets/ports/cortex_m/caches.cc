// Turns on the caches and the branch prediction of the larger cores, which are off at reset. The
// core is identified at run time, since code built for a smaller one may run on it.
#include "cortex_m.h"

#ifndef TMBENCH_CACHES
#define TMBENCH_CACHES 1
#endif

namespace tmbench::port {
namespace {

constexpr uintptr_t kCpuId = 0xE000ED00, kCcr = 0xE000ED14, kCacheLevels = 0xE000ED78;
constexpr uintptr_t kCacheSize = 0xE000ED80, kCacheSelect = 0xE000ED84;
constexpr uintptr_t kInvalidateCode = 0xE000EF50, kInvalidateDataLine = 0xE000EF60;
constexpr uintptr_t kPowerStates = 0xE001E300;
constexpr uint32_t kDataCache = 1 << 16, kCodeCache = 1 << 17;
constexpr uint32_t kBranchPrediction = 1 << 18, kLoopCache = 1 << 19;
constexpr uint32_t kM7 = 0xC27, kM55 = 0xD22, kM85 = 0xD23;

uint32_t part() { return register_at(kCpuId) >> 4 & 0xFFF; }

bool may_have_caches() { return part() == kM7 || part() == kM55 || part() == kM85; }

void settle() { asm volatile("dsb\n isb" ::: "memory"); }

void turn_on(uint32_t bits) {
  settle();
  register_at(kCcr) = register_at(kCcr) | bits;
  settle();
}

void invalidate_data_cache() {
  register_at(kCacheSelect) = 0;
  settle();
  const uint32_t geometry = register_at(kCacheSize);
  const uint32_t sets = (geometry >> 13 & 0x7FFF) + 1, ways = (geometry >> 3 & 0x3FF) + 1;
  for (uint32_t way = 0; way < ways; ++way) {
    for (uint32_t set = 0; set < sets; ++set)
      register_at(kInvalidateDataLine) = way << 30 | set << 5;
  }
}

}  // namespace

void speed_up_core() {
  if (!may_have_caches()) return;
  turn_on(kBranchPrediction);
  if (part() != kM7) {
    turn_on(kLoopCache);
    // The vector unit stays powered while it idles, so that it need not wake up for each use.
    register_at(kPowerStates) = (register_at(kPowerStates) & ~(3u << 4)) | 1 << 4;
  }
  if (!TMBENCH_CACHES) return;
  // A cache that the board has started may hold data by now, and must not be invalidated.
  const uint32_t present = register_at(kCacheLevels), started = register_at(kCcr);
  if (present & 1 && !(started & kCodeCache)) {
    register_at(kInvalidateCode) = 0;
    turn_on(kCodeCache);
  }
  if (present & 2 && !(started & kDataCache)) {
    invalidate_data_cache();
    turn_on(kDataCache);
  }
}

const char* caches() {
  if (!may_have_caches()) return nullptr;
  static const char* const kStates[] = {"off", "data", "code", "code and data"};
  return kStates[register_at(kCcr) >> 16 & 3];
}

}  // namespace tmbench::port
