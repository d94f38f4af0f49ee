// float32 products with a scalar FPU, whose 32 registers hold 16 sums and their operands.
#pragma once

#include "../product.h"
#include "../simd/fpu.h"

namespace tmbench {

struct FpuRows;

// If P::interleaved, a block's weights are [position][channel]. Otherwise they are
// [channel][position].
template <typename P>
struct Product<P, FpuRows> : Unstaged {
  template <int kRows, int kLanes, int kBlocks>
  static TMBENCH_KERNEL void run(const float* const* rows, const float* weights, const float* bias,
                                 const int32_t*, float* output) {
    constexpr int kProducts = P::chained ? 32 : 64;  // in the loop: an M4's code cache is small
    constexpr int kFit = kProducts / (kRows * kLanes) < 8 ? kProducts / (kRows * kLanes) : 8;
    constexpr int kUnrolled = P::depth < kFit ? P::depth : kFit;
    TMBENCH_UNROLL_BY(1)
    for (int first = 0; first < kBlocks * kLanes; first += kLanes) {
      float sums[kRows][kLanes] = {};
      const float* at[kRows];
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) at[row] = rows[row];
      const float* factors = weights + first * P::depth;
      const float* end = at[0] + P::depth / kUnrolled * kUnrolled;
      // GCC would write two passes out, and they would not fit the cache.
      if constexpr (P::chained && P::depth / kUnrolled == 2) asm("" : "+r"(end));
      TMBENCH_UNROLL_BY(1)
      do {
        align_code();
        steps<kUnrolled>(at, factors, sums);
      } while (at[0] != end);
      steps<P::depth % kUnrolled>(at, factors, sums);
      put_sums<P>(sums, bias + (P::has_bias ? first : 0), output + first, P::output_step);
    }
  }

  template <int kCount, int kRows, int kLanes>
  static TMBENCH_INLINE void steps(const float* (&at)[kRows], const float*& weights,
                                   float (&sums)[kRows][kLanes]) {
    constexpr int kNext = P::interleaved ? kLanes : 1, kAcross = P::interleaved ? 1 : P::depth;
    constexpr int kTogether = kLanes % 2 ? kLanes : kRows > 1 && P::chained ? 2 : kLanes;
    // A single row's values are loaded together, so that the loads seldom change from RAM to flash.
    constexpr bool kAhead = kRows == 1 && P::chained;
    [[maybe_unused]] float ahead[kCount + 1];
    TMBENCH_UNROLL
    for (int k = 0; k < (kAhead ? kCount : 0); ++k) ahead[k] = load_in_turn(at[0] + k);
    TMBENCH_UNROLL
    for (int k = 0; k < kCount; ++k) {
      float factors[kLanes], values[kRows];
      TMBENCH_UNROLL
      for (int i = 0; i < kLanes; ++i) factors[i] = load_in_turn(weights + k * kNext + i * kAcross);
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        values[row] = kAhead ? ahead[k] : load_in_turn(at[row] + k);
      }
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        float same[kTogether];
        TMBENCH_UNROLL
        for (float& value : same) value = values[row];
        TMBENCH_UNROLL
        for (int lane = 0; lane < kLanes; lane += kTogether) {
          add_products<P::quick_vmla, kTogether>(sums[row] + lane, same, factors + lane);
        }
      }
    }
    TMBENCH_UNROLL
    for (int row = 0; row < kRows; ++row) at[row] += kCount;
    weights += kCount * kNext;
  }
};

}  // namespace tmbench
