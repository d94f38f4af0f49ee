// int16 rows by int8 weights, on any core that multiplies several 16-bit pairs at once.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../product.h"

namespace tmbench {

// A step takes Step::kRun positions, and the weights have a run of that many for each channel.
// Step has inputs(pointer) and weights(pointer), which both move the pointer on, and
// dot(sum, inputs, weights). Step::kAlternates says that loads and products should take turns.
template <typename P, typename Step>
struct WideSums : Unstaged {
  // The products of this many steps fit into 32 bits, whatever their values are.
  static constexpr int kSafeSteps = 256 / Step::kRun;
  static constexpr int kSteps = P::depth / Step::kRun;

  // If P::high_word, the scales leave the output in the product's high word, which saves a shift.
  template <typename, typename Sum>
  static TMBENCH_INLINE typename P::Output output(Sum sum, const int32_t* scale) {
    if constexpr (P::high_word) {
      const uint64_t product = static_cast<uint64_t>(sum) * static_cast<uint32_t>(scale[0]);
      const int32_t value = ((static_cast<int32_t>(product >> 32) >> scale[1]) + 1) >> 1;
      return static_cast<typename P::Output>(clamp<P::low, P::high>(value + P::zero_point));
    } else {
      return to_output<P>(sum, scale);
    }
  }

  template <int kRows, int kLanes, typename Partial>
  static TMBENCH_INLINE void add(const int16_t* const* rows, const int8_t* weights,
                                 Partial (&sums)[kRows][kLanes]) {
    constexpr int kChunk = sizeof(Partial) == 8 ? kSafeSteps : kSteps + 1;
    const int16_t* at[kRows];
    TMBENCH_UNROLL
    for (int row = 0; row < kRows; ++row) at[row] = rows[row];
    TMBENCH_UNROLL_BY(1)
    for (int chunk = 0; chunk < kSteps / kChunk; ++chunk) steps<kChunk>(at, weights, sums);
    steps<kSteps % kChunk>(at, weights, sums);
    for (int k = 0; k < P::depth % Step::kRun; ++k) {
      TMBENCH_UNROLL
      for (int i = 0; i < kRows * kLanes; ++i) {
        const int32_t value = at[i / kLanes][k];
        const int32_t weight = weights[i % kLanes * Step::kRun + Step::place(k)];
        sums[i / kLanes][i % kLanes] = multiply_add(sums[i / kLanes][i % kLanes], value, weight);
      }
    }
  }

  template <int kCount, int kRows, int kLanes, typename Partial>
  static TMBENCH_INLINE void steps(const int16_t* (&at)[kRows], const int8_t*& weights,
                                   Partial (&sums)[kRows][kLanes]) {
    int32_t parts[kRows * kLanes] = {};
    TMBENCH_UNROLL_BY(4)
    for (int step = 0; step < kCount; ++step) {
      decltype(Step::inputs(at[0])) values[kRows];
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        if (!Step::kAlternates) values[row] = Step::inputs(at[row]);
      }
      TMBENCH_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto factors = Step::weights(weights);
        TMBENCH_UNROLL
        for (int row = 0; row < kRows; ++row) {
          if (Step::kAlternates && lane == 0) values[row] = Step::inputs(at[row]);
          Step::dot(parts[row * kLanes + lane], values[row], factors);
        }
      }
    }
    TMBENCH_UNROLL
    for (int i = 0; i < kRows * kLanes; ++i) {
      sums[i / kLanes][i % kLanes] = wrapping_add(sums[i / kLanes][i % kLanes], Partial{parts[i]});
    }
  }
};

}  // namespace tmbench
