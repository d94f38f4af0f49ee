// A fully connected layer whose input arrives a few rows at a time. Each channel has a running sum.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "sums.h"
#include "values.h"

namespace tmbench {

// Adds the products of the next kCount inputs, which fill at most one vector, for kChannels.
template <typename P, int kCount, int kChannels, typename Sum>
TMBENCH_INLINE void add_products(const typename P::Input*& input,
                                 const typename P::Weight*& weights, Sum (&sums)[kChannels]) {
  using L = Lanes<P::lanes, kCount>;
  const auto values = L::next(input);
  TMBENCH_UNROLL
  for (int channel = 0; channel < kChannels; ++channel) {
    if constexpr (P::lanes > 1) {
      sums[channel] = dot(sums[channel], values, L::next(weights));
    } else {
      sums[channel] = multiply_add(sums[channel], operand<P::input_offset>(values),
                                   operand<P::weight_offset>(*weights++));
    }
  }
}

template <typename P, int kChannels>
TMBENCH_INLINE void take_block(const typename P::Input* input, const typename P::Weight*& weights,
                               typename P::Sum* totals) {
  typename P::Sum sums[kChannels];
  TMBENCH_UNROLL
  for (int channel = 0; channel < kChannels; ++channel) sums[channel] = totals[channel];
  TMBENCH_UNROLL_BY(4)
  for (int i = 0; i < P::count / P::lanes; ++i) add_products<P, P::lanes>(input, weights, sums);
  if constexpr (P::count % P::lanes > 0) add_products<P, P::count % P::lanes>(input, weights, sums);
  TMBENCH_UNROLL
  for (int channel = 0; channel < kChannels; ++channel) totals[channel] = sums[channel];
}

// Takes in P::count inputs. Their weights come in blocks of P::block channels, which take turns
// with a vector of weights each.
template <typename P>
TMBENCH_KERNEL void take_products(const typename P::Input* input, const typename P::Weight* weights,
                                  typename P::Sum* totals) {
  constexpr int kWhole = P::channels / P::block * P::block;
  TMBENCH_UNROLL_BY(1)
  for (int first = 0; first < kWhole; first += P::block) {
    take_block<P, P::block>(input, weights, totals + first);
  }
  if constexpr (kWhole < P::channels) {
    take_block<P, P::channels - kWhole>(input, weights, totals + kWhole);
  }
}

template <typename P>
TMBENCH_KERNEL void outputs_of_sums(const typename P::Sum* totals, const typename P::Sum* bias,
                                    const int32_t* scales, typename P::Output* output) {
  TMBENCH_UNROLL_BY(1)
  for (int channel = 0; channel < P::channels; ++channel) {
    auto sum = totals[channel];
    if constexpr (P::has_bias) sum = wrapping_add(sum, bias[channel]);
    output[channel] = to_output<P>(sum, scales + channel * P::scale_words);
  }
}

}  // namespace tmbench
