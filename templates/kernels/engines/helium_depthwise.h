// int8 depthwise convolution with Helium.
#pragma once

#include "../depthwise.h"
#include "../simd/assembly.h"

namespace tmbench {

struct HeliumDepthwise;

// The inner loops are members of P, which tmbench writes in assembly for the layer's shape.
template <typename P>
struct DepthwiseLine<P, HeliumDepthwise> {
  static TMBENCH_INLINE void run(const int8_t* input, const int8_t* weights, const int32_t*,
                                 const int32_t* table, int8_t* output) {
    constexpr int kDown = P::taps_y == 3 ? P::tap_step_y : 0;
    run(Lines<int8_t>{{input, input + kDown, input + 2 * kDown}}, weights, nullptr, table, output);
  }

  static TMBENCH_INLINE void run(const Lines<int8_t>& lines, const int8_t* weights, const int32_t*,
                                 const int32_t* table, int8_t* output) {
    constexpr int kPaired = P::output_width / 2 * 2;
    if constexpr (kPaired > 0) line<2>(&lines, weights, table, output);
    if constexpr (kPaired < P::output_width) {
      line<1>(&lines, weights, table, output + kPaired * P::channels);
    }
  }

  template <int kPixels>
  static TMBENCH_KERNEL void line(const void* lines, const void* weights, const void* table,
                                  void* output) {
    if constexpr (kPixels == 2) {
      P::pixel_pairs(lines, weights, table, output);
    } else {
      P::last_pixel(lines, weights, table, output);
    }
  }
};

}  // namespace tmbench
