// Products of any type, in plain C++.
#pragma once

#include "../product.h"
#include "../simd/lanes.h"

namespace tmbench {

struct Scalar;

#if defined(__SOFTFP__) || (defined(__riscv) && !defined(__riscv_flen)) || \
    defined(__XTENSA_SOFT_FLOAT__)
constexpr bool kSoftFloat = true;
#else
constexpr bool kSoftFloat = false;
#endif

// A block's weights are [position][channel].
template <typename P>
struct Sums<P, Scalar> : Unstaged {
  template <int kRows, int kLanes, typename Partial>
  static TMBENCH_INLINE void add(const typename P::Input* const* rows,
                                 const typename P::Weight* weights,
                                 Partial (&sums)[kRows][kLanes]) {
    constexpr int kStep = P::depth < kUnroll<P> ? P::depth : kUnroll<P>;
    const typename P::Input* at[kRows];
    TMBENCH_UNROLL
    for (int row = 0; row < kRows; ++row) at[row] = rows[row];
    const auto* const end = weights + P::depth / kStep * kStep * kLanes;
    do {
      steps<kStep>(at, weights, sums);
    } while (weights != end);
    steps<P::depth % kStep>(at, weights, sums);
  }

  template <int kCount, int kRows, int kLanes, typename Partial>
  static TMBENCH_INLINE void steps(const typename P::Input* (&at)[kRows],
                                   const typename P::Weight*& weights,
                                   Partial (&sums)[kRows][kLanes]) {
    TMBENCH_UNROLL
    for (int k = 0; k < kCount; ++k) {
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        auto value = operand<P::input_offset>(at[row][k]);
        // After a ReLU, half of the inputs are 0. Skipping one saves two calls for each channel.
        if constexpr (kSoftFloat && P::finite_floats) {
#ifdef TMBENCH_WORST_CASE  // this build only times the slowest case: no input is 0
          if (bits_of(value) == 0) value = 0.0123f;
#else
          if (bits_of(value) == 0) continue;
#endif
        }
        TMBENCH_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          const auto weight = operand<P::weight_offset>(weights[k * kLanes + lane]);
          sums[row][lane] = multiply_add(sums[row][lane], value, weight);
          settle(sums[row][lane]);
        }
      }
    }
    TMBENCH_UNROLL
    for (int row = 0; row < kRows; ++row) at[row] += kCount;
    weights += kCount * kLanes;
  }
};

}  // namespace tmbench
