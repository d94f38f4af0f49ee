// int8 depthwise convolution with the DSP extension, one channel at a time along a line.
//
// The inner loops are members of P, which tmbench writes in assembly for the layer's shape.
#pragma once

#include "../depthwise.h"
#include "../simd/dsp.h"

namespace tmbench {

struct DspFilter;

// With a depth multiplier, each input channel has several outputs. One call of line() makes one of
// those for every input channel, at every P::phases-th pixel.
template <typename P>
struct DepthwiseLine<P, DspFilter> {
  static TMBENCH_INLINE void run(const int8_t* input, const int8_t* weights, const int32_t*,
                                 const int32_t* table, int8_t* output) {
    TMBENCH_UNROLL_BY(1)
    for (int copy = 0; copy < P::output_channels / P::channels; ++copy) {
      TMBENCH_UNROLL_BY(1)
      for (int phase = 0; phase < P::phases; ++phase) {
        const int8_t* from = input + phase * P::channels;
        int8_t* to = output + phase * P::output_channels + copy;
        if (phase < P::longer_phases) {
          line<(P::longer_phases > 0)>(from, weights, table, to);
        } else {
          line<false>(from, weights, table, to);
        }
      }
      weights += P::channels * P::weight_bytes;
      table += P::channels * 3;
    }
  }

  template <bool kLonger>
  static TMBENCH_KERNEL void line(const void* input, const void* weights, const void* table,
                                  void* output) {
    if constexpr (kLonger) {
      P::longer_line(input, weights, table, output);
    } else {
      P::line(input, weights, table, output);
    }
  }
};

}  // namespace tmbench
