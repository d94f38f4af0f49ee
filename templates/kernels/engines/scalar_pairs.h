// int8 products on any core, two in each 32-bit multiplication.
//
// A word of the tile holds one position of a pair of rows, as first + 65536 * second. Times a
// weight, it holds both products in the same way, and so does a chunk: the sum of a few such words,
// whose weights are small enough for each half to fit. The second row's sum is that of the chunks'
// upper halves. The first row's is then what is left of the chunks' total, which may wrap.
//
// A step is two positions, which always fit a chunk. The tile is [step][pair][position], and a
// block of weights is [step][lane][position].
#pragma once

#include "../columns.h"
#include "../pair_tile.h"
#include "../simd/thumb1_pairs.h"

namespace tmbench {

// Where a signed byte takes three instructions to load, two are quicker as a halfword.
#ifdef __XTENSA_EL__
constexpr bool kSignedBytes = false;
#else
constexpr bool kSignedBytes = true;
#endif
typedef int16_t Halfword __attribute__((may_alias));

// A block has room for kStored channels, of which kLanes are used.
template <int kPairs, int kLanes, int kStored>
class PairSums {
 public:
  // Adds a chunk of kCount positions, and moves on.
  template <int kCount>
  TMBENCH_INLINE void add(const int32_t*& tile, const int8_t*& weights) {
    int32_t chunks[kPairs][kLanes] = {};
    int32_t both[kLanes] = {};
    TMBENCH_UNROLL
    for (int k = 0; k < kCount; ++k) {
      int32_t weight[kLanes];
      TMBENCH_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const int8_t* step = weights + k / 2 * 2 * kStored + 2 * lane;
        if (kSignedBytes) {
          weight[lane] = step[k % 2];
        } else {
          if (k % 2 == 0)
            both[lane] = *static_cast<const Halfword*>(static_cast<const void*>(step));
          settle(both[lane]);
          weight[lane] = k % 2 ? both[lane] >> 8 : static_cast<int8_t>(both[lane]);
        }
      }
      TMBENCH_UNROLL
      for (int pair = 0; pair < kPairs; ++pair) {
        const int32_t word = tile[place_in_tile<kPairs, 2>(k) + 2 * pair];
        TMBENCH_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          int32_t& chunk = chunks[pair][lane];
          chunk = wrapping_add(chunk, wrapping_multiply(word, weight[lane]));
          settle(chunk);
        }
      }
    }
    TMBENCH_UNROLL
    for (int i = 0; i < kPairs * kLanes; ++i) {
      const int32_t chunk = chunks[i / kLanes][i % kLanes];
      totals_[i] = wrapping_add(totals_[i], chunk);
      settle(totals_[i]);
      uppers_[i] = wrapping_add(uppers_[i], wrapping_add(chunk, kHalfOffset) >> 16);
      settle(uppers_[i]);
    }
    tile += kCount * kPairs;
    weights += kCount * kStored;
  }

  TMBENCH_INLINE int32_t sum(int row, int lane) const {
    const int i = row / 2 * kLanes + lane;
    return row % 2 ? uppers_[i] : wrapping_add(totals_[i], wrapping_multiply(uppers_[i], -65536));
  }

 private:
  static constexpr int32_t kHalfOffset = 2 * 127 * 128;  // with this, no lower half is negative
  int32_t totals_[kPairs * kLanes] = {}, uppers_[kPairs * kLanes] = {};
};

// Computes kBlocks blocks of kLanes channels. If P::fours, a chunk has four positions wherever
// their sum fits. `runs` then says how many such chunks come before each four that does not fit,
// and before the block's end. Returns the runs of the next block.
template <typename P, int kRows, int kLanes, int kStored, int kBlocks>
TMBENCH_KERNEL const uint8_t* multiply_pair_blocks(const int32_t* tile, const int8_t* weights,
                                                   const uint8_t* runs, const int32_t* bias,
                                                   const int32_t* scales,
                                                   typename P::Output* output) {
  constexpr int kFours = P::stored_depth / 4;
  TMBENCH_UNROLL_BY(1)
  for (const auto* const last = output + kBlocks * kLanes; output != last; output += kLanes) {
    PairSums<(kRows + 1) / 2, kLanes, kStored> sums;
    const int32_t* at = tile;
    const int8_t* const end = weights + kFours * 4 * kStored;
    while (kFours > 0) {
      if constexpr (P::fours) {
        const int8_t* const stop = weights + *runs++ * 4 * kStored;
        TMBENCH_UNROLL_BY(1)
        while (weights != stop) sums.template add<4>(at, weights);
        if (weights == end) break;
      }
      sums.template add<2>(at, weights);
      sums.template add<2>(at, weights);
      if (!P::fours && weights == end) break;
    }
    if constexpr (P::stored_depth % 4 > 0) sums.template add<2>(at, weights);
    TMBENCH_UNROLL
    for (int lane = 0; lane < kLanes; ++lane, scales += P::scale_words) {
      const ScalarOutputs<P> outputs(scales);
      const int32_t start = *bias++;
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        outputs.write_cleared(wrapping_add(sums.sum(row, lane), start),
                              output + row * P::output_step + lane);
      }
    }
  }
  return runs;
}

