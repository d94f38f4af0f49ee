// int8 products of one row, for cores that load only unsigned bytes in one instruction.
//
// The weights are stored with 128 added, so 128 times the row's total is subtracted again. A block
// is [position][lane], with whole words of lanes.
#pragma once

#include "../product.h"
#include "../simd/thumb1_row.h"

namespace tmbench {

struct ScalarRow;

template <typename P>
struct Product<P, ScalarRow> : Unstaged {
  template <int kRows, int kLanes, int kBlocks>
  static TMBENCH_KERNEL void run(const int8_t* const* rows, const int8_t* weights,
                                 const int32_t* bias, const int32_t* scales,
                                 typename P::Output* output) {
    constexpr int kStored = (kLanes + 3) / 4 * 4;
    const int8_t* const row = rows[0];
    int32_t total = 0;
    TMBENCH_UNROLL_BY(8)
    for (int k = 0; k < P::depth; ++k) total += row[k];
    const int32_t excess = wrapping_multiply(total, -128);
    TMBENCH_UNROLL_BY(1)
    for (int first = 0; first < kBlocks * kLanes; first += kLanes) {
      int32_t sums[kStored];
#ifdef TMBENCH_THUMB1
      sum_row<kStored / 4, P::depth>(row, weights + first * P::depth, sums);
#else
      add<kLanes, kStored>(row, weights + first * P::depth, sums);
#endif
      TMBENCH_UNROLL_BY(1)
      for (int lane = 0; lane < kLanes; ++lane, scales += P::scale_words) {
        const int32_t sum = wrapping_add(wrapping_add(sums[lane], excess), *bias++);
        const int32_t scale[] = {scales[0], P::scale_words ? scales[1] : P::shared_shift};
        *output++ = ChannelOutputs<P>(scale)(sum);
      }
    }
  }

  template <int kLanes, int kStored>
  static TMBENCH_KERNEL void add(const int8_t* row, const int8_t* weights, int32_t* to) {
    int32_t sums[kLanes] = {};
    TMBENCH_UNROLL_BY(1)
    for (const int8_t* end = row + P::depth / 4 * 4; row != end; row += 4, weights += 4 * kStored) {
      steps<4, kStored>(row, weights, sums);
    }
    steps<P::depth % 4, kStored>(row, weights, sums);
    TMBENCH_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) to[lane] = sums[lane];
  }

  template <int kCount, int kStored, int kLanes>
  static TMBENCH_INLINE void steps(const int8_t* row, const int8_t* weights,
                                   int32_t (&sums)[kLanes]) {
    TMBENCH_UNROLL
    for (int k = 0; k < kCount; ++k) {
      const int32_t value = row[k];
      TMBENCH_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto weight = static_cast<uint8_t>(weights[k * kStored + lane]);
        sums[lane] = multiply_add(sums[lane], value, weight);
        settle(sums[lane]);
      }
    }
  }
};

}  // namespace tmbench
