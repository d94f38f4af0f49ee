// Conversions between types and scales.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "elementwise.h"

namespace tmbench {

// Rounds towards zero, and saturates on every core. Without an FPU, comparing bits saves two calls.
TMBENCH_INLINE int32_t truncated(float x) {
#ifdef __ARM_FP
  return static_cast<int32_t>(x);  // the FPU saturates
#else
  const auto bits = static_cast<int32_t>(bits_of(x));
  constexpr int32_t kTwoToThe31 = (127 + 31) << 23;
  return (bits & INT32_MAX) < kTwoToThe31 ? static_cast<int32_t>(x) : (bits >> 31) ^ INT32_MAX;
#endif
}

// Counting in half steps turns rounding, with halves away from zero, into integer work.
struct Quantize {
  float half_step;
  int32_t zero;
  float inverse;  // 1 divided by a whole step

  template <typename P>
  TMBENCH_INLINE int32_t apply(float x) const {
    const int32_t halves = truncated(x / half_step);
    return limit<P>((halves >> 1) + (halves & ~(halves >> 31) & 1) + zero);
  }

  // Vectors cannot divide. This multiplies by the inverse, and corrects the result twice by its
  // remainder. That gives the same quotient to the last bit, because a multiply-add rounds once.
  template <typename P, typename V>
  TMBENCH_INLINE auto apply(V x) const {
    const float step = 2 * half_step;
    x = larger(like(x, step * static_cast<float>(P::low - zero)), x);
    x = smaller(like(x, step * static_cast<float>(P::high - zero)), x);
    V steps = times(x, inverse);
    TMBENCH_UNROLL
    for (int i = 0; i < 2; ++i) steps = multiply_add(steps, multiply_add(x, steps, -step), inverse);
    return offset<P>(nearest_whole(steps), zero);
  }
};

// For a scale whose inverse, split into two floats, gives the same results as a division. That
// needs a multiply-add that rounds only once, so a core without one divides.
struct QuantizeByInverse : Quantize {
  float upper, lower;  // the inverse of half a step is their sum

#if defined(__ARM_FEATURE_FMA) && defined(__ARM_FEATURE_SAT)
  template <typename P>
  TMBENCH_INLINE auto apply(float x) const {
    float quotient = x * lower;
    asm("vfma.f32 %0, %1, %2" : "+t"(quotient) : "t"(x), "t"(upper));
    int32_t halves = truncated(quotient);
    asm("ssat %0, #20, %0" : "+r"(halves) : : "cc");  // so that the sum below cannot wrap
    return shifted_and_saturated<P::low, P::high, 1>(halves + (halves >> 31) + (2 * zero + 1));
  }

  template <typename P, typename V>
  TMBENCH_INLINE auto apply(V x) const {
    const V steps = multiply_add(times(x, lower / 2), x, upper / 2);
    return saturated<P::low, P::high>(saturating_plus(nearest_whole(steps), zero));
  }
#endif
};

struct Dequantize {
  float scale;
  int32_t zero;

  template <typename P, typename V>
  TMBENCH_INLINE auto apply(V x) const {
    return times(as_float(plus(x, -zero)), scale);
  }
};

struct Requantize {
  int32_t input_zero, multiplier, zero;

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V x) const {
    return requantized<P>(offset<P>(x, -input_zero), multiplier, zero);
  }
};

// For CAST, where storing the result does the conversion.
TMBENCH_FUNCTION(Identity, x);

struct Truncate {
  template <typename P>
  TMBENCH_INLINE int32_t apply(float x) const {
    return P::is_unsigned && x >= 0x1p31f ? truncated(x - 0x1p32f) : truncated(x);
  }
};

}  // namespace tmbench