struct PairConstants {
  const int8_t* weights;
  const uint8_t* runs;
  const int32_t* bias;
  const int32_t* scales;
};

template <typename P, int kRows>
TMBENCH_INLINE const uint8_t* multiply_pairs(const int32_t* tile, const PairConstants& with,
                                             typename P::Output* output) {
#ifdef TMBENCH_THUMB1
  if constexpr (P::thumb1) {
    constexpr int kSums = (kRows + 1) / 2 * 2, kSteps = P::stored_depth / 2;
    constexpr int kTogether = P::lanes > 1 ? P::lanes : P::ramp_bits > 0 ? P::channels : kBatch;
    TMBENCH_UNROLL_BY(1)
    for (int first = 0; first < P::channels; first += kTogether) {
      const int count = part_size<P::channels, kTogether>(first);
      const int8_t* const weights = with.weights + first * P::stored_depth;
      const int32_t *bias = with.bias + first, *scales = with.scales + first * P::scale_words;
      if constexpr (P::ramp_bits > 0) {
        const PairsFrame frame = {tile, bias, scales, output + first, output + first + count};
        sum_pairs<kRows, kSteps, P::lanes, P::output_step, P::scale_words, P::high, P::ramp_bits>(
            &frame, weights);
      } else {
        int32_t sums[kTogether * kSums];
        const PairsFrame frame = {tile, nullptr, nullptr, sums, sums + count * kSums};
        sum_pairs<kSums, kSteps, P::lanes, 0, 0, 0, 0>(&frame, weights);
        write_outputs<P, kRows, kSums, P::output_step>(sums, count, bias, scales, output + first);
      }
    }
    return nullptr;
  } else
#endif
  {
    constexpr int kBlocks = P::channels / P::lanes;
    constexpr int kDone = kBlocks * P::lanes;
    const uint8_t* runs = with.runs;
    if constexpr (kBlocks > 0) {
      runs = multiply_pair_blocks<P, kRows, P::lanes, P::lanes, kBlocks>(
          tile, with.weights, runs, with.bias, with.scales, output);
    }
    if constexpr (kDone < P::channels) {
      constexpr int kStored = P::thumb1 ? P::lanes : P::channels - kDone;
      runs = multiply_pair_blocks<P, kRows, P::channels - kDone, kStored, 1>(
          tile, with.weights + kDone * P::stored_depth, runs, with.bias + kDone,
          with.scales + kDone * P::scale_words, output + kDone);
    }
    return runs;
  }
}

// Computes the next kRows pixels. Returns the next group's runs.
template <typename P, int kRows>
TMBENCH_INLINE const uint8_t* convolve_pair_tile(PairStager<P>& stager, const PairConstants& with,
                                                 int32_t* tile, typename P::Output* output) {
  stager.template fill<kRows>(tile);
  clear_pixels<ScalarOutputs<P>, kRows, P::channels, P::output_step>(output);
  return multiply_pairs<P, kRows>(tile, with, output);
}

template <typename P>
TMBENCH_KERNEL void convolve_scalar_pairs(const int8_t* input, const int8_t* weights,
                                          const uint8_t* runs, const int32_t* bias,
                                          const int32_t* scales, int8_t* patches, int32_t* tile,
                                          typename P::Output* output) {
  constexpr int kLeftOver = P::stretch % P::rows;
  TMBENCH_UNROLL_BY(1)
  for (int group = 0; group < P::groups; ++group) {
    const int first = group * P::channels;
    const PairConstants with = {weights + group * P::group_weights, runs, bias + first,
                                scales + first * P::scale_words};
    PairStager<P> stager(input + group * P::group_input, patches);
    TMBENCH_UNROLL_BY(1)
    for (int line = 0; line < P::stretches; ++line) {
      auto* to = output + group * P::group_output + stretch_offset<P>(line);
      TMBENCH_UNROLL_BY(1)
      for (int i = 0; i < P::stretch / P::rows; ++i, to += P::rows * P::output_step) {
        runs = convolve_pair_tile<P, P::rows>(stager, with, tile, to);
      }
      if constexpr (kLeftOver > 0) convolve_pair_tile<P, kLeftOver>(stager, with, tile, to);
    }
  }
}

}  // namespace tmbench
