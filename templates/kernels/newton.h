// Reciprocals, roots and logarithms in fixed point. "Q3" has 3 integer bits and 28 fractional ones.
// TFLM's results depend on the number of steps and on every rounding, so none may be improved.
#pragma once

#include "fixed_point.h"

namespace tmbench {

constexpr int32_t q31(double real) {
  return static_cast<int32_t>(real * 2147483648.0 + (real < 0 ? -0.5 : 0.5));
}

constexpr double kRootOfHalf = 0.70710678118654752;

// How far a value can be shifted left without losing a bit.
TMBENCH_INLINE int headroom(int32_t value) {
  return __builtin_clz(static_cast<uint32_t>(value ^ (value >> 31)) << 1 | 1);
}

TMBENCH_INLINE int32_t shift_left_saturated(int32_t value, int bits) {
  return bits > headroom(value) ? (value >> 31) ^ INT32_MAX : wrapping_shift_left(value, bits);
}

// 1 / (1 + x), both in Q0.
inline int32_t one_over_one_plus(int32_t x) {
  const int32_t half = (x >> 1) + (1 << 30);
  int32_t estimate = q31(12.0 / 17) + multiply_q31(half, q31(-8.0 / 17));  // of 1 / half, in Q2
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
  return {one_over_one_plus((value << zeros) & INT32_MAX), zeros - 31};
}

inline Factor inverse_root(int32_t value) {
  if (value <= 1) return {INT32_MAX, 0};
  // A power of 4 brings the value between 2^27 and 2^29.
  const int quadruplings = (headroom(value) >> 1) - 1;
  const int32_t scaled = quadruplings < 0 ? value >> 2 : value << 2 * quadruplings;
  const int32_t half = (scaled + 2) >> 2;
  int32_t root = 1 << 28;  // in Q3, as `half` is
  for (int step = 0; step < 5; ++step) {
    const int32_t cube = shift_left_saturated(multiply_q31(multiply_q31(root, root), root), 6);
    root = shift_left_saturated(multiply_q31(root, 3 << 27) - multiply_q31(half, cube), 3);
  }
  root = multiply_q31(root, q31(kRootOfHalf));
  const int shift = quadruplings - 11;
  return shift > 0 ? Factor{wrapping_shift_left(root, shift), 0} : Factor{root, shift};
}

// The natural logarithm of a Q12 value of at least 1, in Q5.
//
// The value is split into a power of the root of 2 and a mantissa near 2^(-1/4), whose logarithm
// a ratio of two polynomials gives.
inline int32_t logarithm(int32_t value) {
  constexpr double kFourthRoot = 1.18920711500272107;  // of 2
  constexpr int32_t kCentre = q31(1 / kFourthRoot), kHalfStep = q31(kRootOfHalf);
  const int room = headroom(value), other_room = headroom(multiply_q31(value, kHalfStep));
  const int32_t turned = multiply_q31(wrapping_shift_left(value, room), kHalfStep);
  const bool between = other_room > room;  // the value lies in the lower half of its octave
  int32_t mantissa = shift_left_saturated(turned, 1);
  if (!between && wrapping_shift_left(value, room) < mantissa) mantissa = value << room;
  const int32_t quarters = 4 * (11 - room) + (between ? 1 : 3);

  const int32_t mean = (static_cast<uint32_t>(mantissa) + kCentre + 1) >> 1;
  const int32_t gap = 2 * (mantissa - kCentre), square = multiply_q31(gap, gap);
  const int32_t above = multiply_q31(gap, mantissa) +
                        multiply_q31(multiply_q31(gap, square), q31(11.0 / 240 * kFourthRoot));
  const int32_t inner =
      q31(2 / kFourthRoot - kFourthRoot) + gap + multiply_q31(square, q31(kFourthRoot / 20));
  const int32_t below = multiply_q31(mean, inner) + multiply_q31(gap, q31(kFourthRoot / 4));
  return 2 * (multiply_q31(quarters * (1 << 23), q31(0.69314718055994531)) +
              multiply_q31(shift_right_rounded(above, 6), one_over_one_plus(below)));
}

}  // namespace tmbench
