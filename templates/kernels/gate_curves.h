// The curves of a float LSTM's gates on a core without vectors, as fractions that can share a
// division. They save work by reducing their input in one step. That adds an error of less than
// 1e-7 to a value, though a value very near 0 can be wrong in its sixth digit.
#pragma once

#include "exponential.h"

namespace tmbench {

// Splits 2^x into 2^n * (even + odd) / (even - odd), which is Pade's approximant. `power` is
// 2^(n + kMore), and its exponent must lie from -127 to 127. At -127 it is 0.
template <int kMore>
struct PowerOfTwo {
  TMBENCH_INLINE explicit PowerOfTwo(float x) {
    const float sum = x + kFloatRounder, rest = x - (sum - kFloatRounder), square = rest * rest;
    power = float_of((bits_of(sum) + static_cast<uint32_t>(kMore)) << 23);
    even = square + 20.8136898f;
    odd = rest * (square * 0.0577622650f + 7.21347520f);
  }

  float power, even, odd;
};

// Like bounded(x, -reach, reach). Its first test, against a power of 2 that is no greater, needs
// no constant from memory.
TMBENCH_INLINE float within(float x, float reach, float power_of_two) {
  const bool small = bits_of(x) << 1 <= bits_of(power_of_two) << 1;
  return __builtin_expect(small, true) ? x : bounded(x, -reach, reach);
}

TMBENCH_INLINE Fraction<float> logistic_fraction(float x) {
  const PowerOfTwo<0> e(magnitude(within(x, kCurveReach, 64)) * -1.44269504f);
  const float low = e.power * (e.even + e.odd), high = e.even - e.odd;
  return {if_negative(x, low, high), low + high};
}

TMBENCH_INLINE Fraction<float> tanh_fraction(float x) {
  constexpr float kReach = 10;  // beyond this, tanh rounds to 1
  const PowerOfTwo<-1> e(within(x, kReach, 8) * (2 * 1.44269504f));
  const float shared = (e.power - 0.5f) * (e.even + e.odd);
  return {shared + e.odd, shared + e.even};
}

}  // namespace tmbench
