// The logistic function and tanh in fixed point. They take an input in steps of 1/12288 and return
// Q15. They interpolate in a table of the logistic function that tmbench provides.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "values.h"

namespace tmbench {

// Returns the logistic function of |x|. It interpolates between entries that are 2^kBits apart, and
// rounds away kDropped bits.
template <int kBits, int kDropped, typename V>
TMBENCH_INLINE V upper_half(V x, const uint16_t* table) {
#ifndef __ARM_FEATURE_SAT  // such cores need a branch for the cap anyway
  if (magnitude(x) >= 255 << kBits) return (65535 << kBits) >> kDropped;
#endif
  const V place = capped(magnitude(x), (255 << kBits) - 1), index = place >> kBits;
  const V left = entry_at(table, index), right = entry_at(table + 1, index);
  const V beyond = place & ((1 << kBits) - 1);
  return multiply_add(times_plus(right - left, beyond, 1 << (kDropped - 1)), left, 1 << kBits) >>
         kDropped;
}

template <typename V>
TMBENCH_INLINE V logistic_q15(V x, const uint16_t* table) {
  const V upper = upper_half<9, 10>(x, table);
  return if_negative(x, like(x, 32768) - upper, upper);
}

// tanh(x) = 2 * logistic(2 * x) - 1
template <typename V>
TMBENCH_INLINE V tanh_q15(V x, const uint16_t* table) {
  const V upper = plus(upper_half<8, 8>(x, table), -32768);
  return if_negative(x, -upper, upper);
}

}  // namespace tmbench
