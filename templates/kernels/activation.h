// Activation functions for float32 and int16. In int8 they are tables, made when building.
#pragma once

#include "elementwise.h"
#include "sigmoid.h"

namespace tmbench {

TMBENCH_FLOAT_FUNCTION(Relu, x < 0 ? 0 : x);
TMBENCH_FLOAT_FUNCTION(Elu, x < 0 ? __builtin_expm1f(x) : x);
TMBENCH_FLOAT_FUNCTION(HardSwish, smaller(6.0f, larger(0.0f, x + 3)) * x / 6);
TMBENCH_FLOAT_FUNCTION(Logistic, logistic(x));
TMBENCH_FLOAT_FUNCTION(Tanh, __builtin_tanhf(x));

struct Clamp {
  template <typename P, typename V>
  TMBENCH_INLINE V apply(V x) const {
    return limit<P>(x);
  }
};

struct LeakyRelu {
  float alpha;

  template <typename P>
  TMBENCH_INLINE float apply(float x) const {
    return x > 0 ? x : x * alpha;
  }
};

struct QuantizedLeakyRelu {
  int32_t input_zero, above, below, zero;

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V input) const {
    const V x = input - input_zero;
    const V scaled = x >= 0 ? rescale<P::above_shift>(x, above)
                            : rescale<P::below_shift>(x, below) * P::below_sign;
    return limit<P>(wrapping_add(scaled, zero));
  }
};

template <int32_t kCurve(int32_t, const uint16_t*)>
TMBENCH_KERNEL void interpolate(const int16_t* input, int16_t* output, int32_t count,
                                int32_t multiplier, int shift, const uint16_t* table) {
  const int32_t half = (1u << shift) >> 1;
  for (int32_t i = 0; i < count; ++i) {
    output[i] = kCurve(
        wrapping_add(wrapping_multiply(int32_t{input[i]}, multiplier), half) >> shift, table);
  }
}

}  // namespace tmbench
