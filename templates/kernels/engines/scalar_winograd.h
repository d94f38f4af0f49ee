// int8 convolution with 3x3 taps by Winograd's F(2x2, 3x3), which is exact in integers.
//
// A square of 2x2 outputs reads 4x4 inputs. Along one axis, with the inputs d0 to d3 and the
// weights g0 to g2, take
//   m0 = (d0 - d2) g0,  m1 = (d1 + d2) (g0 + g1 + g2),
//   m2 = (d2 - d1) (g0 - g1 + g2),  m3 = (d1 - d3) g2.
// The two outputs are then m0 + (m1 + m2) / 2 and (m1 - m2) / 2 - m3. Along both axes, a square
// takes 16 products for each input channel, and not 36. The weights are transformed as they are
// read, so they take no more flash.
#pragma once

#include "../columns.h"
#include "../conv.h"
#include "../outputs.h"

namespace tmbench {

// Four squares and four output channels are multiplied together. Both the transformed inputs and
// the transformed weights are [input channel][point of the 16][one of the four].
template <typename P>
struct WinogradSquares {
  static constexpr int kAcross = (P::output_width + 1) / 2, kDown = (P::output_height + 1) / 2;
  static constexpr int kSquares = P::batches * kDown * kAcross;
  static constexpr int kFour = P::tap_depth * 64;  // how many values four squares or channels have

  struct Window : P {
    static constexpr int taps_y = 4, taps_x = 4, depth = 16 * P::tap_depth;
    static constexpr bool padded_y = true, padded_x = true, vectors = false;
  };

  // `patch` has room for a square's inputs.
  static TMBENCH_KERNEL void transform_inputs(const int8_t* input, int square, int8_t* patch,
                                              int16_t* to) {
    constexpr int kLine = P::width * P::tap_depth;
    const int top = square / kAcross % kDown * 2 - P::pad_y, left = square % kAcross * 2 - P::pad_x;
    const int8_t* const image = input + square / (kAcross * kDown) * P::height * kLine;
    const bool inside = top >= 0 && top + 4 <= P::height && left >= 0 && left + 4 <= P::width;
    if (!inside) gather<Window>(image, top, left, patch);
    const int8_t* const corner = inside ? image + top * kLine + left * P::tap_depth : patch;
    const int down = inside ? kLine : 4 * P::tap_depth;
    TMBENCH_UNROLL_BY(1)
    for (const int8_t* from = corner; from != corner + P::tap_depth; ++from, to += 64) {
      int32_t m[4][4];
      TMBENCH_UNROLL
      for (int y = 0; y < 4; ++y) {
        const int8_t* const d = from + y * down;
        of_inputs(d[0], d[P::tap_depth], d[2 * P::tap_depth], d[3 * P::tap_depth], m[y]);
      }
      TMBENCH_UNROLL
      for (int x = 0; x < 4; ++x) {
        int32_t column[4];
        of_inputs(m[0][x], m[1][x], m[2][x], m[3][x], column);
        store(column, to + 4 * x);
      }
    }
  }

  // The weights are [input channel][one of the four][tap].
  static TMBENCH_KERNEL void transform_weights(const int8_t* g, int16_t* to) {
    TMBENCH_UNROLL_BY(1)
    for (int i = 0; i < 4 * P::tap_depth; ++i, g += 9) {
      int32_t m[3][4];
      TMBENCH_UNROLL
      for (int y = 0; y < 3; ++y) of_weights(g[3 * y], g[3 * y + 1], g[3 * y + 2], m[y]);
      TMBENCH_UNROLL
      for (int x = 0; x < 4; ++x) {
        int32_t column[4];
        of_weights(m[0][x], m[1][x], m[2][x], column);
        store(column, to + 4 * x);
      }
      to += i % 4 == 3 ? 61 : 1;
    }
  }

  static TMBENCH_INLINE void of_inputs(int32_t d0, int32_t d1, int32_t d2, int32_t d3,
                                       int32_t (&m)[4]) {
    m[0] = d0 - d2, m[1] = d1 + d2, m[2] = d2 - d1, m[3] = d1 - d3;
    TMBENCH_UNROLL
    for (int i = 0; i < 4; ++i) settle(m[i]);
  }

  static TMBENCH_INLINE void of_weights(int32_t g0, int32_t g1, int32_t g2, int32_t (&m)[4]) {
    m[0] = g0, m[1] = g0 + g2 + g1, m[2] = g0 + g2 - g1, m[3] = g2;
    TMBENCH_UNROLL
    for (int i = 0; i < 4; ++i) settle(m[i]);
  }

  static TMBENCH_INLINE void store(const int32_t (&column)[4], int16_t* to) {
    TMBENCH_UNROLL
    for (int y = 0; y < 4; ++y) to[16 * y] = static_cast<int16_t>(column[y]);
  }

