// Operators that combine the elements along some axes.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "arithmetic.h"
#include "combine.h"

namespace tmbench {

struct FloatMean : Summing {
  template <typename P, typename V>
  TMBENCH_INLINE V finish(V sum) const {
    return times(sum, 1 / as_float(P::divisor));
  }
};

// The multiplier already includes the division. `zeros` takes away the zero points of all terms.
struct QuantizedMean : Summing {
  int32_t zeros, multiplier, zero;

  template <typename P, typename V>
  TMBENCH_INLINE V finish(V sum) const {
    return requantized<P>(offset<P>(sum, zeros), multiplier, zero);
  }
};

// If P::row is above 1, that many neighbouring elements are reduced to one result. Otherwise
// P::channels neighbours each have a result of their own.
template <typename Function>
struct Reduce {
  template <typename P, typename T>
  static TMBENCH_KERNEL void run(const T* input, T* output, const int32_t* numbers) {
    using Reduced = Nest<decltype(P::reduced), P::reduced, P::reduced_steps>;
    const auto function = with_numbers<Function>(numbers);
    const auto finish = [&](auto all) TMBENCH_LAMBDA { return function.template finish<P>(all); };
    const auto one_output = [&](const T* start) TMBENCH_LAMBDA {
      if constexpr (P::row > 1) {
        auto result = Lanes<1>::all(static_cast<T>(P::start));
        const auto take = [&](const T* at) TMBENCH_LAMBDA {
          result = combine_row<P, Function, P::lanes, P::row>(result, at);
        };
        Reduced::run(take, start);
        Lanes<1>::put(output, finish(result));
      } else {
        each_group<P, Function, T>([&](auto channels, int32_t first) TMBENCH_LAMBDA {
          Reduced::run([&](const T* at) TMBENCH_LAMBDA { channels.take(at); }, start + first);
          channels.put(output, finish);
        });
      }
    };
    Nest<decltype(P::kept), P::kept, P::kept_steps>::run(one_output, input);
  }
};

// If several elements are equal, the first one wins.
template <typename P, typename T>
TMBENCH_KERNEL void arg_extreme(const T* input, int32_t* output) {
  for (int32_t outer = 0; outer < P::outer; ++outer, input += P::length * P::inner) {
    for (const T* line = input; line != input + P::inner; ++line) {
      int32_t best = 0;
      T record = *line;
      TMBENCH_UNROLL_BY(2)
      for (int32_t i = 1; i < P::length; ++i) {
        const T value = line[i * P::inner];
        if (P::largest ? value > record : value < record) {
          best = i;
          record = value;
        }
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
