// Conversions between types and scales.
#pragma once

#include "elementwise.h"

namespace tmbench {

// Towards zero, and saturating on every core. Comparing bits spares cores without an FPU two calls.
TMBENCH_INLINE int32_t truncated(float x) {
#ifdef __ARM_FP
  return static_cast<int32_t>(x);  // the FPU saturates
#else
  int32_t bits;
  __builtin_memcpy(&bits, &x, 4);
  constexpr int32_t kTwoToThe31 = (127 + 31) << 23;
  return (bits & INT32_MAX) < kTwoToThe31 ? static_cast<int32_t>(x) : (bits >> 31) ^ INT32_MAX;
#endif
}

// Counting in half steps turns rounding, with halves away from zero, into integer work.
struct Quantize {
  float half_step;
  int32_t zero;

  template <typename P>
  TMBENCH_INLINE int32_t apply(float x) const {
    const int32_t halves = truncated(x / half_step);
    return limit<P>((halves >> 1) + (halves & ~(halves >> 31) & 1) + zero);
  }
};

struct Dequantize {
  float scale;
  int32_t zero;

  template <typename P>
  TMBENCH_INLINE float apply(int32_t x) const {
    return scale * static_cast<float>(x - zero);
  }
};

struct Requantize {
  int32_t offset, multiplier, zero;

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V x) const {
    return requantized<P>(wrapping_add(x, offset), multiplier, zero);
  }
};

// The store does the conversion.
struct Identity {
  template <typename P, typename V>
  TMBENCH_INLINE V apply(V x) const {
    return x;
  }
};

struct Truncate {
  template <typename P>
  TMBENCH_INLINE int32_t apply(float x) const {
    return P::is_unsigned && x >= 0x1p31f ? truncated(x - 0x1p32f) : truncated(x);
  }
};

}  // namespace tmbench