  // Writes the outputs of up to four channels of a square, from its part of the sums.
  static TMBENCH_KERNEL void write(const int32_t* sums, int square, int channels,
                                   const int32_t* bias, const int32_t* scales,
                                   typename P::Output* output) {
    const int y = square / kAcross % kDown * 2, x = square % kAcross * 2;
    output += square / (kAcross * kDown) * P::batch_step + y * P::line_step + x * P::output_step;
    const bool has_right = P::output_width % 2 == 0 || x + 1 < P::output_width;
    const bool has_below = P::output_height % 2 == 0 || y + 1 < P::output_height;
    TMBENCH_UNROLL_BY(1)
    for (const int32_t* end = sums + channels; sums != end;
         ++sums, ++output, scales += P::scale_words) {
      int32_t m[4][2];
      TMBENCH_UNROLL
      for (int i = 0; i < 4; ++i) {
        of_sums(sums[64 * i], sums[64 * i + 16], sums[64 * i + 32], sums[64 * i + 48], m[i]);
      }
      const int32_t start = *bias++;
      const ScalarOutputs<P> outputs(scales);
      TMBENCH_UNROLL
      for (int right = 0; right < 2; ++right) {
        if (right && !has_right) break;
        int32_t column[2];
        of_sums(m[0][right], m[1][right], m[2][right], m[3][right], column);
        auto* const to = output + right * P::output_step;
        outputs.write(wrapping_add(column[0], start), to);
        if (has_below) outputs.write(wrapping_add(column[1], start), to + P::line_step);
      }
    }
  }

  static TMBENCH_INLINE void of_sums(int32_t m0, int32_t m1, int32_t m2, int32_t m3,
                                     int32_t (&two)[2]) {
    const int32_t half = (m1 + m2) >> 1;
    two[0] = m0 + half, two[1] = half - m2 - m3;
  }
};

// Adds kCount input channels to the sums. Each load comes well before its use.
template <int kCount>
TMBENCH_INLINE void add_points(const int16_t* inputs, const int16_t* weights,
                               int32_t (&sums)[4][4]) {
  TMBENCH_UNROLL
  for (int k = 0; k < kCount; ++k) {
    int32_t next = inputs[64 * k], factors[4];
    settle(next);
    TMBENCH_UNROLL
    for (int lane = 0; lane < 4; ++lane) {
      factors[lane] = weights[64 * k + lane];
      settle(factors[lane]);
    }
    TMBENCH_UNROLL
    for (int square = 0; square < 4; ++square) {
      const int32_t value = next;
      if (square < 3) {
        next = inputs[64 * k + square + 1];
        settle(next);
      }
      TMBENCH_UNROLL
      for (int lane = 0; lane < 4; ++lane) {
        sums[square][lane] = multiply_add(sums[square][lane], value, factors[lane]);
        settle(sums[square][lane]);
      }
    }
  }
}

// The sums are [point][square][channel].
template <int kDepth>
TMBENCH_KERNEL void multiply_points(const int16_t* inputs, const int16_t* weights, int32_t* to) {
  constexpr int kStep = kDepth % 8 ? 4 : 8;
  for (const int32_t* const last = to + 256; to != last; to += 16) {
    int32_t sums[4][4] = {};
    const int16_t* const end = inputs + 64 * kDepth;
    do {
      add_points<kStep>(inputs, weights, sums);
      inputs += 64 * kStep, weights += 64 * kStep;
      hide(inputs);
    } while (inputs != end);
    TMBENCH_UNROLL
    for (int i = 0; i < 16; ++i) to[i] = sums[i / 4][i % 4];
    inputs += 4 - 64 * kDepth, weights += 4 - 64 * kDepth;
  }
}

// The inputs of a strip of P::squares squares are transformed together, and the weights are
// transformed again for each strip. `values` has room for a strip, four channels and 64 more
// values.
template <typename P>
TMBENCH_KERNEL void convolve_scalar_winograd(const int8_t* input, const int8_t* weights,
                                             const int32_t* bias, const int32_t* scales,
                                             int16_t* values, int32_t* sums,
                                             typename P::Output* output) {
  using Squares = WinogradSquares<P>;
  int16_t* const factors = values + P::squares / 4 * Squares::kFour;
  TMBENCH_UNROLL_BY(1)
  for (int first = 0; first < Squares::kSquares; first += P::squares) {
    const int count = part_size<Squares::kSquares, P::squares>(first);
    // The last four are filled up with copies of the last square.
    TMBENCH_UNROLL_BY(1)
    for (int i = 0; i < (count + 3) / 4 * 4; ++i) {
      Squares::transform_inputs(input, first + (i < count ? i : count - 1),
                                static_cast<int8_t*>(static_cast<void*>(factors)),
                                values + i / 4 * Squares::kFour + i % 4);
    }
    TMBENCH_UNROLL_BY(1)
    for (int channel = 0; channel < P::channels; channel += 4) {
      Squares::transform_weights(weights + channel * 9 * P::tap_depth, factors);
      TMBENCH_UNROLL_BY(1)
      for (int i = 0; i < count; ++i) {
        if (i % 4 == 0)
          multiply_points<P::tap_depth>(values + i / 4 * Squares::kFour, factors, sums);
        Squares::write(sums + i % 4 * 4, first + i, part_size<P::channels, 4>(channel),
                       bias + channel, scales + channel * P::scale_words, output + channel);
      }
    }
  }
}

}  // namespace tmbench
