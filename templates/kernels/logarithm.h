// The natural logarithm in fixed point.
//
// The value is divided by sqrt(2) until what remains, m, lies within a quarter of an octave of the
// centre c = 2^(-1/4). With m = c (1 + t), Pade's approximant is then good to 31 bits:
//
//   ln(1 + t) = (60 t + 60 t^2 + 11 t^3) / (60 + 90 t + 36 t^2 + 3 t^3)
//
// Both polynomials are scaled by 2 c^2 / 60, which puts the lower one between 1 and 2, and written
// in d = 2 (m - c), which needs no division. The same products must be rounded as in TFLM, for the
// results to be equal.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "newton.h"

namespace tmbench {

// Returns ln(m / c) in Q6, for m in Q0.
inline int32_t logarithm_near_centre(int32_t m) {
  constexpr double c = 0.84089641525371454;
  const auto times = [](int32_t a, int32_t b) { return multiply_q31(a, b); };
  const int32_t offset = m - q31(c);
  const int32_t d = 2 * offset, d2 = times(d, d), d3 = times(d, d2);
  const int32_t midpoint = m - (offset >> 1);
  // 2 c^2 (t + t^2) is d m.
  const int32_t upper = times(d3, q31(11 / (240 * c))) + times(d, m);
  // The lower cubic, less 1, is divided by the midpoint c (1 + t / 2), and leaves a rest in d.
  const int32_t quotient = times(d2, q31(1 / (20 * c))) + d + q31(2 * c - 1 / c);
  const int32_t lower = times(d, q31(1 / (4 * c))) + times(quotient, midpoint);
  return times(shift_right_rounded(upper, 6), one_over_one_plus(lower));
}

// Takes a Q12 value of at least 1, and returns its logarithm in Q5.
inline int32_t logarithm(int32_t value) {
  constexpr int32_t kHalfOctaveDown = q31(kRootOfHalf), kLogOfTwo = q31(0.69314718055994531);
  const int room = headroom(value);
  int32_t m = value << room, half_octaves = 2 * (12 - room);
  if (multiply_q31(value, kHalfOctaveDown) < (1 << 30) >> room) {
    m = 2 * multiply_q31(m, kHalfOctaveDown);
    --half_octaves;
  }
  const int32_t centre_in_octaves = (2 * half_octaves - 1) * (1 << 23);  // Q6
  return 2 * (multiply_q31(centre_in_octaves, kLogOfTwo) + logarithm_near_centre(m));
}

}  // namespace tmbench
