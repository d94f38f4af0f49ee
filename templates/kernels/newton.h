// Reciprocals and roots in fixed point. "Q3" has 3 integer bits and 28 fractional ones.
// TFLM's results depend on the number of steps and on every rounding, so none may be improved.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "fixed_point.h"

namespace tmbench {

constexpr int32_t q31(double real) {
  return static_cast<int32_t>(real * 2147483648.0 + (real < 0 ? -0.5 : 0.5));
}

constexpr double kRootOfHalf = 0.70710678118654752;

// Returns how far a value can be shifted left without losing a bit.
TMBENCH_INLINE int headroom(int32_t value) {
  return __builtin_clz(static_cast<uint32_t>(value ^ (value >> 31)) << 1 | 1);
}

// Returns 1 / (1 + x). Both are in Q0.
inline int32_t one_over_one_plus(int32_t x) {
  const int32_t half = (x >> 1) + (1 << 30);
  // This estimates 1 / half, in Q2.
  int32_t estimate = q31(12.0 / 17) + multiply_q31(half, q31(-8.0 / 17));
  for (int step = 0; step < 3; ++step) {
    estimate += 4 * multiply_q31(estimate, (1 << 29) - multiply_q31(half, estimate));
  }
  return estimate >= 1 << 30 ? INT32_MAX : 2 * estimate;
}

// The number multiplier * 2^(shift - 31), as `rescale` takes it.
struct Factor {
  int32_t multiplier;
  int shift;
};

TMBENCH_INLINE Factor reciprocal(uint32_t value) {
  const int zeros = __builtin_clz(value | 1);
  return {one_over_one_plus(static_cast<int32_t>((value << zeros) & INT32_MAX)), zeros - 31};
}

inline Factor inverse_root(int32_t value) {
  if (value <= 1) return {INT32_MAX, 0};
  // A power of 4 brings the value between 2^27 and 2^29.
  const int quadruplings = (headroom(value) >> 1) - 1;
  const int32_t scaled = quadruplings < 0 ? value >> 2 : value << 2 * quadruplings;
  const int32_t half = (scaled + 2) >> 2;
  int32_t root = 1 << 28;  // in Q3, as `half` is
  for (int step = 0; step < 5; ++step) {
    // The root rises towards at most 2, so only its cube can saturate.
    const int32_t coarse = multiply_q31(multiply_q31(root, root), root);
    const int32_t cube = coarse < 1 << 25 ? coarse << 6 : INT32_MAX;
    root = 8 * (multiply_q31(root, 3 << 27) - multiply_q31(half, cube));
  }
  root = multiply_q31(root, q31(kRootOfHalf));
  const int shift = quadruplings - 11;
  return shift > 0 ? Factor{wrapping_shift_left(root, shift), 0} : Factor{root, shift};
}

}  // namespace tmbench
