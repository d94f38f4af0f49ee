// The half of SVDF that works along time. An ordinary product has made the newest features.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "elementwise.h"

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#include "simd/dsp_svdf.h"
#elif defined(__thumb__) && !defined(__thumb2__)
#include "simd/thumb1_svdf.h"
#endif

namespace tmbench {

template <typename P, typename T>
int32_t slide_words(int32_t sum, T* history, T newest, const T* weights);  // in simd/dsp_svdf.h

// Moves a filter's history on by one step, and adds its dot product with the weights to the sum.
// P::in_words says that a history is whole words, which the DSP extension then works on.
template <typename P, typename Sum, typename T>
TMBENCH_INLINE Sum slide(Sum sum, T* history, T newest, const T* weights) {
  constexpr int kLanes = kLanesFor<P::lanes, T>;
#if defined(__thumb__) && !defined(__thumb2__)
  if constexpr (sizeof(T) == 2 && P::memory % 2 == 0 && P::memory <= 32) {
    return slide_halfwords<P::memory>(sum, history, newest, weights);
  }
#endif
  if constexpr (P::in_words) {
    return slide_words<P>(sum, history, newest, weights);
  } else if constexpr (kLanes > 1) {
    constexpr int kEnd = (P::memory - 1) % kLanes;  // the lane that takes the newest value
    const T* later = history + 1;
    TMBENCH_UNROLL_BY(4)
    for (int32_t i = 0; i < (P::memory - 1) / kLanes; ++i) {
      const auto values = Lanes<kLanes>::next(later);
      Lanes<kLanes>::put(history, values);
      sum = dot(sum, values, Lanes<kLanes>::next(weights));
    }
    auto values = Lanes<kLanes, kEnd>::next(later);
    values[kEnd] = newest;
    Lanes<kLanes, kEnd + 1>::put(history, values);
    return dot(sum, values, Lanes<kLanes, kEnd + 1>::next(weights));
  } else {
    TMBENCH_UNROLL_BY(8)
    for (int32_t i = 0; i < P::memory - 1; ++i) {
      history[i] = history[i + 1];
      sum = multiply_add(sum, Lanes<1>::all(history[i]), Lanes<1>::all(weights[i]));
    }
    history[P::memory - 1] = newest;
    return multiply_add(sum, Lanes<1>::all(newest), Lanes<1>::all(weights[P::memory - 1]));
  }
}

// The state has P::memory values for each filter, oldest first, and a unit sums P::rank filters.
// The bias already makes up for the state's zero point.
template <typename P, typename T, typename Sum, typename Output>
TMBENCH_KERNEL void svdf(const T* features, const T* weights, const Sum* bias, T* state,
                         Output* output) {
  constexpr int kUnits = P::scaled && P::lanes > 1 ? 4 : 1;  // how many are rescaled together
  for (int32_t batch = 0; batch < P::batches; ++batch) {
    const T* factors = weights;
    const Sum* biases = bias;
    const auto next_unit = [&](Sum sum) TMBENCH_LAMBDA {
      for (int32_t i = 0; i < P::rank; ++i, state += P::memory, factors += P::memory) {
        sum = slide<P>(sum, state, static_cast<T>(*features++ + P::state_zero), factors);
      }
      return sum;
    };
    each_block<kUnits, P::units>([&](auto block) TMBENCH_LAMBDA {
      auto sums = block.next(biases);
      if constexpr (!P::scaled || P::lanes == 1) {  // GCC 8 cannot test kUnits in a lambda
        sums = next_unit(sums);
      } else {
        auto parts = sums;
        TMBENCH_UNROLL
        for (int i = 0; i < decltype(block)::kUsed; ++i) parts[i] = next_unit(0);
        sums += parts;
      }
      if constexpr (P::scaled) sums = plus(rescale<P::shift>(sums, P::multiplier), P::zero);
      block.put(output, limit<P>(sums));
    });
  }
}

}  // namespace tmbench
