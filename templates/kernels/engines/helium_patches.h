// int8 depthwise convolution with Helium, by dot products of 4x4 patches of one channel.
//
// The inner loops are members of P, which tmbench writes in assembly for the layer's shape.
#pragma once

#include "../runs.h"
#include "../simd/assembly.h"

namespace tmbench {

struct HeliumPatches {
  // The assembly reads both of these in this order.
  struct Lines {
    const void* starts[4];
    int32_t steps[4];  // 0 for a line of padding, which is one vector
  };
  struct Job {
    const int32_t* woven;
    int8_t* output;
    const int8_t* weights;
    const int32_t* table;
    int32_t strips;
  };

  template <typename P>
  static TMBENCH_KERNEL void filter(const int8_t* input, const int8_t* weights,
                                    const int32_t* table, int32_t* woven, int8_t* output) {
    constexpr int kBefore = P::pad_x * P::channels, kLine = P::width * P::channels;
    alignas(4) int8_t padding[16];
    if constexpr (P::padded_y) fill_run<16, 4, true, P::padding>(padding);
    if constexpr (P::pad_x > 0) fill_run<4 * kBefore, 4, true, P::padding>(woven);
    if constexpr (P::pad_after > 0) {
      fill_run<4 * P::pad_after * P::channels, 4, true, P::padding>(woven + kBefore + kLine);
    }
    TMBENCH_UNROLL_BY(1)
    for (int batch = 0; batch < P::batches; ++batch, input += P::height * kLine) {
      TMBENCH_UNROLL_BY(1)
      for (int y = 0; y < P::output_height; y += P::lines) {
        Lines lines;
        for (int i = 0; i < 4; ++i) {
          const int line = y * P::stride_y - P::pad_y + i;
          const bool inside = static_cast<unsigned>(line) < static_cast<unsigned>(P::height);
          // Without padding, a line past the end meets only weights of 0, so any bytes will do.
          lines.starts[i] = inside ? input + line * kLine : P::padded_y ? padding : input;
          lines.steps[i] = inside ? 16 : 0;
        }
        weave<P>(&lines, woven + kBefore);
        Job job = {woven, output, weights + 16, table, P::output_width / P::pixels};
        if (y + P::lines <= P::output_height) {
          line_group<P, true>(job);
          output += P::lines * P::output_width * P::channels;
        } else if constexpr (P::output_height % P::lines > 0) {
          line_group<P, false>(job);
          output += P::output_width * P::channels;
        }
      }
    }
  }

  // Computes the outputs that the woven lines give: whole strips, and then the pixels left over.
  template <typename P, bool kAllLines>
  static TMBENCH_INLINE void line_group(Job& job) {
    strips<P, kAllLines, true>(&job);
    if constexpr (P::output_width % P::pixels > 0) {
      constexpr int kDone = P::output_width / P::pixels * P::pixels;
      job.woven += kDone * P::stride_x * P::channels;
      job.output += kDone * P::channels;
      job.strips = 1;
      strips<P, kAllLines, false>(&job);
    }
  }

  template <typename P>
  static TMBENCH_KERNEL void weave(const Lines* lines, void* to) {
    P::weave(lines, to);
  }

  template <typename P, bool kAllLines, bool kWhole>
  static TMBENCH_KERNEL void strips(const Job* job) {
    if constexpr (kAllLines && kWhole) {
      P::lines_strips(job);
    } else if constexpr (kAllLines) {
      P::lines_last_pixels(job);
    } else if constexpr (kWhole) {
      P::last_line_strips(job);
    } else {
      P::last_line_last_pixels(job);
    }
  }
};

}  // namespace tmbench
