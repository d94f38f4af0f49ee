// int8 products with two rows in each multiplication, as scalar_pairs.h explains, in the scalar
// instructions of the ESP32 and the ESP32-S3. Any other compiler gets the same in C++.
//
// The weights are [channel][position]. tmbench/compiler/engines/pie/outputs.py describes the table.
#pragma once

#include "../pair_tile.h"

namespace tmbench {

template <int kPairs, int kSteps>
struct Esp32PairSums {
  static constexpr int32_t kHalfOffset = 2 * 127 * 128;  // with this, no lower half is negative
  int32_t totals[3] = {}, uppers[3] = {};

#ifdef TMBENCH_ESP32
// A pair's two products are in `first` and y. The next pair's are started in `next` and y, in the
// cycles that would otherwise be spent waiting for loads and multiplications.
#define TMBENCH_PAIR(pair, first, next)                   \
  ".if " #pair                                            \
  " < %[pairs]\n"                                         \
  "  .if " #pair                                          \
  " + 1 < %[pairs]\n"                                     \
  "    l32i %[" #next "], %[tile], .Lstep + 8 * " #pair   \
  " + 8\n"                                                \
  "  .endif\n"                                            \
  "  add %[" #first "], %[" #first                        \
  "], %[y]\n"                                             \
  "  .if " #pair                                          \
  " + 1 < %[pairs]\n"                                     \
  "    l32i %[y], %[tile], .Lstep + 8 * " #pair           \
  " + 12\n"                                               \
  "  .endif\n"                                            \
  "  add %[total" #pair "], %[total" #pair "], %[" #first \
  "]\n"                                                   \
  "  addmi %[" #first "], %[" #first                      \
  "], %[lowest]\n"                                        \
  "  .if " #pair                                          \
  " + 1 < %[pairs]\n"                                     \
  "    mull %[" #next "], %[" #next                       \
  "], %[w0]\n"                                            \
  "    mull %[y], %[y], %[w1]\n"                          \
  "  .endif\n"                                            \
  "  srai %[" #first "], %[" #first                       \
  "], 16\n"                                               \
  "  add %[upper" #pair "], %[upper" #pair "], %[" #first \
  "]\n"                                                   \
  ".endif\n"

#define TMBENCH_STEP(step)              \
  ".set .Lstep, 8 * %[pairs] * " #step  \
  "\n"                                  \
  "l16si %[w1], %[weights], 2 * " #step \
  "\n"                                  \
  "l32i %[x], %[tile], .Lstep\n"        \
  "l32i %[y], %[tile], .Lstep + 4\n"    \
  "sext %[w0], %[w1], 7\n"              \
  "srai %[w1], %[w1], 8\n"              \
  "mull %[x], %[x], %[w0]\n"            \
  "mull %[y], %[y], %[w1]\n" TMBENCH_PAIR(0, x, z) TMBENCH_PAIR(1, z, x) TMBENCH_PAIR(2, x, z)

