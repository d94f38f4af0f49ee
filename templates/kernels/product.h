// Rows times weights: the core of convolution, fully connected, SVDF and LSTM.
//
// Weights come in blocks of P::lanes channels, and a last block of the channels left over. An
// engine multiplies up to P::rows rows by one block at a time, with all their sums in registers.
// tmbench/compiler/products.py chooses the engine, and packs weights and tables for it.
#pragma once

#include "simd/select.h"

namespace tmbench {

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
