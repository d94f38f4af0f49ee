// A sum of products, and how it becomes an output.
//
// If P::shifts_right, the table holds each channel's right shift, of 1 to 31 bits. Otherwise it
// holds TFLM's signed shift. P::rectified says that all negative sums are clamped to the lowest
// output, so that their rounding does not matter.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "fixed_point.h"

namespace tmbench {

// Makes the compiler finish `value` here. Left alone, it moves the loads of an unrolled loop to
// the top and runs out of registers.
TMBENCH_INLINE void settle(int32_t& value) { asm volatile("" : "+r"(value)); }

template <typename T>
TMBENCH_INLINE void settle(T&) {}

// Returns an element, less its zero point, in the type that products are made of.
template <int kOffset, typename T>
TMBENCH_INLINE int32_t operand(T value) {
  return value + kOffset;
}

template <int kOffset>
TMBENCH_INLINE float operand(float value) {
  return value;
}

// An integer sum starts at its bias. A float one gets it last, as in TFLM.
template <typename P, typename Partial>
TMBENCH_INLINE Partial first_sum(const typename P::Sum* bias, int channel) {
  if constexpr (P::has_bias && P::bias_first) return bias[channel];
  return 0;
}

// `scale` is the channel's multiplier and shift.
template <typename P>
TMBENCH_INLINE typename P::Output to_output(int32_t sum, const int32_t* scale) {
  int32_t value;
  if constexpr (!P::shifts_right) {
    value = wrapping_add(rescale(sum, scale[0], scale[1]), P::zero_point);
  } else {
    if (!kLongMultiply && P::rectified && sum <= 0) return P::low;
    value = multiply_q31(sum, scale[0]);
    if (!P::rectified) value += value >> 31;
    value = wrapping_add(value >> (scale[1] - 1), 2 * P::zero_point + 1) >> 1;
  }
  return static_cast<typename P::Output>(clamp<P::low, P::high>(value));
}

// Multiplies by a 15-bit factor on a core without a long multiplication. Three short ones are
// quicker than the library's routine. If inlined, they would take registers from the loop before.
inline __attribute__((noinline)) uint64_t times_15_bits(uint64_t sum, uint32_t factor) {
  const auto low = static_cast<uint32_t>(sum);
  const uint32_t middle = (low >> 16) * factor + ((low & 0xFFFF) * factor >> 16);
  const uint32_t high = static_cast<uint32_t>(sum >> 32) * factor + (middle >> 16);
  return uint64_t{high} << 32 | low * factor;
}

// A 64-bit sum has a 15-bit multiplier and a single rounding.
template <typename P>
TMBENCH_INLINE typename P::Output to_output(int64_t sum, const int32_t* scale) {
  const auto bits = static_cast<uint64_t>(sum);
  const auto product =
      static_cast<int64_t>(kLongMultiply ? bits * static_cast<uint64_t>(scale[0])
                                         : times_15_bits(bits, static_cast<uint32_t>(scale[0])));
  const auto value = static_cast<int32_t>(((product >> (scale[1] - 1)) + 1) >> 1);
  return static_cast<typename P::Output>(
      clamp<P::low, P::high>(wrapping_add(value, P::zero_point)));
}

template <typename P>
TMBENCH_INLINE float to_output(float sum, const int32_t*) {
  return P::clamps ? clamp<float>(sum, P::low, P::high) : sum;
}

// Completes a sum that began as `first_sum`, by adding the bias if that has not been done.
template <typename P, typename Partial>
TMBENCH_INLINE typename P::Sum last_sum(Partial partial, const typename P::Sum* bias, int channel) {
  if constexpr (P::has_bias && !P::bias_first) return partial + bias[channel];
  return partial;
}

}  // namespace tmbench
