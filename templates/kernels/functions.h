// Mathematical functions of one element.
#pragma once

#include "elementwise.h"
#include "exponential.h"
#include "newton.h"

namespace tmbench {

// Rounds to the nearest whole number. Halves go to the even neighbour.
TMBENCH_INLINE float nearest(float x) {
  constexpr float kWhole = 0x1p23f;  // floats from here on have no fraction
  if (bits_of(magnitude(x)) >= bits_of(kWhole)) return x;
  const float size = (magnitude(x) + kWhole) - kWhole;
  return if_negative(x, 0 - size, size);
}

TMBENCH_FUNCTION(Abs, magnitude(x));
TMBENCH_FUNCTION(Ceil, __builtin_ceilf(x));
TMBENCH_FUNCTION(Cos, __builtin_cosf(x));
TMBENCH_FUNCTION(Exp, exponential(x));
TMBENCH_FUNCTION(Floor, __builtin_floorf(x));
TMBENCH_FUNCTION(Log, __builtin_logf(x));
TMBENCH_FUNCTION(Neg, -x);
TMBENCH_FUNCTION(Round, nearest(x));
TMBENCH_FUNCTION(Rsqrt, 1 / __builtin_sqrtf(x));
TMBENCH_FUNCTION(Sin, __builtin_sinf(x));
TMBENCH_FUNCTION(Sqrt, __builtin_sqrtf(x));
TMBENCH_FUNCTION(Square, (x) * (x));

struct QuantizedAbs {
  int32_t multiplier;

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V x) const {
    return requantized<P>(magnitude(x), multiplier, 0);
  }
};

struct QuantizedRsqrt {
  int32_t input_zero, multiplier, zero;

  template <typename P>
  TMBENCH_INLINE int32_t apply(int32_t x) const {
    constexpr int kFraction = 20;  // bits
    if (x == input_zero) return P::high;
    const Factor root = inverse_root(x - input_zero);
    const int32_t fine = rescale(1, root.multiplier, root.shift + kFraction);
    return limit<P>(wrapping_add(rescale<P::shift - kFraction>(fine, multiplier), zero));
  }
};

}  // namespace tmbench
