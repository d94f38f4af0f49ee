// Activation functions for float32 and int16. Those for int8 are tables that tmbench computes.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "elementwise.h"
#include "exponential.h"
#include "sigmoid.h"

namespace tmbench {

TMBENCH_FUNCTION(Clamp, limit<P>(x));
TMBENCH_FUNCTION(Elu, if_negative(x, falling(x).less_one(), x));
TMBENCH_FUNCTION(HardSwish, times(bounded(plus(x, 3.0f), 0.0f, 6.0f) * x, 1.0f / 6));
TMBENCH_FUNCTION(Logistic, logistic(x));
TMBENCH_FUNCTION(Relu, bounded(x, 0.0f, __builtin_inff()));
TMBENCH_FUNCTION(Tanh, hyperbolic_tangent(x));

struct LeakyRelu {
  float alpha;

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V x) const {
    return if_negative(x, times(x, alpha), x);
  }
};

struct QuantizedLeakyRelu {
  int32_t input_zero, above, below, zero;

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V input) const {
    const V x = offset<P>(input, -input_zero);
    const V lower = rescale_within<P::below_shift, P::most + 1>(x, below);
    const V upper = rescale_within<P::above_shift, P::most + 1>(x, above);
    return limit<P>(offset<P>(if_negative(x, P::flips ? -lower : lower, upper), zero));
  }
};

// int16 LOGISTIC and TANH. The multiplier turns the input into the steps that sigmoid.h takes.
struct Interpolated {
  int32_t multiplier;

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V input, const uint16_t* table) const {
    const V x = plus(times(input, multiplier), (int64_t{1} << P::shift) >> 1) >> P::shift;
    return P::is_tanh ? tanh_q15(x, table) : logistic_q15(x, table);
  }
};

}  // namespace tmbench
