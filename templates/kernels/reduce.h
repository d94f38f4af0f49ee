// Operators that combine the elements along some axes.
#pragma once

#include "arithmetic.h"
#include "channels.h"

namespace tmbench {

struct FloatMean : Summing {
  template <typename P>
  TMBENCH_INLINE float finish(float sum) const {
    return sum / P::divisor;
  }
};

// The multiplier already holds the division, and the offset all the zero points.
struct QuantizedMean : Summing {
  int32_t offset, multiplier, zero;

  template <typename P, typename V>
  TMBENCH_INLINE V finish(V sum) const {
    return requantized<P>(wrapping_add(sum, offset), multiplier, zero);
  }
};

struct Extreme {
  template <typename P, typename V>
  static TMBENCH_INLINE V combine(V best, V value) {
    return P::largest ? larger(best, value) : smaller(best, value);
  }

  template <typename P, typename V>
  TMBENCH_INLINE V finish(V best) const {
    return best;
  }
};

template <typename Function>
struct Reduce {
  template <typename P, typename T>
  static TMBENCH_KERNEL void run(const T* input, T* output, const int32_t* numbers) {
    const auto function = with_numbers<Function>(numbers);
    const auto group = [&](const T* first) {
      Channels<P, Function, T> channels;
      Nest<P::reduced, P::reduced_steps>::run([&](const T* at) { channels.take(at); }, first);
      channels.put(output, [&](auto all) { return function.template finish<P>(all); });
    };
    Nest<P::kept, P::kept_steps>::run(group, input);
  }
};

// Of equal elements, the first wins.
template <typename P, typename T>
TMBENCH_KERNEL void arg_extreme(const T* input, int32_t* output) {
  for (int32_t outer = 0; outer < P::outer; ++outer, input += P::length * P::inner) {
    for (const T* line = input; line != input + P::inner; ++line) {
      int32_t best = 0;
      for (int32_t i = 1; i < P::length; ++i) {
        const T value = line[i * P::inner], record = line[best * P::inner];
        if (P::largest ? value > record : value < record) best = i;
      }
      *output++ = best;
    }
  }
}

template <typename P, typename T>
TMBENCH_KERNEL void cumulative_sum(const T* input, T* output, const int32_t* numbers) {
  for (int32_t outer = 0; outer < P::outer; ++outer) {
    for (int32_t inner = 0; inner < P::inner; ++inner) {
      RunningSum<P, T> sum(numbers);
      for (int32_t i = 0; i < P::length; ++i) {
        const int32_t at =
            (outer * P::length + (P::reverse ? P::length - 1 - i : i)) * P::inner + inner;
        if (!P::exclusive) sum.add(input[at]);
        output[at] = sum.result();
        if (P::exclusive) sum.add(input[at]);
      }
    }
  }
}

}  // namespace tmbench
