// The steps around the FFT that turn a frame of audio into features.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "elementwise.h"

namespace tmbench {

// The value must be above 0.
TMBENCH_INLINE int bit_length(uint32_t value) { return 32 - __builtin_clz(value); }

// Returns the kBits bits that follow a value's leading 1.
template <int kBits>
TMBENCH_INLINE int32_t mantissa(uint32_t value) {
  return static_cast<int32_t>(value << __builtin_clz(value) << 1 >> (32 - kBits));
}

struct Window {
  template <typename P, typename V>
  TMBENCH_INLINE V apply(V sample, V weight) const {
    return limit<P>((sample * weight) >> P::shift);
  }
};

// TFLM keeps the peak in 16 bits, where -32768 wraps. Then only the samples after it count.
inline int32_t wrapping_peak(const int16_t* input, int32_t count) {
  int16_t peak = 0;
  for (int32_t i = 0; i < count; ++i) {
    peak = input[i] > peak ? input[i] : static_cast<int16_t>(larger<int>(peak, -input[i]));
  }
  return peak;
}

// Doubles all samples as many times as the largest one allows.
TMBENCH_KERNEL inline void auto_scale(const int16_t* input, int16_t* output, int32_t count,
                                      int32_t* doublings) {
  int32_t used = 0;
  TMBENCH_UNROLL_BY(4)
  for (int32_t i = 0; i < count; ++i) used |= __builtin_abs(input[i]);
  if (used > INT16_MAX) used = wrapping_peak(input, count);
  const int bits = used > 0 ? 15 - bit_length(static_cast<uint32_t>(used)) : 0;
  TMBENCH_UNROLL_BY(4)
  for (int32_t i = 0; i < count; ++i) {
    output[i] = static_cast<int16_t>(wrapping_shift_left(input[i], bits));
  }
  *doublings = bits;
}

// The output may overlap the input, which has another type, so it is written with memcpy.
TMBENCH_KERNEL inline void energy(const int16_t* spectrum, uint32_t* output, int32_t start,
                                  int32_t end, int32_t count) {
  for (int32_t i = 0; i < count; ++i) {
    int32_t sum = 0;
    if (i >= start && i < end) {
      const int32_t re = spectrum[2 * i], im = spectrum[2 * i + 1];
      sum = multiply_add(re * re, im, im);
    }
    __builtin_memcpy(output + i, &sum, 4);
  }
}

// `runs` has the first frequency of each channel, and the number of its weights.
template <typename Weight>
TMBENCH_KERNEL void filter_bank(const uint32_t* input, const uint16_t* runs, const Weight* weights,
                                int32_t channels, uint64_t* output) {
  for (; channels > 0; --channels, runs += 2) {
    uint64_t sum = 0;
    for (const uint32_t *at = input + runs[0], *end = at + runs[1]; at != end; ++at) {
      sum += *at * static_cast<uint64_t>(*weights++);
    }
    *output++ = sum;
  }
}

// Rounds to the nearest whole number. As in TFLM, the root of a value that fits 32 bits is capped
// at 16 bits.
inline uint32_t square_root(uint64_t value) {
  if (value == 0) return 0;
  const int spare = __builtin_clzll(value) / 2;
  const uint64_t scaled = value << 2 * spare;
  const auto upper = static_cast<uint32_t>(scaled >> 32), lower = static_cast<uint32_t>(scaled);
  // Newton's method descends to the root of the upper half. One more step gives the other 16 bits.
  uint32_t coarse = (upper >> 17) + 0x8000;
  for (uint32_t next; (next = (coarse + upper / coarse) >> 1) < coarse;) coarse = next;
  const uint32_t fine = ((upper - coarse * coarse) << 15 | lower >> 17) / coarse;
  uint32_t root = ((coarse << 16) + smaller<uint32_t>(fine, 0xFFFF)) >> spare;
  if (uint64_t{root} * root > value) --root;
  const bool up = value - uint64_t{root} * root > root;
  return up && root != (spare < 16 ? UINT32_MAX : UINT16_MAX) ? root + 1 : root;
}

TMBENCH_KERNEL inline void square_roots(const uint64_t* input, const int32_t* doublings,
                                        uint32_t* output, int32_t count) {
  const int bits = *doublings & 31;
  for (int32_t i = 0; i < count; ++i) {
    const uint32_t root = square_root(input[i]) >> bits;
    __builtin_memcpy(output + i, &root, 4);
  }
}

// The noise is a running mean with P::noise_bits extra bits. Odd channels have their own shares.
template <typename P>
TMBENCH_KERNEL void subtract_noise(const uint32_t* input, uint32_t* noise, uint32_t* output,
                                   uint32_t* estimate) {
  const auto share = [](uint32_t value, int32_t factor) {
    return uint64_t{value} * static_cast<uint32_t>(factor);
  };
  for (int32_t i = 0; i < P::channels; ++i) {
    const uint32_t signal = input[i] << P::noise_bits;
    const uint64_t sum =
        share(signal, P::new_shares[i & 1]) + share(noise[i], P::old_shares[i & 1]);
    const auto mean = static_cast<uint32_t>(sum >> P::share_bits), taken = smaller(mean, signal);
    const auto least = static_cast<uint32_t>(share(input[i], P::least_share) >> P::share_bits);
    estimate[i] = noise[i] = P::clamps ? taken : mean;
    output[i] = larger((signal - taken) >> P::noise_bits, least);
  }
}

// The table has the gains for 0 to 2, then a parabola for each octave.
TMBENCH_INLINE int16_t gain_for(uint32_t noise, const int16_t* table) {
  if (noise < 3) return table[noise];
  const int16_t* terms = table + (4 * bit_length(noise) - 6);
  const int32_t x = mantissa<10>(noise), slope = terms[1] * 32 + ((terms[2] * x) >> 5);
  return static_cast<int16_t>(terms[0] +
                              (wrapping_add(wrapping_multiply(slope, x), 1 << 14) >> 15));
}

// With r as the ratio of signal to noise, the output is r^2 / 4 while r is below 2, and then r - 1.
// The ratio has 12 fractional bits, and the output has 6.
template <typename P>
TMBENCH_KERNEL void control_gain(const uint32_t* input, const uint32_t* noise, const int16_t* table,
                                 uint32_t* output, int32_t count) {
  for (int32_t i = 0; i < count; ++i) {
    const auto gain = static_cast<uint32_t>(gain_for(noise[i], table));
    const auto ratio = static_cast<uint32_t>((uint64_t{input[i]} * gain) >> P::shift);
    output[i] = ratio < 8192 ? (ratio * ratio) >> 20 : (ratio >> 6) - 64;
  }
}

// Computes P::scale * ln(input * 2^P::bits). Within an octave, log2 is a line plus a correction.
template <typename P>
TMBENCH_KERNEL void logarithms(const uint32_t* input, const uint16_t* corrections, int16_t* output,
                               int32_t count) {
  constexpr uint64_t kLogOfTwo = 45426;  // with 16 fractional bits, like the logarithms
  for (int32_t i = 0; i < count; ++i) {
    const uint32_t value = larger<uint32_t>(input[i] << P::bits, 1);
    const int32_t x = mantissa<16>(value), left = corrections[x >> 9],
                  right = corrections[(x >> 9) + 1];
    // TFLM shifts this step by 16 bits, where interpolation would take 9.
    const int32_t correction = left + (((right - left) * (x & 511)) >> 16);
    const auto binary = static_cast<uint32_t>(((bit_length(value) - 1) << 16) + x + correction);
    const auto natural = static_cast<uint32_t>((binary * kLogOfTwo + 0x8000) >> 16);
    const uint32_t scaled = (natural * static_cast<uint32_t>(P::scale) + 0x8000) >> 16;
    const auto result = static_cast<int16_t>(smaller<uint32_t>(scaled, INT16_MAX));
    __builtin_memcpy(output + i, &result, 2);
  }
}

}  // namespace tmbench
