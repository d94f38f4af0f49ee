// The logistic function and tanh. In fixed point they take steps of 1/12288 and give Q15, from
// the table of `sigmoid_table` in tmbench/compiler/fixed_point.py.
#pragma once

#include "fixed_point.h"

namespace tmbench {

// Interpolates between entries that are 2^kBits apart, and drops kDropped bits, rounding.
template <int kBits, int kDropped>
TMBENCH_INLINE int32_t upper_half(int32_t x, const uint16_t* table) {
  const uint32_t magnitude = x < 0 ? -static_cast<uint32_t>(x) : x;
  if (magnitude >= 255 << kBits) return 65535 >> (kDropped - kBits);
  const uint16_t* entry = table + (magnitude >> kBits);
  const uint32_t rise = (magnitude & ((1 << kBits) - 1)) * (entry[1] - entry[0]);
  return ((entry[0] << kBits) + rise + (1 << (kDropped - 1))) >> kDropped;
}

TMBENCH_INLINE int32_t logistic_q15(int32_t x, const uint16_t* table) {
  const int32_t upper = upper_half<9, 10>(x, table);
  return x < 0 ? 32768 - upper : upper;
}

// tanh(x) = 2 * logistic(2 * x) - 1
TMBENCH_INLINE int32_t tanh_q15(int32_t x, const uint16_t* table) {
  const int32_t upper = upper_half<8, 8>(x, table) - 32768;
  return x < 0 ? -upper : upper;
}

TMBENCH_INLINE float logistic(float x) {
  return x < -9 ? __builtin_expf(x) : 1 / (1 + __builtin_expf(-x));
}

}  // namespace tmbench
