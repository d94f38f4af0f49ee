// int8 products with the DSP extension, where one SMLAL makes three of them.
// tmbench/compiler/engines/dsp_triples.py explains how.
//
// P::stage and P::multiply are assembly that tmbench writes for the layer's shape.
#pragma once

#include "../columns.h"
#include "../runs.h"
#include "../simd/dsp_stager.h"

namespace tmbench {

struct DspTriples {
  // P::stage reads these in this order.
  struct Pixels {
    int32_t* strip;
    const int8_t* window;
    int8_t* output;
    int32_t triples;
    int32_t left_in_line;
  };

  template <typename P>
  static constexpr int kBlockWords = P::constants + 2 * P::depth;

  // The scratch has the strip, the widened blocks, and any padded copy of the strip's input lines.
  template <typename P>
  static TMBENCH_KERNEL void convolve(const int8_t* input, const int8_t* weights,
                                      const int32_t* table, int32_t* scratch, int8_t* output) {
    constexpr int kInputLine = P::width * P::pixel_step;
    int32_t* const blocks = scratch + P::strip_words;
    int32_t* const blocks_end = blocks + P::widened_blocks * kBlockWords<P>;
    // The copy is placed so that each line's first byte after the padding is aligned.
    int8_t* const copy = static_cast<int8_t*>(static_cast<void*>(blocks_end)) +
                         (P::copied_lines ? -P::pad_x * P::pixel_step & 3 : 0);
    if constexpr (P::copied_lines > 0) {
      fill_run<P::copied_lines * P::line_bytes, 1, false, P::padding>(copy);
    }
    if constexpr (P::widened_blocks == P::blocks) widen_blocks<P>(weights, table, blocks);
    TMBENCH_UNROLL_BY(1)
    for (int batch = 0; batch < P::batches; ++batch, input += P::height * kInputLine) {
      TMBENCH_UNROLL_BY(1)
      for (int y = 0; y < P::output_height; y += P::lines) {
        const int lines = part_size<P::output_height, P::lines>(y);
        if constexpr (P::copied_lines > 0) copy_lines<P>(input, y * P::stride_y - P::pad_y, copy);
        const int8_t* from = P::copied_lines ? copy : input + y * P::stride_y * kInputLine;
        TMBENCH_UNROLL_BY(1)
        for (int x = 0; x < P::output_width; x += P::pixels) {
          const int32_t* const end = stage_strip<P>(
              from + x * P::stride_x * P::pixel_step,
              lines * part_size<P::output_width, P::pixels>(x), scratch,
              output + batch * P::batch_step + y * P::line_step + x * P::output_step);
          TMBENCH_UNROLL_BY(1)
          for (int block = 0; block < P::blocks; block += P::widened_blocks) {
            if constexpr (P::widened_blocks < P::blocks) {
              widen_blocks<P>(weights + block * 4 * P::depth, table + block * P::constants, blocks);
            }
            multiply<P>(scratch, end, blocks, blocks_end);
          }
        }
      }
    }
  }

  template <typename P>
  static TMBENCH_KERNEL void copy_lines(const int8_t* image, int top, int8_t* to) {
    constexpr int kBytes = P::copied_width * P::pixel_step;
    to += P::pad_x * P::pixel_step;
    TMBENCH_UNROLL_BY(1)
    for (int y = top; y < top + P::copied_lines; ++y, to += P::line_bytes) {
      if (y >= 0 && y < P::height) {
        copy_line<kBytes>(image + y * P::width * P::pixel_step, to);
      } else {
        fill_run<kBytes, 1, false, P::padding>(to);
      }
    }
  }

  // Loads are quickest one after another, so it takes eight words at a time.
  template <int kBytes>
  static TMBENCH_INLINE void copy_line(const int8_t* from, int8_t* to) {
    TMBENCH_UNROLL_BY(1)
    for (const int8_t* end = from + kBytes / 32 * 32; from != end; from += 32, to += 32) {
      uint32_t words[8];
      TMBENCH_UNROLL
      for (int i = 0; i < 8; ++i) words[i] = load_word(from + 4 * i);
      TMBENCH_UNROLL
      for (int i = 0; i < 8; ++i) static_cast<StagedWord*>(static_cast<void*>(to))[i] = words[i];
    }
    copy_run<kBytes % 32, 1, false>(from, to);
  }

  // Returns the strip's end. If pixels are left over, the last three are staged as one more triple.
  template <typename P>
  static TMBENCH_INLINE int32_t* stage_strip(const int8_t* window, int pixels, int32_t* strip,
                                             int8_t* output) {
    constexpr int kTripleWords = 2 * P::depth + 1;
    const Pixels whole = {strip, window, output, pixels / 3, P::pixels};
    stage<P>(&whole);
    strip += pixels / 3 * kTripleWords;
    if (pixels % 3 == 0) return strip;
    const int first = pixels - 3, line = first / P::pixels, x = first % P::pixels;
    window += line * P::stride_y * P::line_bytes + x * P::stride_x * P::pixel_step;
    const Pixels last = {strip, window, output + first * P::output_step, 1, P::pixels - x};
    stage<P>(&last);
    return strip + kTripleWords;
  }

  // Writes each block's constants, and then a word for each pair of channels at each position.
  template <typename P>
  static TMBENCH_KERNEL void widen_blocks(const int8_t* weights, const int32_t* table,
                                          void* place) {
    auto* to = static_cast<StagedWord*>(place);
    TMBENCH_UNROLL_BY(1)
    for (int block = 0; block < P::widened_blocks; ++block) {
      TMBENCH_UNROLL_BY(17)
      for (int i = 0; i < P::constants; ++i) to[i] = table[i];
      table += P::constants;
      to += P::constants;
      TMBENCH_UNROLL_BY(2)
      for (int i = 0; i < P::depth; ++i, weights += 4, to += 2) {
        const int32_t first = 2 * weights[0] + weights[1] * (1 << 22);
        const int32_t second = 2 * weights[2] + weights[3] * (1 << 22);
        to[0] = first;
        to[1] = second;
      }
    }
  }

  template <typename P>
  static TMBENCH_KERNEL void stage(const Pixels* pixels) {
    P::stage(pixels);
  }

  template <typename P>
  static TMBENCH_KERNEL void multiply(const void* strip, const void* strip_end, const void* blocks,
                                      const void* blocks_end) {
    P::multiply(strip, strip_end, blocks, blocks_end);
  }
};

}  // namespace tmbench
