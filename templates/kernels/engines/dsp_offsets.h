// int8 products with the DSP extension, which subtract a zero point from both operands as they
// widen them. The weights are read in the model's order, so they may be the output of another
// layer.
#pragma once

#include "../product.h"
#include "../simd/dsp.h"

namespace tmbench {

struct DspOffsets;

// For every four positions, the tile has a word with positions 0 and 2 of each row, and then a word
// with positions 1 and 3 of each row.
template <typename P>
struct Sums<P, DspOffsets> : Staged<uint32_t> {
  static constexpr int kWords = P::depth / 4, kRest = P::depth % 4;

  template <int kOffset, int kRotation>
  static TMBENCH_INLINE uint32_t widened(uint32_t word) {
    asm volatile("sxtab16 %0, %1, %2, ror #%c3"
                 : "=r"(word)
                 : "r"((kOffset & 0xFFFF) * 0x10001u), "r"(word), "n"(kRotation));
    return word;
  }

  // This takes the same steps as the macros of simd/dsp.h.
  template <typename>
  static TMBENCH_INLINE typename P::Output output(int32_t sum, const int32_t* scale) {
    if constexpr (P::shifts_right) {
      asm("smmlar %0, %0, %1, %0" : "+r"(sum) : "r"(wrapping_shift_left(scale[0], 1)));
      asm("add %0, %0, %0, asr #31\n asrs %0, %0, %1\n adc %0, %0, %2"
          : "+&r"(sum)
          : "r"(scale[1]), "rI"(P::zero_point)
          : "cc");
      return static_cast<typename P::Output>(clamp<P::low, P::high>(sum));
    } else {
      return to_output<P>(sum, scale);
    }
  }

  static TMBENCH_INLINE void stage(const int8_t* row, int index, void* tile) {
    uint32_t* to = static_cast<uint32_t*>(tile) + index;
    TMBENCH_UNROLL_BY(2)
    for (int i = 0; i < kWords; ++i, row += 4, to += 2 * P::rows) {
      const uint32_t word = load_word(row);
      to[0] = widened<P::input_offset, 0>(word);
      to[P::rows] = widened<P::input_offset, 8>(word);
    }
    if constexpr (kRest > 0) {
      // The positions past the end must be 0, whatever the weights are there.
      const uint32_t word = load_word<kRest>(row);
      to[0] = widened<P::input_offset, 0>(word) & (kRest > 2 ? ~0u : 0xFFFFu);
      to[P::rows] = widened<P::input_offset, 8>(word) & (kRest > 1 ? 0xFFFFu : 0u);
    }
  }

  template <int kRows>
  static TMBENCH_INLINE void add(const uint32_t* tile, const int8_t* weights,
                                 int32_t (&sums)[kRows][1]) {
    constexpr int kUnrolled = kWords <= 6 ? kWords : 4;
    if constexpr (kWords > 0) {
      const int8_t* const end = weights + kWords / kUnrolled * kUnrolled * 4;
      do {
        steps<kUnrolled, 4>(tile, weights, sums);
      } while (weights != end);
      steps<kWords % kUnrolled, 4>(tile, weights, sums);
    }
    if constexpr (kRest > 0) steps<1, kRest>(tile, weights, sums);
  }

  template <int kCount, int kBytes, int kRows>
  static TMBENCH_INLINE void steps(const uint32_t*& tile, const int8_t*& weights,
                                   int32_t (&sums)[kRows][1]) {
    // Volatile keeps the loads in this order, and keeps the compiler from joining them into LDRD.
    const volatile uint32_t* from = tile;
    TMBENCH_UNROLL
    for (int step = 0; step < kCount; ++step) {
      const uint32_t word = load_word<kBytes>(weights + 4 * step);
      TMBENCH_UNROLL
      for (int half = 0; half < 2; ++half, from += P::rows) {
        uint32_t values[kRows];
        TMBENCH_UNROLL
        for (int row = 0; row < kRows; ++row) values[row] = from[row];
        const uint32_t factors =
            half ? widened<P::weight_offset, 8>(word) : widened<P::weight_offset, 0>(word);
        TMBENCH_UNROLL
        for (int row = 0; row < kRows; ++row) {
          asm volatile("smlad %0, %1, %2, %0"
                       : "+r"(sums[row][0])
                       : "r"(values[row]), "r"(factors));
        }
      }
    }
    tile += 2 * kCount * P::rows;
    weights += 4 * kCount;
    // Without this, the compiler keeps a row's inputs on the stack for the next channel.
    asm("" : "+r"(tile));
  }
};

}  // namespace tmbench
