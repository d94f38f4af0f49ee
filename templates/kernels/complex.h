// Complex numbers for the FFT. Integers are fractions of their type's range, and wrap on overflow.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "fixed_point.h"

namespace tmbench {

template <typename T>
struct __attribute__((may_alias, aligned(4))) Complex {
  T re, im;
};

TMBENCH_INLINE int32_t widened(int16_t x) { return x; }
TMBENCH_INLINE int64_t widened(int32_t x) { return x; }
TMBENCH_INLINE float widened(float x) { return x; }

TMBENCH_INLINE int16_t from_product(int32_t x) {
  return static_cast<int16_t>((x + (1 << 14)) >> 15);
}
TMBENCH_INLINE int32_t from_product(int64_t x) {
  return static_cast<int32_t>((x + (1 << 30)) >> 31);
}
TMBENCH_INLINE float from_product(float x) { return x; }

// Halves a sum. As in TFLM, a sum of 32-bit values wraps before it is halved, and one of 16-bit
// values does not.
TMBENCH_INLINE int16_t half_of(int32_t x) { return static_cast<int16_t>(x >> 1); }
TMBENCH_INLINE int32_t half_of(int64_t x) { return static_cast<int32_t>(x) >> 1; }
TMBENCH_INLINE float half_of(float x) { return x * 0.5f; }

template <typename T, typename Wide>
TMBENCH_INLINE Complex<T> wrapped(Wide re, Wide im) {
  return {static_cast<T>(re), static_cast<T>(im)};
}

template <typename T>
TMBENCH_INLINE Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return wrapped<T>(widened(a.re) + b.re, widened(a.im) + b.im);
}

template <typename T>
TMBENCH_INLINE Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return wrapped<T>(widened(a.re) - b.re, widened(a.im) - b.im);
}

// Returns a + i b.
template <typename T>
TMBENCH_INLINE Complex<T> plus_turned(Complex<T> a, Complex<T> b) {
  return wrapped<T>(widened(a.re) - b.im, widened(a.im) + b.re);
}

// Returns a - i b.
template <typename T>
TMBENCH_INLINE Complex<T> minus_turned(Complex<T> a, Complex<T> b) {
  return wrapped<T>(widened(a.re) + b.im, widened(a.im) - b.re);
}

template <typename T>
TMBENCH_INLINE Complex<T> conjugate(Complex<T> z) {
  return wrapped<T>(widened(z.re), -widened(z.im));
}

template <typename T>
TMBENCH_INLINE Complex<T> operator*(Complex<T> a, Complex<T> b) {
  const auto re = widened(a.re), im = widened(a.im);
  return {from_product(re * b.re - im * b.im), from_product(re * b.im + im * b.re)};
}

template <typename T>
TMBENCH_INLINE Complex<T> operator*(Complex<T> z, T factor) {
  return {from_product(widened(z.re) * factor), from_product(widened(z.im) * factor)};
}

// Divides integers by kTerms, so that a sum of that many cannot overflow. Floats are unchanged.
template <int kTerms>
TMBENCH_INLINE Complex<float> shrunk(Complex<float> z) {
  return z;
}

template <int kTerms, typename T>
TMBENCH_INLINE Complex<T> shrunk(Complex<T> z) {
  return z * static_cast<T>((sizeof(T) == 2 ? INT16_MAX : INT32_MAX) / kTerms);
}

}  // namespace tmbench

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#include "simd/dsp_complex.h"
#endif
