// int8 convolution by 3x3 with the DSP extension, by Winograd's methods along both axes.
// tmbench/compiler/engines/dsp_patches.py explains how.
//
// The transforms and P::multiply are assembly that tmbench writes for the layer's shape.
#pragma once

#include "../columns.h"
#include "../runs.h"

namespace tmbench {

struct DspPatches {
  // P::multiply reads these in this order.
  struct Job {
    const int32_t* strip;
    const int32_t* strip_end;
    const int32_t* blocks;
    const int32_t* blocks_end;
    const int32_t* records;
    const int32_t* records_end;
  };

  // P::transform_down reads these in this order.
  template <typename P>
  struct Lines {
    int32_t* place;
    int32_t* end;
    const int8_t* from[P::input_lines];
  };

  static constexpr int kConstants = 13;  // words before a block's weights

  // The scratch has nine records of sums, the strip, the transformed blocks, and a piece's planes.
  // If only one block is transformed at a time, it shares its place with the planes.
  template <typename P>
  static TMBENCH_KERNEL void convolve(const int8_t* input, const int8_t* weights,
                                      const int32_t* table, int32_t* scratch, int8_t* output) {
    constexpr int kPieceWords = P::piece_groups * P::group_words;
    constexpr int kAcross = (P::output_width + P::pixels - 1) / P::pixels;
    constexpr int kDown = (P::output_height + 1) / 2, kAll = P::batches * kDown * kAcross;
    int32_t* const strip = scratch + 9 * P::sums;
    int32_t* const blocks = strip + P::pieces * kPieceWords;
    int32_t* const blocks_end = blocks + P::transformed_blocks * P::block_words;
    int32_t* const planes = P::transformed_blocks == 1 ? blocks : blocks_end;
    TMBENCH_UNROLL
    for (int sum = 1; sum < P::sums; ++sum) scratch[8 * P::sums + sum - 1] = P::passes[sum];
    strip[-1] = 0;
    if constexpr (P::transformed_blocks > 1) transform_blocks<P>(weights, table, blocks);
    TMBENCH_UNROLL_BY(1)
    for (int first = 0; first < kAll; first += P::pieces) {
      const int count = part_size<kAll, P::pieces>(first);
      TMBENCH_UNROLL_BY(1)
      for (int i = 0; i < count; ++i) {
        const int line = (first + i) / kAcross, batch = line / kDown;
        const int y = clamp(line % kDown * 2, 0, P::output_height - 2);
        const int x = clamp((first + i) % kAcross * P::pixels, 0, P::output_width - P::pixels);
        stage_piece<P>(input + batch * P::height * P::width * P::pixel_step, y, x, planes,
                       strip + i * kPieceWords,
                       output + batch * P::batch_step + y * P::line_step + x * P::output_step);
      }
      const Job job = {strip,   strip + count * kPieceWords, blocks, blocks_end,
                       scratch, scratch + 8 * P::sums};
      TMBENCH_UNROLL_BY(1)
      for (int block = 0; block < P::blocks; block += P::transformed_blocks) {
        if constexpr (P::transformed_blocks == 1) {
          transform_blocks<P>(weights + block * 36 * P::depth, table + block * kConstants, blocks);
        }
        multiply<P>(&job);
      }
    }
  }

  template <typename P>
  static TMBENCH_INLINE void stage_piece(const int8_t* image, int y, int x, int32_t* planes,
                                         int32_t* piece, const int8_t* output) {
    constexpr int kSteps = P::depth / 2;
    // A line of padding follows the planes.
    void* const padding = planes + P::planes * P::columns * kSteps;
    const int top = y * P::stride_y - P::pad_y, left = x * P::stride_x - P::pad_x;
    const int first = clamp(-left, 0, P::columns), end = clamp(P::width - left, first, P::columns);
    if (top < 0 || top + P::input_lines > P::height || end - first < P::columns) {
      fill_run<P::columns * P::depth, 4, false, P::padding>(padding);
    }
    const int edges[] = {0, first, end, P::columns};
    TMBENCH_UNROLL_BY(1)
    for (int part = 0; part < 3; ++part) {
      if (edges[part] == edges[part + 1]) continue;
      Lines<P> lines;
      lines.place = planes + edges[part] * kSteps;
      lines.end = planes + edges[part + 1] * kSteps;
      TMBENCH_UNROLL
      for (int i = 0; i < P::input_lines; ++i) {
        const bool inside = part == 1 && top + i >= 0 && top + i < P::height;
        lines.from[i] = inside ? image + ((top + i) * P::width + left + first) * P::depth
                               : static_cast<const int8_t*>(padding);
      }
      transform_down<P>(&lines);
    }
    transform_across<P>(planes, piece);
    TMBENCH_UNROLL_BY(1)
    for (int group = 1; group <= P::piece_groups; ++group) {
      piece[group * P::group_words - 1] = reinterpret_cast<intptr_t>(output);
      output += P::pixels / P::piece_groups * P::output_step;
    }
  }

  template <typename P>
  static TMBENCH_INLINE void transform_blocks(const int8_t* weights, const int32_t* table,
                                              int32_t* to) {
    TMBENCH_UNROLL_BY(1)
    for (int block = 0; block < P::transformed_blocks; ++block) {
      copy_run<4 * kConstants, 4, false>(table, to);
      transform_weights<P>(weights, to + kConstants, weights + 36 * P::depth);
      weights += 36 * P::depth;
      table += kConstants;
      to += P::block_words;
    }
  }

  template <typename P>
  static TMBENCH_KERNEL void transform_down(const Lines<P>* lines) {
    P::transform_down(lines);
  }

  template <typename P>
  static TMBENCH_KERNEL void transform_across(const void* planes, void* piece) {
    P::transform_across(planes, piece);
  }

  template <typename P>
  static TMBENCH_KERNEL void transform_weights(const void* block, void* place, const void* end) {
    P::transform_weights(block, place, end);
  }

  template <typename P>
  static TMBENCH_KERNEL void multiply(const Job* job) {
    P::multiply(job);
  }
};

}  // namespace tmbench
