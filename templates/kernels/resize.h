// Resizing images. The tables have an entry for each output row, then one for each output column.
#pragma once

#include "copy.h"

namespace tmbench {

template <typename P, typename T>
TMBENCH_KERNEL void resize_nearest(const T* input, const int32_t* offsets, T* output) {
  for (int32_t batch = 0; batch < P::batches; ++batch, input += P::image) {
    for (int32_t y = 0; y < P::height; ++y) {
      const T* line = input + offsets[y];
      for (int32_t x = 0; x < P::width; ++x, output += P::run / sizeof(T)) {
        move_run<P>(line + offsets[P::height + x], output);
      }
    }
  }
}

TMBENCH_INLINE float between(float a, float b, float weight) { return a + (b - a) * weight; }
TMBENCH_INLINE float blended(float value) { return value; }

// Integer weights have ten fractional bits, which are all kept until the end.
TMBENCH_INLINE int32_t between(int32_t a, int32_t b, int32_t weight) {
  return a * 1024 + (b - a) * weight;
}
TMBENCH_INLINE int32_t blended(int32_t value) { return shift_right_rounded(value, 20); }

// An entry is the offsets of two neighbours, and the weight of the second.
template <typename P, typename T, typename Weight>
TMBENCH_KERNEL void resize_bilinear(const T* input, const int32_t* offsets, const Weight* weights,
                                    T* output) {
  for (int32_t batch = 0; batch < P::batches; ++batch, input += P::image) {
    for (int32_t y = 0; y < P::height; ++y) {
      const T *upper = input + offsets[2 * y], *lower = input + offsets[2 * y + 1];
      for (int32_t x = P::height; x < P::height + P::width; ++x) {
        const int32_t left = offsets[2 * x], right = offsets[2 * x + 1];
        const Weight down = weights[y], across = weights[x];
        const auto along = [=](const T* line) {
          return between(static_cast<Weight>(line[left]), static_cast<Weight>(line[right]), across);
        };
        for (int32_t channel = 0; channel < P::depth; ++channel) {
          *output++ = blended(between(along(upper + channel), along(lower + channel), down));
        }
      }
    }
  }
}

}  // namespace tmbench
