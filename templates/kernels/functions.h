// Mathematical functions of one element.
#pragma once

#include "elementwise.h"
#include "newton.h"

namespace tmbench {

// Halves go to the even neighbour.
TMBENCH_INLINE float nearest(float x) {
  const float below = __builtin_floorf(x), rest = x - below;
  const bool up = rest > 0.5f || (rest == 0.5f && static_cast<int32_t>(below) % 2 != 0);
  return up ? below + 1 : below;
}

TMBENCH_FLOAT_FUNCTION(Ceil, __builtin_ceilf(x));
TMBENCH_FLOAT_FUNCTION(Cos, __builtin_cosf(x));
TMBENCH_FLOAT_FUNCTION(Exp, __builtin_expf(x));
TMBENCH_FLOAT_FUNCTION(Floor, __builtin_floorf(x));
TMBENCH_FLOAT_FUNCTION(Log, __builtin_logf(x));
TMBENCH_FLOAT_FUNCTION(Neg, -x);
TMBENCH_FLOAT_FUNCTION(Round, nearest(x));
TMBENCH_FLOAT_FUNCTION(Rsqrt, 1 / __builtin_sqrtf(x));
TMBENCH_FLOAT_FUNCTION(Sin, __builtin_sinf(x));
TMBENCH_FLOAT_FUNCTION(Sqrt, __builtin_sqrtf(x));
TMBENCH_FLOAT_FUNCTION(Square, (x) * (x));

template <typename V>
TMBENCH_INLINE V magnitude(V x) {
  return x < 0 ? -x : x;
}

TMBENCH_INLINE float magnitude(float x) { return __builtin_fabsf(x); }

struct Abs {
  template <typename P, typename V>
  TMBENCH_INLINE V apply(V x) const {
    return magnitude(x);
  }
};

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
