// Operators that keep part of a stream from one inference to the next. A reset zeroes their state.
#pragma once

#include "copy.h"

namespace tmbench {

// Returns true at every `period`-th call.
TMBENCH_INLINE bool is_due(int32_t* seen, int32_t period) {
  if (++*seen < period) return false;
  *seen = 0;
  return true;
}

// Marks the output as valid once `needed` frames have come before it.
TMBENCH_INLINE void warm_up(int32_t* seen, int32_t needed, int32_t frames, bool* valid) {
  *valid = *seen >= needed;
  if (!*valid) *seen += frames;
}

// The output is the P::kept frames before the input, and then the input. The very first frame also
// stands in for those before it. A countdown of 0 means that no frame has come yet.
template <typename P>
TMBENCH_KERNEL void stack(const int16_t* input, int16_t* history, int32_t* countdown,
                          int16_t* output, bool* valid) {
  const bool first = *countdown == 0;
  for (int32_t at = 0; at <= P::kept * P::channels; at += P::channels) {
    move_run<P>(first || at == P::kept * P::channels ? input : history + at, output + at);
    if (at > 0) move_run<P>(output + at, history + (at - P::channels));
  }
  const int32_t left = (first ? P::first_wait : *countdown) - 1;
  *valid = left == 0;
  *countdown = left == 0 ? P::step : left;
}

TMBENCH_INLINE float mixed(float a, float b) { return a + b; }

TMBENCH_INLINE int16_t mixed(int16_t a, int16_t b) {
  return static_cast<int16_t>(clamp<INT16_MIN, INT16_MAX>(a + b));
}

// Adds frames that start P::step apart. `tail` holds the sums that later frames still overlap.
template <typename P, typename T>
TMBENCH_KERNEL void overlap_add(const T* input, T* tail, T* output) {
  constexpr int32_t kKept = P::size - P::step;
  for (int32_t row = 0; row < P::rows; ++row, tail += kKept) {
    for (int32_t frame = 0; frame < P::frames; ++frame, input += P::size) {
      const auto sum = [=](int32_t i) { return mixed(input[i], i < kKept ? tail[i] : T{}); };
      for (int32_t i = 0; i < P::step; ++i) *output++ = sum(i);
      for (int32_t i = 0; i < kKept; ++i) tail[i] = sum(P::step + i);
    }
  }
}

}  // namespace tmbench
