// The engines in plain C++, and the interfaces that the others specialise.
#pragma once

#include "../sums.h"

namespace tmbench {

// copy(source, destination) and fill<byte>(destination), in vector registers.
template <int kBytes>
struct Vectors;

// An engine that reads its rows where they are.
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

// An engine whose stage(row, index, tile) first copies the rows into a tile of its own format.
template <typename Element>
struct Staged : Unstaged {
  static constexpr bool kStages = true;

  static TMBENCH_INLINE const Element* source(const void*, void* tile) {
    return static_cast<const Element*>(tile);
  }
};

// add(rows, weights, sums) adds the products of kRows rows and one block of kLanes channels.
// This one takes any type. A block holds each position's weights for all of its channels.
template <typename P, int kEngine = P::engine>
struct Sums : Unstaged {
  template <int kRows, int kLanes, typename Partial>
  static TMBENCH_INLINE void add(const typename P::Input* const* rows,
                                 const typename P::Weight* weights,
                                 Partial (&sums)[kRows][kLanes]) {
    constexpr int kStep = P::depth < P::unroll ? P::depth : P::unroll;
    const typename P::Input* at[kRows];
    TMBENCH_UNROLL
    for (int row = 0; row < kRows; ++row) at[row] = rows[row];
    const auto* const end = weights + P::depth / kStep * kStep * kLanes;
    do {
      steps<kStep>(at, weights, sums);
    } while (weights != end);
    steps<P::depth % kStep>(at, weights, sums);
  }

  template <int kCount, int kRows, int kLanes, typename Partial>
  static TMBENCH_INLINE void steps(const typename P::Input* (&at)[kRows],
                                   const typename P::Weight*& weights,
                                   Partial (&sums)[kRows][kLanes]) {
    TMBENCH_UNROLL
    for (int k = 0; k < kCount; ++k) {
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const auto value = operand<P::input_offset>(at[row][k]);
        TMBENCH_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          const auto weight = operand<P::weight_offset>(weights[k * kLanes + lane]);
          sums[row][lane] = multiply_add(sums[row][lane], value, weight);
          settle(sums[row][lane]);
        }
      }
    }
    TMBENCH_UNROLL
    for (int row = 0; row < kRows; ++row) at[row] += kCount;
    weights += kCount * kLanes;
  }
};

// int8 rows, interleaved so that one pointer serves them all, and with 128 added, since the
// smallest cores load only unsigned bytes in one instruction.
template <typename P>
struct Sums<P, kScalarTile> : Staged<uint8_t> {
  static TMBENCH_INLINE void stage(const int8_t* row, int index, void* tile) {
    uint8_t* to = static_cast<uint8_t*>(tile) + index;
    const auto* from = reinterpret_cast<const uint8_t*>(row);
    for (const uint8_t* end = from + P::depth / 8 * 8; from != end; from += 8, to += 8 * P::rows) {
      TMBENCH_UNROLL
      for (int k = 0; k < 8; ++k) to[k * P::rows] = static_cast<uint8_t>(from[k] + 128);
    }
    TMBENCH_UNROLL
    for (int k = 0; k < P::depth % 8; ++k) to[k * P::rows] = static_cast<uint8_t>(from[k] + 128);
  }

  template <int kRows, int kLanes>
  static TMBENCH_INLINE void add(const uint8_t* tile, const int8_t* weights,
                                 int32_t (&sums)[kRows][kLanes]) {
    constexpr int kStep = P::depth < P::unroll ? P::depth : P::unroll;
    const int8_t* const end = weights + P::depth / kStep * kStep * kLanes;
    do {
      steps<kStep>(tile, weights, sums);
    } while (weights != end);
    steps<P::depth % kStep>(tile, weights, sums);
  }

  template <int kCount, int kRows, int kLanes>
  static TMBENCH_INLINE void steps(const uint8_t*& tile, const int8_t*& weights,
                                   int32_t (&sums)[kRows][kLanes]) {
    TMBENCH_UNROLL
    for (int k = 0; k < kCount; ++k) {
      int32_t weight[kLanes];
      TMBENCH_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) weight[lane] = weights[k * kLanes + lane];
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const int32_t value = tile[k * P::rows + row];
        TMBENCH_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          sums[row][lane] = multiply_add(sums[row][lane], value, weight[lane]);
          settle(sums[row][lane]);
        }
      }
    }
    tile += kCount * P::rows;
    weights += kCount * kLanes;
  }
};

// run() computes kBlocks blocks of kLanes channels for kRows rows. This one does so with Sums.
template <typename P, int kEngine = P::engine>
struct Product : Sums<P> {
  template <int kRows, int kLanes, int kBlocks, typename Rows>
  static TMBENCH_KERNEL void run(Rows rows, const typename P::Weight* weights,
                                 const typename P::Sum* bias, const int32_t* scales,
                                 typename P::Output* output) {
    using Partial = typename P::Partial;
#pragma GCC unroll 1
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

// run() computes a line of a depthwise convolution from input that needs no padding. Its taps are
// P::tap_step_y and P::tap_step_x elements apart. This one takes any type, and unpacked weights.
template <typename P, int kEngine = P::engine>
struct DepthwiseLine {
  static TMBENCH_KERNEL void run(const typename P::Input* input, const typename P::Weight* weights,
                                 const typename P::Sum* bias, const int32_t* scales,
                                 typename P::Output* output) {
    constexpr int kDone = P::channels / P::lanes * P::lanes;
#pragma GCC unroll 1
    for (int x = 0; x < P::output_width; ++x) {
      const auto* window = input + x * P::stride_x * P::channels;
      auto* pixel = output + x * P::channels;
#pragma GCC unroll 1
      for (int first = 0; first < kDone; first += P::lanes) {
        block<P::lanes>(first, window, weights, bias, scales, pixel);
      }
      if constexpr (kDone < P::channels) {
        block<P::channels - kDone>(kDone, window, weights, bias, scales, pixel);
      }
    }
  }

  template <int kLanes>
  static TMBENCH_INLINE void block(int first, const typename P::Input* window,
                                   const typename P::Weight* weights, const typename P::Sum* bias,
                                   const int32_t* scales, typename P::Output* pixel) {
    using Partial = typename P::Partial;
    Partial sums[kLanes];
    TMBENCH_UNROLL
    for (int lane = 0; lane < kLanes; ++lane)
      sums[lane] = first_sum<P, Partial>(bias, first + lane);
#pragma GCC unroll 1
    for (int y = 0; y < P::taps_y; ++y) {
#pragma GCC unroll 3
      for (int x = 0; x < P::taps_x; ++x) {
        const auto* values = window + first + y * P::tap_step_y + x * P::tap_step_x;
        const auto* tap = weights + first + (y * P::taps_x + x) * P::channels;
        TMBENCH_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          sums[lane] = multiply_add(sums[lane], operand<P::input_offset>(values[lane]),
                                    operand<0>(tap[lane]));
          settle(sums[lane]);
        }
      }
    }
    TMBENCH_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      const int channel = first + lane;
      pixel[channel] =
          to_output<P>(last_sum<P>(sums[lane], bias, channel), scales + channel * P::scale_words);
    }
  }
};

}  // namespace tmbench
