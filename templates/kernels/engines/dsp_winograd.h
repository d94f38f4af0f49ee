// int8 convolution with three taps in x, by Winograd's F(2, 3), which is exact in integers.
//
// A pair of neighbouring pixels reads the inputs d0 to d3, with the weights g0 to g2. From
//   m0 = (d0 - d2) g0,  m1 = (d1 + d2) (g0 + g1 + g2),
//   m2 = (d2 - d1) (g0 - g1 + g2),  m3 = (d1 - d3) g2,
// each summed over the taps in y and the input channels, the outputs are
//   m0 + (m1 + m2) / 2  and  (m1 - m2) / 2 - m3.
// The weights are transformed as they are read, so they take no more flash.
#pragma once

#include "../columns.h"
#include "../runs.h"
#include "../simd/dsp_stager.h"

namespace tmbench {

struct DspWinograd {
  // A step takes two input channels. The scratch starts with the transformed inputs, as
  // [group of four pixel pairs][m][step][pair]. The weights follow, as [m][step][output channel].
  template <typename P>
  static constexpr int kSteps = P::taps_y * P::tap_depth / 2;

  template <typename P>
  static TMBENCH_KERNEL void convolve(const int8_t* input, const int8_t* weights,
                                      const int32_t* table, int32_t* scratch, int8_t* output) {
    constexpr int kPixelPairs = P::batches * P::output_height * P::output_width / 2;
    int32_t* const factors = scratch + 4 * P::pixel_pairs * kSteps<P>;
    void* const padding = factors + 8 * kSteps<P>;
    fill_run<P::tap_depth, 4, false, P::padding>(padding);
    TMBENCH_UNROLL_BY(1)
    for (int first = 0; first < kPixelPairs; first += P::pixel_pairs) {
      const int count = part_size<kPixelPairs, P::pixel_pairs>(first);
      TMBENCH_UNROLL_BY(1)
      for (int i = 0; i < count; ++i) {
        transform_inputs<P>(input, first + i, static_cast<const int8_t*>(padding),
                            scratch + i / 4 * 16 * kSteps<P> + i % 4);
      }
      TMBENCH_UNROLL_BY(1)
      for (int channel = 0; channel < P::channels; channel += 2) {
        transform_weights<P>(weights + channel * 6 * kSteps<P>, factors);
        int8_t* to = output + 2 * first * P::output_step + channel;
        multiply<P>(scratch, table + 3 * channel, to, to + 2 * count * P::output_step);
      }
    }
  }

  static TMBENCH_INLINE uint32_t add_halves(uint32_t a, uint32_t b) {
    asm("sadd16 %0, %1, %2" : "=r"(a) : "r"(a), "r"(b) : "cc");
    return a;
  }

  static TMBENCH_INLINE uint32_t subtract_halves(uint32_t a, uint32_t b) {
    asm("ssub16 %0, %1, %2" : "=r"(a) : "r"(a), "r"(b) : "cc");
    return a;
  }

  static TMBENCH_INLINE uint32_t widened(uint32_t word, int step) {
    return step ? odd_bytes(word) : even_bytes(word);
  }

  template <typename P>
  static TMBENCH_INLINE void transform_inputs(const int8_t* input, int pair, const int8_t* padding,
                                              void* place) {
    constexpr int kAcross = P::output_width / 2, kNext = 4 * kSteps<P>;
    const int line = pair / kAcross, left = pair % kAcross * 2 - P::pad_x;
    const int top = line % P::output_height * P::stride_y - P::pad_y;
    const int8_t* image = input + line / P::output_height * P::height * P::width * P::pixel_step;
    auto* to = static_cast<StagedWord*>(place);
    TMBENCH_UNROLL_BY(1)
    for (int tap = 0; tap < P::taps_y; ++tap) {
      const int y = top + tap * P::dilation_y;
      const int8_t* from[4];
      TMBENCH_UNROLL
      for (int i = 0; i < 4; ++i) {
        const bool inside = y >= 0 && y < P::height && left + i >= 0 && left + i < P::width;
        from[i] = inside ? image + (y * P::width + left + i) * P::pixel_step : padding;
      }
      TMBENCH_UNROLL_BY(1)
      for (int at = 0; at < P::tap_depth; at += 4) {
        uint32_t words[4];
        TMBENCH_UNROLL
        for (int i = 0; i < 4; ++i) words[i] = load_word(from[i] + at);
        TMBENCH_UNROLL
        for (int step = 0; step < 2; ++step, to += 4) {
          const uint32_t d1 = widened(words[1], step), d2 = widened(words[2], step);
          to[0] = subtract_halves(widened(words[0], step), d2);
          to[kNext] = add_halves(d1, d2);
          to[2 * kNext] = subtract_halves(d2, d1);
          to[3 * kNext] = subtract_halves(d1, widened(words[3], step));
        }
      }
    }
  }

  // For each four positions, the weights are g0, g1 and g2 of one channel, then of the other.
  template <typename P>
  static TMBENCH_KERNEL void transform_weights(const int8_t* from, void* place) {
    constexpr int kNext = 2 * kSteps<P>;
    auto* to = static_cast<StagedWord*>(place);
    TMBENCH_UNROLL_BY(1)
    for (const int8_t* end = from + 12 * kSteps<P>; from != end; from += 24, to += 4) {
      uint32_t words[6];
      TMBENCH_UNROLL
      for (int i = 0; i < 6; ++i) words[i] = load_word(from + 4 * i);
      TMBENCH_UNROLL
      for (int i = 0; i < 4; ++i) {
        const uint32_t* taps = words + i / 2 * 3;
        const int step = i % 2, at = 2 * step + i / 2;
        const uint32_t g0 = widened(taps[0], step), g2 = widened(taps[2], step);
        to[at] = g0;
        to[at + 3 * kNext] = g2;
        const uint32_t ends = add_halves(g0, g2), g1 = widened(taps[1], step);
        to[at + kNext] = add_halves(ends, g1);
        to[at + 2 * kNext] = subtract_halves(ends, g1);
      }
    }
  }

  // P::multiply is assembly that tmbench writes for the layer's shape. The table has each channel's
  // bias, multiplier and shift.
  template <typename P>
  static TMBENCH_KERNEL void multiply(const void* scratch, const void* table, void* output,
                                      const void* end) {
    P::multiply(scratch, table, output, end);
  }
};

}  // namespace tmbench
