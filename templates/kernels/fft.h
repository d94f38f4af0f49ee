// The Fourier transform of real samples, taken in pairs as complex numbers, in place in the output.
//
// In integers every stage first divides by its radix, so the result is the mean, not the sum. To
// equal TFLM bit for bit, the roundings are where KISS FFT has them.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "complex.h"

namespace tmbench {

// Transforms kRadix points. turns[k * kTurn] is the k-th of the kRadix roots of 1.
template <int kRadix, int kTurn, bool kInverse, typename T>
TMBENCH_INLINE void butterfly(Complex<T> (&z)[kRadix], const Complex<T>* turns) {
  const Complex<T> first = z[0];
  if constexpr (kRadix == 2) {
    z[0] = first + z[1];
    z[1] = first - z[1];
  } else if constexpr (kRadix == 4) {
    const Complex<T> even = first + z[2], odd = z[1] + z[3];
    const Complex<T> even_gap = first - z[2], odd_gap = z[1] - z[3];
    z[0] = even + odd;
    z[2] = even - odd;
    z[kInverse ? 1 : 3] = plus_turned(even_gap, odd_gap);
    z[kInverse ? 3 : 1] = minus_turned(even_gap, odd_gap);
  } else {
    // With an odd radix, results k and -k share their cosine terms and differ in their sines' sign.
    const auto mirror = [&](int k, Complex<T> cosines, Complex<T> sines) {
      z[k] = plus_turned(cosines, sines);
      z[kRadix - k] = minus_turned(cosines, sines);
    };
    const Complex<T> sum = z[1] + z[kRadix - 1], gap = z[1] - z[kRadix - 1], root = turns[kTurn];
    z[0] = first + sum;
    if constexpr (kRadix == 3) {
      const Complex<T> half = {half_of(widened(sum.re)), half_of(widened(sum.im))};
      mirror(1, first - half, gap * root.im);
    } else {
      const Complex<T> far_sum = z[2] + z[3], far_gap = z[2] - z[3], far = turns[2 * kTurn];
      z[0] = z[0] + far_sum;
      mirror(1, first + sum * root.re + far_sum * far.re, gap * root.im + far_gap * far.im);
      mirror(2, first + sum * far.re + far_sum * root.re, gap * far.im - far_gap * root.im);
    }
  }
}

// Joins neighbouring transforms of kLength points into longer ones, until one is left.
template <typename P, size_t kStage = 0, int kLength = 1, typename T>
TMBENCH_INLINE void join(Complex<T>* points, const Complex<T>* turns) {
  if constexpr (kLength < P::pairs) {
    constexpr int kRadix = P::radices[kStage], kJoined = kLength * kRadix;
    for (int k = 0; k < kLength; ++k) {
      const int turn = k * (P::pairs / kJoined);
      TMBENCH_UNROLL_BY(1)
      for (int first = k; first < P::pairs; first += kJoined) {
        Complex<T> z[kRadix];
        z[0] = shrunk<kRadix>(points[first]);
        TMBENCH_UNROLL
        for (int i = 1; i < kRadix; ++i) {
          z[i] = shrunk<kRadix>(points[first + i * kLength]) * turns[i * turn];
        }
        butterfly<kRadix, P::pairs / kRadix, P::inverse>(z, turns);
        TMBENCH_UNROLL
        for (int i = 0; i < kRadix; ++i) points[first + i * kLength] = z[i];
      }
    }
    join<P, kStage + 1, kJoined>(points, turns);
  }
}

template <typename T>
TMBENCH_INLINE Complex<T>* as_pairs(T* values) {
  return static_cast<Complex<T>*>(static_cast<void*>(values));
}

template <typename T>
TMBENCH_INLINE const Complex<T>* as_pairs(const T* values) {
  return static_cast<const Complex<T>*>(static_cast<const void*>(values));
}

// Separates points k and -k into the transforms of the even samples and of the odd samples.
template <typename T>
struct Parities {
  TMBENCH_INLINE Parities(const Complex<T>* points, int k, int pairs, const T* turns) {
    const Complex<T> a = shrunk<2>(points[k]), b = shrunk<2>(conjugate(points[pairs - k]));
    even = a + b;
    odd = (a - b) * as_pairs(turns)[k - 1];
  }

  Complex<T> even, odd;
};

// A row has P::given samples, and zeros after them. Pair k starts at places[k].
template <typename P, typename T>
TMBENCH_KERNEL void real_fft(const T* input, T* output, int32_t rows, const uint16_t* places,
                             const T* stage_turns, const T* split_turns) {
  for (Complex<T>* points = as_pairs(output); rows > 0; --rows, points += P::pairs + 1) {
    for (int k = 0; k < P::given / 2; ++k, input += 2) points[places[k]] = {input[0], input[1]};
    for (int k = P::given / 2; k < P::pairs; ++k) points[places[k]] = {};
    if (P::given % 2 != 0) points[places[P::given / 2]].re = *input++;
    join<P>(points, as_pairs(stage_turns));
    const Complex<T> sums = shrunk<2>(points[0]);
    points[0] = {static_cast<T>(widened(sums.re) + sums.im), 0};
    points[P::pairs] = {static_cast<T>(widened(sums.re) - sums.im), 0};
    for (int k = 1; k <= P::pairs / 2; ++k) {
      const Parities<T> parts(points, k, P::pairs, split_turns);
      const auto re = widened(parts.even.re), im = widened(parts.even.im);
      points[k] = {half_of(re + parts.odd.re), half_of(im + parts.odd.im)};
      points[P::pairs - k] = {half_of(re - parts.odd.re), half_of(parts.odd.im - im)};
    }
  }
}

template <typename P, typename T>
TMBENCH_KERNEL void inverse_real_fft(const T* input, T* output, int32_t rows,
                                     const uint16_t* places, const T* stage_turns,
                                     const T* split_turns) {
  const Complex<T>* spectrum = as_pairs(input);
  Complex<T>* points = as_pairs(output);
  for (; rows > 0; --rows, spectrum += P::pairs + 1, points += P::pairs) {
    const auto lowest = widened(spectrum[0].re);
    const T highest = spectrum[P::pairs].re;
    points[0] = shrunk<2>(wrapped<T>(lowest + highest, lowest - highest));
    for (int k = 1; k <= P::pairs / 2; ++k) {
      const Parities<T> parts(spectrum, k, P::pairs, split_turns);
      points[places[k]] = parts.even + parts.odd;
      points[places[P::pairs - k]] = conjugate(parts.even - parts.odd);
    }
    join<P>(points, as_pairs(stage_turns));
    if constexpr (P::floats) {
      for (int k = 0; k < P::pairs; ++k) points[k] = points[k] * (0.5f / P::pairs);
    }
  }
}

}  // namespace tmbench
