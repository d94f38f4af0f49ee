// int8 products with two rows in each 32-bit multiplication, as scalar_pairs.h explains, in chunks
// that are as long as their weights allow.
//
// The tile is [position][pair]. A block is two channels. Each of its chunks is a byte that tells
// its length, and then its weights as [position][channel]. For each channel, the table has what
// the total and the upper half start at, and then its scale, unless all channels share one. If
// P::matched, a block's channels are any two that lie near its place, and after its last chunk a
// byte for each tells how far from there it is.
#pragma once

#include "../columns.h"
#include "../outputs.h"
#include "../pair_tile.h"
#include "../simd/riscv_chunks.h"

namespace tmbench {

#ifndef TMBENCH_RISCV_CHUNKS
// These do in C++ what the assembly does, so that the code can be tested on another machine.
template <int kPairs>
TMBENCH_INLINE const void* chunk_loop() {
  return nullptr;
}

template <int kPairs>
TMBENCH_KERNEL const int8_t* add_chunks(const void*, const int32_t* tile, const int8_t* weights,
                                        const int32_t* first, const int32_t* second,
                                        int32_t (&totals)[6], int32_t (&uppers)[6]) {
  for (int i = 0; i < 2 * kPairs; ++i) {
    totals[i] = (i % 2 ? second : first)[0];
    uppers[i] = (i % 2 ? second : first)[1];
  }
  for (;;) {
    int length = 0;
    while (chunk_code(length) != static_cast<uint8_t>(*weights)) ++length;
    ++weights;
    if (length == 0) return weights;
    for (int i = 0; i < 2 * kPairs; ++i) {
      int32_t chunk = 1 << 15;
      for (int k = 0; k < length; ++k) {
        const int32_t word = tile[k * kPairs + i / 2];
        chunk = wrapping_add(chunk, wrapping_multiply(word, int32_t{weights[2 * k + i % 2]}));
      }
      totals[i] = wrapping_add(totals[i], chunk);
      uppers[i] = wrapping_add(uppers[i], chunk >> 16);
    }
    tile += length * kPairs;
    weights += 2 * length;
  }
}
#endif

struct ChunkPass {
  const int8_t* weights;
  const int32_t* table;
  const int32_t* shared_scale;
  int first, end;  // the range of channels
};

// Computes the channels of a pass for one tile. Returns the next pass's weights. Layers that differ
// only in their inputs share this code.
template <typename Outputs, int kRows, int kChannels, int kStep, int kScaleWords, bool kMatched,
          typename Output>
TMBENCH_KERNEL const int8_t* multiply_chunks(const int32_t* tile, const ChunkPass& pass,
                                             Output* output) {
  constexpr int kPairs = (kRows + 1) / 2, kWords = 2 + kScaleWords;
  if (pass.first == 0) clear_pixels<Outputs, kRows, kChannels, kStep>(output);
  const void* const loop = chunk_loop<kPairs>();
  const int8_t* weights = pass.weights;
  const int32_t* table = pass.table;
  const auto* const end = output + pass.end;
  output += pass.first;
  do {
    int32_t totals[6], uppers[6];
    weights = add_chunks<kPairs>(loop, tile, weights, table, table + kWords, totals, uppers);
    TMBENCH_UNROLL
    for (int lane = 0; lane < 2; ++lane) {
      if (kChannels % 2 && output + lane == end) return weights;
      Output* to = output + (kMatched ? *weights++ : lane);
      if (kMatched) hide(to);
      const Outputs outputs(kScaleWords ? table + lane * kWords + 2 : pass.shared_scale);
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const int i = row / 2 * 2 + lane;
        const int32_t lower = static_cast<int32_t>(static_cast<uint32_t>(totals[i]) -
                                                   (static_cast<uint32_t>(uppers[i]) << 16));
        outputs.write_cleared(row % 2 ? uppers[i] : lower, to + row * kStep);
      }
    }
    table += 2 * kWords;
    output += 2;
  } while (output != end);
  return weights;
}

template <typename P, int kRows>
TMBENCH_INLINE const int8_t* convolve_chunk_tile(PairStager<P>& stager, const ChunkPass& pass,
                                                 int32_t* tile, typename P::Output* output) {
  if (!P::keeps_tiles || pass.first == 0) stager.template fill<kRows>(tile);
  return multiply_chunks<ScalarOutputs<P>, kRows, P::channels, P::output_step, P::scale_words,
                         P::matched>(tile, pass, output);
}

// Each pass over the input computes P::pass_channels, whose weights stay in the flash cache. If
// P::keeps_tiles, the scratch has room for every tile, and only the first pass stages them.
template <typename P>
TMBENCH_KERNEL void convolve_scalar_chunks(const int8_t* input, const int8_t* weights,
                                           const int32_t* table, const int32_t* shared_scale,
                                           int8_t* patches, int32_t* tiles,
                                           typename P::Output* output) {
  constexpr int kLeftOver = P::stretch % P::rows;
  TMBENCH_UNROLL_BY(1)
  for (int first = 0; first < P::channels; first += P::pass_channels) {
    const ChunkPass pass = {weights, table + first * (2 + P::scale_words), shared_scale, first,
                            first + part_size<P::channels, P::pass_channels>(first)};
    PairStager<P> stager(input, patches);
    int32_t* tile = tiles;
    TMBENCH_UNROLL_BY(1)
    for (int line = 0; line < P::stretches; ++line) {
      auto* to = output + stretch_offset<P>(line);
      TMBENCH_UNROLL_BY(1)
      for (int i = 0; i < P::stretch / P::rows; ++i, to += P::rows * P::output_step) {
        weights = convolve_chunk_tile<P, P::rows>(stager, pass, tile, to);
        if (P::keeps_tiles) tile += (P::rows + 1) / 2 * P::depth;
      }
      if constexpr (kLeftOver > 0) {
        convolve_chunk_tile<P, kLeftOver>(stager, pass, tile, to);
        if (P::keeps_tiles) tile += (kLeftOver + 1) / 2 * P::depth;
      }
    }
  }
}

}  // namespace tmbench
