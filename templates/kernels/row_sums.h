// Keeps each channel's sum or maximum, for a mean or a pool whose input arrives a few rows at a
// time. The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "combine.h"

namespace tmbench {

template <typename P, typename T, typename Total>
TMBENCH_KERNEL void take_pixels(const T* input, Total* totals) {
  using L = Lanes<P::lanes>;
  for (const T* first = input; first != input + P::channels; first += P::lanes) {
    const Total* before = totals;
    auto total = L::next(before);
    TMBENCH_UNROLL_BY(8)
    for (int32_t pixel = 0; pixel < P::pixels; ++pixel) {
      const T* values = first + pixel * P::channels;
      if constexpr (P::largest) {
        total = larger(total, L::next(values));
      } else {
        total = wrapping_add(total, L::next(values));
      }
    }
    L::put(totals, total);
  }
}

// Makes the outputs from those sums. Function is the one that pool.h or reduce.h would use.
template <typename Function>
struct OfSums {
  template <typename P, typename Sum, typename T>
  static TMBENCH_KERNEL void pooled(const Sum* sums, T* output) {
    const Function function(P::count);
    for (int32_t i = 0; i < P::channels; ++i) {
      output[i] = static_cast<T>(limit<P>(function.template finish<P>(sums[i])));
    }
  }

  template <typename P, typename Sum, typename T>
  static TMBENCH_KERNEL void reduced(const Sum* sums, T* output, const int32_t* numbers) {
    const auto function = with_numbers<Function>(numbers);
    for (int32_t i = 0; i < P::channels; ++i) {
      output[i] = static_cast<T>(function.template finish<P>(sums[i]));
    }
  }
};

}  // namespace tmbench
