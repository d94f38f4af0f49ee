// int8 products on the ESP32-S3's vector unit. Windows are copied to a tile as rows of whole
// vectors. A channel's weights then stay in registers while every row passes by them, so they are
// read from flash once for each tile. They end in zeros, so the end of a row may hold anything.
#pragma once

#include "../conv.h"
#include "../simd/pie.h"

namespace tmbench {

template <int kVectors>
TMBENCH_INLINE int32_t dot_of_vectors(const int8_t* row, const int8_t* weights) {
  int32_t result = kVectors;
  asm volatile(
      "ee.zero.accx\n"
      "loop %[result], 1f\n"
      "  ee.vld.128.ip q0, %[row], 16\n"
      "  ee.vld.128.ip q1, %[weights], 16\n"
      "  ee.vmulas.s8.accx q0, q1\n"
      "1: rur.accx_0 %[result]"
      : [result] "+&r"(result), [row] "+&r"(row), [weights] "+&r"(weights)
      :
      : "memory");
  return result;
}

// Copies windows to a tile, in the order of their outputs.
template <typename P>
class RowStager {
  static constexpr int kTap = P::depth / (P::taps_y * P::taps_x), kLine = P::taps_x * kTap;
  static constexpr bool kJoined = P::taps_x == 1 || P::dilation_x * P::pixel_step == kTap;
  static constexpr int kSpare = P::width + P::pad_x - 1 - (P::taps_x - 1) * P::dilation_x;
  // In each line, the outputs before this one have windows that end inside the input.
  static constexpr int kEndInside = kSpare < 0 ? 0 : kSpare / P::stride_x + 1;

 public:
  explicit RowStager(const int8_t* input) : image_(input) {}

  TMBENCH_INLINE void fill(int8_t* tile, int rows) {
    if constexpr (P::lies_in_vectors) {
      constexpr int kBytes = P::depth == 8 ? 8 : 16;
      copy_to_vectors<kBytes, kBytes>(image_, tile, rows * (P::depth / kBytes));
      image_ += rows * P::depth;
    } else {
      while (rows > 0) {
        const int done = copy_some(tile, rows);
        rows -= done;
        tile += done * P::stored_depth;
        move_on(done);
      }
    }
  }

 private:
  // Copies a run of windows that need no padding, or else one that does. Returns how many.
  TMBENCH_INLINE int copy_some(int8_t* tile, int most) const {
    const int top = y_ * P::stride_y - P::pad_y, left = x_ * P::stride_x - P::pad_x;
    const bool inside =
        (!P::padded_x || (left >= 0 && x_ < kEndInside)) &&
        (!P::padded_y || (top >= 0 && top + (P::taps_y - 1) * P::dilation_y < P::height));
    if (!kJoined || !inside) {
      gather<P>(image_, top, left, tile);
      return 1;
    }
    constexpr int kEnd = kEndInside < P::output_width ? kEndInside : P::output_width;
    constexpr int kDown = P::dilation_y * P::width * P::pixel_step;
    const int count = most < kEnd - x_ ? most : kEnd - x_;
    const int8_t* from = image_ + (top * P::width + left) * P::pixel_step;
    TMBENCH_UNROLL_BY(1)
    for (const int8_t* end = tile + count * P::stored_depth; tile != end; tile += P::stored_depth) {
      TMBENCH_UNROLL_BY(10)
      for (int y = 0; y < P::taps_y; ++y) copy_line(from + y * kDown, tile + y * kLine);
      from += P::stride_x * P::pixel_step;
    }
    return count;
  }

  // Loading a short line before storing any of it saves the wait for each byte.
  static TMBENCH_INLINE void copy_line(const int8_t* from, int8_t* to) {
    if constexpr (kLine <= 9 && kTap % 2 == 1) {
      uint32_t bytes[kLine];
      TMBENCH_UNROLL
      for (int i = 0; i < kLine; ++i) bytes[i] = static_cast<uint8_t>(from[i]);
      TMBENCH_UNROLL
      for (int i = 0; i < kLine; ++i) to[i] = static_cast<int8_t>(bytes[i]);
    } else {
      copy_run<kLine, alignment_of(kTap), false>(from, to);
    }
  }

  TMBENCH_INLINE void move_on(int windows) {
    if ((x_ += windows) < P::output_width) return;
    x_ = 0;
    if (++y_ < P::output_height) return;
    y_ = 0;
    image_ += P::height * P::width * P::pixel_step;
  }

  const int8_t* image_;
  int y_ = 0, x_ = 0;  // the place of the next output
};

// `first` is the number of the group's first channel, to which `weights` and `output` point.
template <typename P>
TMBENCH_KERNEL void redo_unusual_dots(const int8_t* tile, int rows, const int8_t* weights,
                                      const int32_t* unusual, int first, int8_t* output) {
  for (int index = 0; index < P::unusual_channels; ++index) {
    const UnusualChannel channel = unusual_channel(unusual, index);
    const int at = channel.number - first;
    for (int row = 0; row < rows && at >= 0 && at < P::channels; ++row) {
      output[row * P::output_step + at] = channel.output<P>(dot_of_vectors<P::stored_depth / 16>(
          tile + row * P::stored_depth, weights + at * P::stored_depth));
    }
  }
}

template <typename P>
TMBENCH_KERNEL void convolve_pie_dots(const int8_t* input, const int8_t* weights,
                                      const int32_t* table, const int32_t* unusual, int8_t* scratch,
                                      int8_t* output) {
  constexpr int kLeftOver = P::stretch % P::rows;
  int8_t* const tile = for_vectors(scratch);
  TMBENCH_UNROLL_BY(1)
  for (int group = 0; group < P::groups; ++group) {
    RowStager<P> stager(input + group * P::group_input);
    TMBENCH_UNROLL_BY(1)
    for (int line = 0; line < P::stretches; ++line) {
      int8_t* to = output + group * P::group_output + stretch_offset<P>(line);
      TMBENCH_UNROLL_BY(1)
      for (int left = P::stretch; left > 0; left -= P::rows, to += P::rows * P::output_step) {
        const int rows = kLeftOver > 0 && left < P::rows ? kLeftOver : P::rows;
        stager.fill(tile, rows);
        if (rows == P::rows) {
          P::multiply(tile, weights, table, to);
        } else if constexpr (kLeftOver > 0) {
          P::multiply_left_over(tile, weights, table, to);
        }
        if constexpr (P::unusual_channels > 0) {
          redo_unusual_dots<P>(tile, rows, weights, unusual, group * P::channels, to);
        }
      }
    }
    weights += P::channels * P::stored_depth;
    table += 2 * P::channels;
  }
}

}  // namespace tmbench
