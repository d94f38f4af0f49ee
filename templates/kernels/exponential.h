// The exponential of floats, and the curves that are made from it. The C library's versions are
// many times slower, and cannot use vectors. These are right to about three units in the last
// place.
#pragma once

#include "values.h"

namespace tmbench {

// Adding this rounds to a whole number, and leaves a float's exponent in the lowest bits.
constexpr float kFloatRounder = 0x1.8p23f + 127;

// Splits exp(x) into power * exp(r), where `power` is a power of 2, and r lies within 0.35 of 0.
template <typename V>
struct Reduced {
  // x must lie from -88 to 88. At -88, the power is 0.
  TMBENCH_INLINE explicit Reduced(V x) {
    const V sum = times_plus(like(x, 1.44269504f), x, kFloatRounder),
            octaves = plus(sum, -kFloatRounder);
    // The first part of ln 2 has so few bits that its multiples are exact.
    r = multiply_add(multiply_add(x, octaves, -0.693359375f), octaves, 2.12194440e-4f);
    power = float_of(bits_of(sum) << 23);
  }

  V power, r;
};

// Splits exp(x) into power * (1 + rest), where `rest` lies within 0.42 of 0.
template <typename V>
struct Exponential {
  TMBENCH_INLINE explicit Exponential(V x) {
    const Reduced<V> reduced(x);
    const V r = reduced.r;
    V series = plus(times(r, 1.0f / 720), 1.0f / 120);
    series = times_plus(times_plus(series, r, 1.0f / 24), r, 1.0f / 6);
    rest = times_plus(times_plus(series, r, 0.5f), r, 1.0f) * r;
    power = reduced.power;
  }

  TMBENCH_INLINE V whole() const { return plus(rest, 1.0f) * power; }
  TMBENCH_INLINE V less_one() const { return rest * power + plus(power, -1.0f); }

  V power, rest;
};

// Returns exp(x), for x of at most 0.
template <typename V>
TMBENCH_INLINE Exponential<V> falling(V x) {
  return Exponential<V>(bounded(x, -88.0f, __builtin_inff()));
}

// Returns exp(x) for any x. Computed as a square, it overflows and underflows where it should.
template <typename V>
TMBENCH_INLINE V exponential(V x) {
  const V root = Exponential<V>(bounded(times(x, 0.5f), -88.0f, 88.0f)).whole();
  return root * root;
}

// The value of a curve before its division. Several can be multiplied, and divided once.
template <typename V>
struct Fraction {
  TMBENCH_INLINE V value() const { return numerator * one_over(denominator); }

  V numerator, denominator;
};

template <typename V>
TMBENCH_INLINE Fraction<V> logistic_fraction(V x) {
  const V e = falling(-magnitude(x)).whole();
  return {if_negative(x, e, like(x, 1.0f)), plus(e, 1.0f)};
}

template <typename V>
TMBENCH_INLINE Fraction<V> tanh_fraction(V x) {
  const V less_one = falling(times(magnitude(x), -2.0f)).less_one();
  return {if_negative(x, less_one, magnitude(less_one)), plus(less_one, 2.0f)};
}

template <typename V>
TMBENCH_INLINE Fraction<V> operator*(Fraction<V> a, Fraction<V> b) {
  return {a.numerator * b.numerator, a.denominator * b.denominator};
}

template <typename V>
inline V logistic(V x) {
  return logistic_fraction(x).value();
}

template <typename V>
inline V hyperbolic_tangent(V x) {
  return tanh_fraction(x).value();
}

// Splits exp(x) into power * (even + odd) / (even - odd), which is Pade's approximant. A scalar
// curve has to divide anyway, so this saves it half of the series.
struct ExponentialRatio {
  TMBENCH_INLINE explicit ExponentialRatio(float x) {
    const Reduced<float> reduced(x);
    const float square = reduced.r * reduced.r;
    power = reduced.power;
    even = 1 + square * 0.1f;
    odd = reduced.r * (0.5f + square * (1.0f / 120));
  }

  float power, even, odd;
};

// The next two functions need an input that lies within this of 0.
constexpr float kCurveReach = 88;

TMBENCH_INLINE float logistic_within(float x) {
  const ExponentialRatio e(-x);
  return (e.even - e.odd) / (e.even - e.odd + e.power * (e.even + e.odd));
}

TMBENCH_INLINE float tanh_of_half_within(float x) {
  const ExponentialRatio e(x);
  const float less = e.power - 1, more = e.power + 1;
  return (less * e.even + more * e.odd) / (more * e.even + less * e.odd);
}

inline float logistic(float x) { return logistic_within(bounded(x, -kCurveReach, kCurveReach)); }

inline float hyperbolic_tangent(float x) {
  return tanh_of_half_within(bounded(x + x, -kCurveReach, kCurveReach));
}

}  // namespace tmbench
