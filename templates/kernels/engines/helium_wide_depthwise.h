// Depthwise convolution of int16 inputs by int8 weights with Helium.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../depthwise.h"
#include "../values.h"

namespace tmbench {

struct HeliumWideDepthwise;

// It computes eight channels of two pixels at a time. The sums of the even channels are in one
// vector, and those of the odd channels in another.
//
// A block's weights are its eight for each tap. Its table holds the biases, the multipliers and the
// shifts to the left, each for the even channels and then for the odd. If the channels do not
// divide by eight, the last block overlaps the one before.
template <typename P>
struct DepthwiseLine<P, HeliumWideDepthwise> {
  static constexpr int kStride = P::stride_x * P::channels;

  static TMBENCH_KERNEL void run(const int16_t* input, const int8_t* weights, const int64_t*,
                                 const int32_t* table, int16_t* output) {
    TMBENCH_UNROLL_BY(1)
    for (int pair = 0; pair < P::output_width / 2; ++pair) {
      pixels<2>(input, weights, table, output);
      input += 2 * kStride;
      output += 2 * P::channels;
    }
    if constexpr (P::output_width % 2) pixels<1>(input, weights, table, output);
  }

  template <int kPixels>
  static TMBENCH_INLINE void pixels(const int16_t* input, const int8_t* weights,
                                    const int32_t* table, int16_t* output) {
    TMBENCH_UNROLL_BY(1)
    for (int next = 0; next < P::channels; next += 8) {
      const int first = P::channels % 8 ? smaller(next, P::channels - 8) : next;
      Words even[kPixels], odd[kPixels];
      even[0] = Lanes<4>::next(table);
      odd[0] = Lanes<4>::next(table);
      even[kPixels - 1] = even[0];
      odd[kPixels - 1] = odd[0];
      TMBENCH_UNROLL_BY(1)
      for (int y = 0; y < P::taps_y; ++y) {
        TMBENCH_UNROLL_BY(8)
        for (int x = 0; x < P::taps_x; ++x) {
          add(input + first + y * P::tap_step_y + x * P::tap_step_x, weights, even, odd);
        }
      }
      scale(even, table);
      scale(odd, table);
      shift(even, table);
      shift(odd, table);
      TMBENCH_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        Halves values;
        asm volatile("vqmovnb.s32 %q0, %q1\n vqmovnt.s32 %q0, %q2"
                     : "=&w"(values)
                     : "w"(even[pixel]), "w"(odd[pixel]));
        int16_t* to = output + pixel * P::channels + first;
        Lanes<8>::put(to, saturated<P::low, P::high>(values));
      }
    }
  }

  // Products and additions take turns, so that they overlap.
  template <int kPixels>
  static TMBENCH_INLINE void add(const int16_t* tap, const int8_t*& weights, Words (&even)[kPixels],
                                 Words (&odd)[kPixels]) {
    const Halves factors = Lanes<8>::next(weights);
    TMBENCH_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      Words values, products;
      asm volatile(
          "vldrh.16 %q2, [%4]\n vmullb.s16 %q3, %q2, %q5\n vmullt.s16 %q2, %q2, %q5\n"
          "vadd.i32 %q0, %q0, %q3\n"
          : "+w"(even[pixel]), "+w"(odd[pixel]), "=&w"(values), "=&w"(products)
          : "r"(tap + pixel * kStride), "w"(factors)
          : "memory");
      odd[pixel] = accumulated(odd[pixel], values);
    }
  }

  template <int kPixels>
  static TMBENCH_INLINE void scale(Words (&sums)[kPixels], const int32_t*& table) {
    const Words multipliers = Lanes<4>::next(table);
    TMBENCH_UNROLL
    for (Words& sum : sums) asm volatile("vmulh.s32 %q0, %q0, %q1" : "+w"(sum) : "w"(multipliers));
  }

  template <int kPixels>
  static TMBENCH_INLINE void shift(Words (&sums)[kPixels], const int32_t*& table) {
    const Words shifts = Lanes<4>::next(table);
    TMBENCH_UNROLL
    for (Words& sum : sums) asm volatile("vrshl.s32 %q0, %q0, %q1" : "+w"(sum) : "w"(shifts));
  }
};

}  // namespace tmbench
