// Depthwise convolution of int16 inputs by int8 weights with the DSP extension.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../depthwise.h"
#include "../simd/dsp.h"

namespace tmbench {

struct DspWideDepthwise;

// Computes four channels of a pixel at a time. A block's weights are a word for each tap, and its
// table has each channel's bias, multiplier and shift. If the channels do not divide by four, the
// last block overlaps the one before. A block visits P::together pixels in turn, so that its
// weights stay in the flash's cache.
template <typename P>
struct DepthwiseLine<P, DspWideDepthwise> {
  static TMBENCH_KERNEL void run(const int16_t* input, const int8_t* weights, const int64_t*,
                                 const int32_t* table, int16_t* output) {
    constexpr int kStride = P::stride_x * P::channels;
    TMBENCH_UNROLL_BY(1)
    for (int start = 0; start < P::output_width; start += P::together) {
      TMBENCH_UNROLL_BY(1)
      for (int next = 0; next < P::channels; next += 4) {
        const int first = P::channels % 4 && next + 4 > P::channels ? P::channels - 4 : next;
        pixels(input + start * kStride + first, weights + next * P::taps_y * P::taps_x,
               table + 3 * next, output + start * P::channels + first);
      }
    }
  }

  static TMBENCH_KERNEL void pixels(const int16_t* input, const int8_t* weights,
                                    const int32_t* table, int16_t* output) {
    const int16_t* const end = output + P::together * P::channels;
    TMBENCH_UNROLL_BY(1)
    for (; output != end; output += P::channels, input += P::stride_x * P::channels) {
      asm volatile("" : : : "memory");  // or the compiler would copy the constants to the stack
      int32_t sums[] = {table[0], table[3], table[6], table[9]};
      TMBENCH_UNROLL_BY(3)
      for (int y = 0; y < P::taps_y; ++y) {
        TMBENCH_UNROLL_BY(5)
        for (int x = 0; x < P::taps_x; ++x) {
          add(input + y * P::tap_step_y + x * P::tap_step_x, weights + 4 * (y * P::taps_x + x),
              sums);
        }
      }
      TMBENCH_UNROLL
      for (int lane = 0; lane < 4; ++lane) {
        output[lane] = to_output(sums[lane], table + 3 * lane + 1);
      }
    }
  }

  // The shift leaves the last bit that it drops in the carry flag, which then rounds.
  static TMBENCH_INLINE int16_t to_output(int32_t sum, const int32_t* scale) {
    asm("smmul %0, %0, %1\n asrs %0, %0, %2\n adc %0, %0, #0"
        : "+&r"(sum)
        : "r"(scale[0]), "r"(scale[1])
        : "cc");
    return static_cast<int16_t>(clamp<P::low, P::high>(sum));
  }

  static TMBENCH_INLINE void add(const int16_t* tap, const int8_t* weights, int32_t (&sums)[4]) {
    uint32_t factors = load_word(weights), spare;
    asm volatile(
        "sxtb16 %5, %4, ror #8\n sxtb16 %4, %4\n"
        "smlatb %1, %6, %5, %1\n smlabb %0, %6, %4, %0\n"
        "smlabt %2, %7, %4, %2\n smlatt %3, %7, %5, %3"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]), "+r"(factors), "=&r"(spare)
        : "r"(load_word(tap)), "r"(load_word(tap + 2))
        : "memory");
  }
};

}  // namespace tmbench
