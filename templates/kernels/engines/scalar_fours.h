// int8 products of one row, four in two 32-bit multiplications, for the Cortex-M0 and M0+.
//
// A word holds four weights of a channel, each with 128 added, as u0 to u3. With
//   a = u0 + 65536 * u2  and  b = u1 + 65536 * u3,
// the sum a * (x2 + 65536 * x0) + b * (x3 + 65536 * x1) has their dot product with the inputs x0 to
// x3 in its upper half. The word is a + 256 * b, and with the bytes of each half swapped it is
// b + 256 * a. So neither a nor b is ever made: the tile has two factors that give the same sum
// from those two words, and a constant that takes the 128 away and rounds off the lower half.
//
// Each dot product must fit 16 bits. A large weight that would break that is stored as 0 here, and
// is applied afterwards from a separate list.
#pragma once

#include "../columns.h"
#include "../simd/thumb1_fours.h"

namespace tmbench {

struct ScalarFours {
  static constexpr int kLanes = 4;

  // For each batch of P::batch channels, and each segment of P::segment positions, the weights are
  // [block][four positions][lane]. For each batch, `large` has a count, and then that many words.
  // Each holds a position in 16 bits, a channel in 8 and a weight in 8.
  template <typename P>
  static TMBENCH_KERNEL void multiply(const int8_t* input, const uint32_t* weights,
                                      const uint32_t* large, const int32_t* bias,
                                      const int32_t* scales, uint32_t* tile, int32_t* sums,
                                      typename P::Output* output) {
    constexpr int kWhole = P::depth / P::segment * P::segment;
    TMBENCH_UNROLL_BY(1)
    for (int first = 0; first < P::channels; first += P::batch) {
      const int count = part_size<P::channels, P::batch>(first);
      int32_t* const end = sums + (count + kLanes - 1) / kLanes * kLanes;
      TMBENCH_UNROLL_BY(4)
      for (int32_t* sum = sums; sum != end; ++sum) *sum = *bias++;
      TMBENCH_UNROLL_BY(1)
      for (int at = 0; at < kWhole; at += P::segment) {
        if (first == 0 || P::depth > P::segment) stage<P::segment>(input + at, tile);
        weights = add_fours<(P::segment + 3) / 4>(tile, weights, sums, end);
      }
      if constexpr (kWhole < P::depth) {
        stage<P::depth - kWhole>(input + kWhole, tile);
        weights = add_fours<(P::depth - kWhole + 3) / 4>(tile, weights, sums, end);
      }
      large = add_large(input, large, sums);
      write<P>(sums, count, scales + first * P::scale_words, output + first);
    }
  }

  template <int kCount>
  static TMBENCH_KERNEL void stage(const int8_t* x, uint32_t* tile) {
    TMBENCH_UNROLL_BY(1)
    for (const int8_t* end = x + kCount / 4 * 4; x != end; x += 4, tile += 3) {
      stage_four(x[0], x[1], x[2], x[3], tile);
    }
    constexpr int kLeft = kCount % 4;
    if constexpr (kLeft > 0) stage_four(x[0], kLeft > 1 ? x[1] : 0, kLeft > 2 ? x[2] : 0, 0, tile);
  }

  static TMBENCH_INLINE void stage_four(int32_t x0, int32_t x1, int32_t x2, int32_t x3,
                                        uint32_t* to) {
    const auto for_a = static_cast<uint32_t>(x2 + 65536 * x0);
    const auto for_b = static_cast<uint32_t>(x3 + 65536 * x1);
    // In 32 bits, 65537 is the inverse of 1 - 256 * 256.
    to[0] = (for_a - 256 * for_b) * 65537;
    to[1] = (for_b - 256 * for_a) * 65537;
    to[2] = 32768 - 0x800080 * (for_a + for_b);
  }

  static TMBENCH_INLINE const uint32_t* add_large(const int8_t* input, const uint32_t* large,
                                                  int32_t* sums) {
    const uint32_t* const end = large + 1 + *large;
    TMBENCH_UNROLL_BY(1)
    while (++large != end) {
      int32_t& sum = sums[*large >> 8 & 0xFF];
      sum = multiply_add(sum, input[*large >> 16], static_cast<int8_t>(*large));
    }
    return end;
  }

  template <typename P>
  static TMBENCH_KERNEL void write(const int32_t* sums, int count, const int32_t* scales,
                                   typename P::Output* output) {
    const ScalarOutputs<P> shared(scales);
    TMBENCH_UNROLL_BY(1)
    for (const int32_t* end = sums + count; sums != end; scales += P::scale_words) {
      (P::scale_words ? ScalarOutputs<P>(scales) : shared).write(*sums++, output++);
    }
  }
};

}  // namespace tmbench
