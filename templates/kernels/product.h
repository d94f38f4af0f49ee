// Multiplies rows by weights, for convolutions, fully connected layers, SVDF and LSTM.
//
// Weights come in blocks of P::lanes channels, and a last block of the channels left over. An
// engine multiplies up to P::rows rows by one block at a time, with all their sums in registers.
// P::Engine names it, and its header in engines/ specialises Product or Sums.
#pragma once

#include "sums.h"

namespace tmbench {

// The base of an engine that reads its rows where they are.
struct Unstaged {
  static constexpr bool kStages = false;

  template <typename T>
  static TMBENCH_INLINE const T* const* source(const T* const* rows, void*) {
    return rows;
  }

  template <typename P, typename Sum>
  static TMBENCH_INLINE typename P::Output output(Sum sum, const int32_t* scale) {
    return to_output<P>(sum, scale);
  }
};

// The base of an engine that stages its rows: stage(row, index, tile) first copies each one to a
// tile, in the engine's own format.
template <typename Element>
struct Staged : Unstaged {
  static constexpr bool kStages = true;

  static TMBENCH_INLINE const Element* source(const void*, void* tile) {
    return static_cast<const Element*>(tile);
  }
};

// The number of positions in the body of a scalar loop, so that it makes about 32 products.
template <typename P, int kFit = 32 / (P::rows * P::lanes)>
constexpr int kUnroll = kFit < 2   ? 2
                        : kFit > 8 ? 8
                                   : kFit;

// add(rows, weights, sums) adds the products of kRows rows and one block of kLanes channels.
template <typename P, typename Engine = typename P::Engine>
struct Sums;

// run() computes kBlocks blocks of kLanes channels for kRows rows. This default uses Sums.
template <typename P, typename Engine = typename P::Engine>
struct Product : Sums<P> {
  template <int kRows, int kLanes, int kBlocks, typename Rows>
  static TMBENCH_KERNEL void run(Rows rows, const typename P::Weight* weights,
                                 const typename P::Sum* bias, const int32_t* scales,
                                 typename P::Output* output) {
    using Partial = typename P::Partial;
    TMBENCH_UNROLL_BY(1)
    for (int first = 0; first < kBlocks * kLanes; first += kLanes) {
      Partial sums[kRows][kLanes];
      TMBENCH_UNROLL
      for (int i = 0; i < kRows * kLanes; ++i) {
        sums[i / kLanes][i % kLanes] = first_sum<P, Partial>(bias, first + i % kLanes);
      }
      Sums<P>::add(rows, weights + first * P::stored_depth, sums);
      TMBENCH_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const int channel = first + lane;
        int32_t scale[2] = {};
        if constexpr (P::scaled) {
          scale[0] = scales[channel * P::scale_words];
          scale[1] = scales[channel * P::scale_words + 1];
        }
        TMBENCH_UNROLL
        for (int row = 0; row < kRows; ++row) {
          output[row * P::output_step + channel] =
              Sums<P>::template output<P>(last_sum<P>(sums[row][lane], bias, channel), scale);
        }
      }
    }
  }
};

// Writes P::channels outputs for each of kRows rows, P::output_step apart. `rows` is an array of
// pointers, or the tile that a staging engine has filled.
template <typename P, int kRows, typename Rows>
TMBENCH_INLINE void multiply(Rows rows, const typename P::Weight* weights,
                             const typename P::Sum* bias, const int32_t* scales,
                             typename P::Output* output) {
  constexpr int kBlocks = P::channels / P::lanes;
  constexpr int kDone = kBlocks * P::lanes;
  if constexpr (kBlocks > 0) {
    Product<P>::template run<kRows, P::lanes, kBlocks>(rows, weights, bias, scales, output);
  }
  if constexpr (kDone < P::channels) {
    Product<P>::template run<kRows, P::channels - kDone, 1>(
        rows, weights + kDone * P::stored_depth, bias + (P::has_bias ? kDone : 0),
        scales + kDone * P::scale_words, output + kDone);
  }
}

template <typename P>
TMBENCH_INLINE void multiply_row(const typename P::Input* row, const typename P::Weight* weights,
                                 const typename P::Sum* bias, const int32_t* scales,
                                 typename P::Output* output) {
  multiply<P, 1>(&row, weights, bias, scales, output);
}

}  // namespace tmbench