  TMBENCH_INLINE void find(const int32_t* tile, const int8_t* weights) {
    // GCC cannot always find so many registers by itself.
    register const int32_t* row asm("a2") = tile;
    register const int8_t* next asm("a3") = weights;
    register int32_t t0 asm("a4") = 0, t1 asm("a5") = 0, t2 asm("a6") = 0;
    register int32_t u0 asm("a8") = 0, u1 asm("a9") = 0, u2 asm("a10") = 0;
    register int32_t x asm("a11") = kSteps / 2, y asm("a12"), z asm("a13");
    register int32_t w0 asm("a14"), w1 asm("a15");
    // clang-format off
    asm(".if %[steps] > 1\n"
        "loop %[x], 1f\n"
        TMBENCH_STEP(0)
        TMBENCH_STEP(1)
        "addi %[tile], %[tile], 16 * %[pairs]\n"
        "addi %[weights], %[weights], 4\n"
        "1:\n"
        ".endif\n"
        ".if %[steps] & 1\n"
        TMBENCH_STEP(0)
        ".endif"
        // clang-format on
        : [total0] "+r"(t0), [total1] "+r"(t1), [total2] "+r"(t2),
          [upper0] "+r"(u0), [upper1] "+r"(u1), [upper2] "+r"(u2),
          [tile] "+r"(row), [weights] "+r"(next), [x] "+r"(x), [y] "=r"(y), [z] "=r"(z),
          [w0] "=r"(w0), [w1] "=r"(w1)
        : [pairs] "n"(kPairs), [steps] "n"(kSteps), [lowest] "n"(kHalfOffset)
        : "memory");
    *this = {{t0, t1, t2}, {u0, u1, u2}};
  }
#undef TMBENCH_STEP
#undef TMBENCH_PAIR
#else
  TMBENCH_INLINE void find(const int32_t* tile, const int8_t* weights) {
    for (int step = 0; step < kSteps; ++step, weights += 2) {
      for (int pair = 0; pair < kPairs; ++pair, tile += 2) {
        const int32_t chunk = wrapping_add(wrapping_multiply(tile[0], weights[0]),
                                           wrapping_multiply(tile[1], weights[1]));
        totals[pair] = wrapping_add(totals[pair], chunk);
        uppers[pair] += wrapping_add(chunk, kHalfOffset) >> 16;
      }
    }
  }
#endif

  TMBENCH_INLINE int32_t sum(int row) const {
    const int32_t upper = uppers[row / 2];
    return row % 2 ? upper : wrapping_add(totals[row / 2], wrapping_multiply(upper, -65536));
  }
};

template <typename P, int kRows>
TMBENCH_KERNEL void multiply_esp32_pairs(const int32_t* tile, const int8_t* weights,
                                         const int32_t* table, int8_t* output) {
  TMBENCH_UNROLL_BY(1)
  for (int channel = 0; channel < P::channels; ++channel) {
    Esp32PairSums<(kRows + 1) / 2, P::stored_depth / 2> sums;
    sums.find(tile, weights + channel * P::stored_depth);
    const int32_t *const entry = table + 2 * channel, bias = entry[0] >> 6, shift = entry[0] & 31;
    const int32_t rounding = (wrapping_shift_left(2 * P::zero_point + 1, shift) >> 1) + 1;
    int32_t values[kRows];
    TMBENCH_UNROLL
    for (int row = 0; row < kRows; ++row) {
      values[row] = high_product(4 * sums.sum(row) + bias, entry[1]);
    }
    TMBENCH_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const int32_t away_from_zero = P::low < P::zero_point ? 2 * (values[row] >> 31) : 0;
      const int32_t value = (values[row] + away_from_zero + rounding) >> shift;
      output[row * P::output_step + channel] = static_cast<int8_t>(clamp<P::low, P::high>(value));
    }
  }
}

template <typename P>
TMBENCH_KERNEL void convolve_esp32_pairs(const int8_t* input, const int8_t* weights,
                                         const int32_t* table, int8_t* patches, int32_t* tile,
                                         int8_t* output) {
  constexpr int kLeftOver = P::stretch % P::rows;
  TMBENCH_UNROLL_BY(1)
  for (int group = 0; group < P::groups; ++group) {
    PairStager<P> stager(input + group * P::group_input, patches);
    TMBENCH_UNROLL_BY(1)
    for (int line = 0; line < P::stretches; ++line) {
      int8_t* to = output + group * P::group_output + stretch_offset<P>(line);
      TMBENCH_UNROLL_BY(1)
      for (int i = 0; i < P::stretch / P::rows; ++i, to += P::rows * P::output_step) {
        stager.template fill<P::rows>(tile);
        multiply_esp32_pairs<P, P::rows>(tile, weights, table, to);
      }
      if constexpr (kLeftOver > 0) {
        stager.template fill<kLeftOver>(tile);
        multiply_esp32_pairs<P, kLeftOver>(tile, weights, table, to);
      }
    }
    weights += P::channels * P::stored_depth;
    table += 2 * P::channels;
  }
}

}  // namespace tmbench
