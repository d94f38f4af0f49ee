// Arithmetic on two tensors. A quantised function's members are filled, in order, from its table of
// numbers.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "elementwise.h"
#include "newton.h"

namespace tmbench {

#define TMBENCH_BINARY(Name, result)         \
  struct Name {                              \
    template <typename P, typename V>        \
    TMBENCH_INLINE V apply(V a, V b) const { \
      return result;                         \
    }                                        \
  }

template <typename V>
TMBENCH_INLINE V difference(V a, V b) {
  return a - b;
}

TMBENCH_INLINE int32_t difference(int32_t a, int32_t b) { return ~wrapping_add(~a, b); }

TMBENCH_INLINE float quotient(float a, float b) { return a / b; }
TMBENCH_INLINE int32_t quotient(int32_t a, int32_t b) {
  return b == -1 ? difference(int32_t{0}, a) : a / b;
}

// The remainder has the sign of the divisor.
TMBENCH_INLINE float modulo(float a, float b) {
  const float rest = __builtin_fmodf(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// A quotient just under a whole number rounds up to it in single precision.
// The remainder shows when that has happened.
TMBENCH_INLINE float floor_quotient(float a, float b) {
  const float exact = a / b, whole = __builtin_floorf(exact);
  const bool small = __builtin_fabsf(whole) < 0x1p23f;
  return whole == exact && small && modulo(a, b) / b > 0.5f ? whole - 1 : whole;
}

TMBENCH_BINARY(Add, limit<P>(wrapping_add(a, b)));
TMBENCH_BINARY(Subtract, limit<P>(difference(a, b)));
TMBENCH_BINARY(Multiply, limit<P>(wrapping_multiply(a, b)));
TMBENCH_BINARY(Divide, limit<P>(quotient(a, b)));
TMBENCH_BINARY(FloorDivide, floor_quotient(a, b));
TMBENCH_BINARY(FloorModulo, modulo(a, b));
TMBENCH_BINARY(SquaredDifference, wrapping_multiply(difference(a, b), difference(a, b)));
TMBENCH_BINARY(Maximum, larger(a, b));
TMBENCH_BINARY(Minimum, smaller(a, b));
TMBENCH_BINARY(FloatMaximum, if_greater(a, b, a, b));
TMBENCH_BINARY(FloatMinimum, if_greater(b, a, a, b));
TMBENCH_BINARY(Prelu, if_negative(a, a* b, a));

#undef TMBENCH_BINARY

// int8 ADD or SUB as one linear formula, which tmbench has checked against TFLM for all inputs.
struct FittedAdd {
  int32_t a_weight, b_weight, bias;

  template <typename P, typename V>
  TMBENCH_INLINE auto apply(V a, V b) const {
    return shifted_and_saturated<P::low, P::high, P::shift>(
        multiply_add(times_plus(b, like(b, b_weight), bias), a, a_weight));
  }
};

// Both inputs are first brought to a common scale. The one with the larger scale has a multiplier
// of exactly a half, and P::a_larger says which that is.
struct QuantizedAdd {
  int32_t a_zero, b_zero, zero, a_multiplier, b_multiplier, multiplier;

  template <typename P, typename V>
  TMBENCH_INLINE V on_common_scale(V a, V b) const {
    a = offset<P>(a, -a_zero);
    b = offset<P>(b, -b_zero);
    constexpr int32_t kHalf = (1 << P::bits) / 2;
    const auto rescaled_a = [&]() TMBENCH_LAMBDA {
      return rescale_within<P::a_shift, P::reach + 1, P::bits>(a, a_multiplier);
    };
    const auto rescaled_b = [&]() TMBENCH_LAMBDA {
      return rescale_within<P::b_shift, P::reach + 1, P::bits>(b, b_multiplier);
    };
    if constexpr (kHalf == 0) {
      return rescaled_a() - rescaled_b();
    } else if constexpr (P::a_larger) {
      return multiply_add(P::sign > 0 ? rescaled_b() : -rescaled_b(), a, kHalf);
    } else {
      return multiply_add(rescaled_a(), b, P::sign * kHalf);
    }
  }

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V a, V b) const {
    return requantized<P>(on_common_scale<P>(a, b), multiplier, zero);
  }
};

struct QuantizedSquaredDifference : QuantizedAdd {
  template <typename P, typename V>
  TMBENCH_INLINE V apply(V a, V b) const {
    const V gap = on_common_scale<P>(a, b);
    return requantized<P>(wrapping_multiply(gap, gap), multiplier, zero);
  }
};

struct QuantizedMultiply {
  int32_t a_zero, b_zero, zero, multiplier;

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V a, V b) const {
    return requantized<P>(offset<P>(a, -a_zero) * offset<P>(b, -b_zero), multiplier, zero);
  }
};

struct QuantizedDivide {
  int32_t a_zero, b_zero, zero, multiplier, shift;

  template <typename P>
  TMBENCH_INLINE int32_t apply(int32_t a, int32_t b) const {
    const int32_t dividend = b > b_zero ? a - a_zero : a_zero - a;
    const Factor inverse = reciprocal(static_cast<uint32_t>(magnitude(b - b_zero)));
    const int spare = headroom(dividend);
    const int32_t ratio = multiply_q31(wrapping_shift_left(dividend, spare), inverse.multiplier);
    const int total = shift + inverse.shift - spare;
    const int32_t value = multiply_q31(ratio, multiplier);
    if (total < -31) return limit<P>(zero);
    return limit<P>(total > 0 ? value : wrapping_add(shift_right_rounded(value, -total), zero));
  }
};

struct QuantizedPrelu {
  int32_t input_zero, alpha_zero, zero, above, below;

  template <typename P, typename V>
  TMBENCH_INLINE V apply(V input, V alpha) const {
    const V x = offset<P>(input, -input_zero), product = x * offset<P>(alpha, -alpha_zero);
    const V lower = rescale_within<P::below_shift, P::most_product + 1>(product, below);
    const V upper = rescale_within<P::above_shift, P::most + 1>(x, above);
    return limit<P>(offset<P>(if_negative(x, lower, upper), zero));
  }
};

// The running sum that ADD_N and CUMSUM keep.
template <typename P, typename T>
struct RunningSum {
  explicit RunningSum(const int32_t*) {}
  void add(float value) { sum += value; }
  float result() const { return sum; }

  float sum = 0;
};

// In int8, TFLM starts from a stored 0, which is not a real 0, and keeps 19 fractional bits.
template <typename P>
struct RunningSum<P, int8_t> {
  explicit RunningSum(const int32_t* numbers)
      : input_zero(numbers[0]), zero(numbers[1]), multiplier(numbers[2]) {
    add(0);
  }
  void add(int32_t value) { sum = wrapping_add(sum, (value - input_zero) * (1 << 19)); }
  int8_t result() const {
    return static_cast<int8_t>(limit<P>(wrapping_add(rescale<P::shift>(sum, multiplier), zero)));
  }

  int32_t input_zero, zero, multiplier, sum = 0;
};

template <typename P, typename T, typename... Inputs>
TMBENCH_KERNEL void add_all(T* output, int32_t count, const int32_t* numbers, Inputs... inputs) {
  const RunningSum<P, T> empty(numbers);
  for (int32_t i = 0; i < count; ++i) {
    RunningSum<P, T> sum = empty;
    (sum.add(inputs[i]), ...);
    output[i] = sum.result();
  }
}

}  // namespace tmbench
