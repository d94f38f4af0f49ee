// One-dimensional int8 depthwise convolution with Helium, by one dot product for each output.
//
// It takes a stretch of a line and 16 channels at a time. The inner loops are members of P, which
// tmbench writes in assembly for the layer's shape.
#pragma once

#include "../loops.h"
#include "../runs.h"
#include "../simd/assembly.h"

namespace tmbench {

struct HeliumFilter {
  // The assembly reads these in this order.
  struct Job {
    int8_t* output;
    const int32_t* woven;
    const int8_t* weights;
    int32_t* sums;
    const int32_t* table;
    int32_t blocks;  // of four channels
  };

  template <typename P>
  static TMBENCH_KERNEL void filter(const int8_t* input, const int8_t* weights,
                                    const int32_t* table, int32_t* woven, int32_t* sums,
                                    int8_t* output) {
    constexpr int kWhole = P::output_width / P::pixels * P::pixels;
    constexpr int kLast = P::output_width - kWhole;
    TMBENCH_UNROLL_BY(1)
    for (int y = 0; y < P::batches * P::output_height; ++y) {
      const int row = y / P::output_height * P::height + y % P::output_height * P::stride_y;
      const int8_t* line = input + row * P::width * P::channels;
      TMBENCH_UNROLL_BY(1)
      for (int x = 0; x < kWhole; x += P::pixels, output += P::pixels * P::channels) {
        stretch<P, P::pixels>(line, x, {output, woven, weights + 4, sums, table, 0}, woven);
      }
      if constexpr (kLast > 0) {
        stretch<P, kLast>(line, kWhole, {output, woven, weights + 4, sums, table, 0}, woven);
        output += kLast * P::channels;
      }
    }
  }

  // The outputs from x on. `start` is the job of channel 0. Where the channels do not divide by 16
  // or by 4, the last ones step back so as to fill their vector.
  template <typename P, int kPixels>
  static TMBENCH_INLINE void stretch(const int8_t* line, int x, const Job& start, int32_t* woven) {
    constexpr int kLastWoven = P::channels > 16 ? P::channels - 16 : 0;
    const auto run = [&](int block, int channel, int first_woven, int blocks) TMBENCH_LAMBDA {
      const Job job = {start.output + channel,
                       woven + channel - first_woven,
                       start.weights + block * P::parts * 4 * 16,
                       start.sums,
                       start.table + block * 3 * 4,
                       blocks};
      run_blocks<P, kPixels>(&job);
    };
    TMBENCH_UNROLL_BY(1)
    for (int channel = 0; channel < P::channels; channel += 16) {
      const int first_woven = channel < kLastWoven ? channel : kLastWoven;
      weave<P, kPixels>(line + first_woven, x * P::stride_x - P::pad_x, woven);
      const int blocks = channel + 16 <= P::channels ? 4 : P::channels % 16 / 4;
      if (blocks > 0) run(channel / 4, channel, first_woven, blocks);
    }
    if constexpr (P::channels % 4 > 0) run(P::channels / 4, P::channels - 4, kLastWoven, 1);
  }

  // Weaves the inputs of kPixels outputs into columns, from the pixel x on.
  template <typename P, int kPixels>
  static TMBENCH_INLINE void weave(const int8_t* line, int x, int32_t* woven) {
    constexpr int kColumns = ((kPixels - 1) * P::stride_x + P::span + 3) / 4;
    TMBENCH_UNROLL_BY(1)
    for (int left = kColumns; left > 0;) {
      int count = x < 0 ? 0 : (P::width - x) / 4;
      if (count > 0) {
        if (count > left) count = left;
        inner_columns<P>(line + x * P::channels, woven, count);
      } else {
        count = 1;
        edge_column<P>(line, x, woven);
      }
      left -= count;
      x += 4 * count;
      woven += count * P::column_bytes / 4;
    }
  }

  template <typename P>
  static TMBENCH_KERNEL void inner_columns(const int8_t* from, int32_t* to, int count) {
    P::inner_columns(from, to, &count);
  }

  // A column with pixels outside the line.
  template <typename P>
  static TMBENCH_INLINE void edge_column(const int8_t* line, int x, int32_t* to) {
    alignas(4) int8_t padding[16];
    fill_run<16, 4, true, P::padding>(padding);
    const auto pixel = [&](int at) TMBENCH_LAMBDA {
      return at >= 0 && at < P::width ? line + at * P::channels : padding;
    };
    const int8_t* const pixels[] = {pixel(x), pixel(x + 1), pixel(x + 2), pixel(x + 3)};
    any_column<P>(pixels, to);
  }

  template <typename P>
  static TMBENCH_KERNEL void any_column(const int8_t* const* pixels, int32_t* to) {
    P::any_column(pixels, to);
  }

  template <typename P, int kPixels>
  static TMBENCH_KERNEL void run_blocks(const Job* job) {
    if constexpr (kPixels == P::pixels) {
      P::whole_stretch(job);
    } else {
      P::last_stretch(job);
    }
  }
};

}  // namespace tmbench
