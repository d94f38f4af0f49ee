// int16 SOFTMAX of large tensors with the DSP extension.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../normalize.h"
#include "dsp.h"

namespace tmbench {

template <typename P>
struct DspSoftmax {
  static constexpr int kUp = (P::shift > 0 ? P::shift : 0) + 1, kDown = kUp - 1 - P::shift;

  // The row's last pair may overlap the one before, which does no harm.
  static TMBENCH_INLINE int32_t largest_of(const int16_t* row) {
    uint32_t best = load_word(row + P::depth - 2);
    TMBENCH_UNROLL_BY(4)
    for (int32_t i = 0; i < (P::depth - 1) / 4; ++i, row += 4) {
      const uint32_t first = load_word(row), second = load_word(row + 2);
      best = larger_halves(larger_halves(best, first), second);
    }
    if ((P::depth - 1) % 4 > 1) best = larger_halves(best, load_word(row));
    return static_cast<int16_t>(larger_halves(best, best >> 16));
  }

  static TMBENCH_INLINE uint32_t larger_halves(uint32_t a, uint32_t b) {
    uint32_t best;
    asm("ssub16 %0, %1, %2\n sel %0, %1, %2" : "=&r"(best) : "r"(a), "r"(b) : "cc");
    return best;
  }

  // Returns where an input lies along the table, from 0 to 65535. `start` is -largest << kUp.
  static TMBENCH_INLINE uint32_t place_of(int32_t x, int32_t start, int32_t multiplier) {
    x = wrapping_shift_left(x, kUp) + start;
    if constexpr (kDown == 0) {
      asm("smmlar %0, %1, %2, %3" : "=r"(x) : "r"(x), "r"(multiplier), "r"(65535));
    } else {
      asm("smmulr %0, %1, %2" : "=r"(x) : "r"(x), "r"(multiplier));
      x = shifted_half_away<kDown>(x) + 65535;
    }
    return static_cast<uint32_t>(unsigned_half(x));
  }

  // An entry has its value in the upper half and its slope in the lower. `weights` has 128 in the
  // upper half, and its lower half is set to how far the place lies beyond the entry.
  template <int kCount>
  static TMBENCH_INLINE void exponentials(const int16_t*& row, int16_t*& output, int32_t start,
                                          int32_t multiplier, const int32_t* table,
                                          uint32_t& weights, int32_t& sum) {
    int32_t values[kCount];
    uint32_t places[kCount];
    TMBENCH_UNROLL
    for (int32_t& value : values) value = *row++;
    TMBENCH_UNROLL
    for (int i = 0; i < kCount; ++i) places[i] = place_of(values[i], start, multiplier);
    TMBENCH_UNROLL
    for (int i = 0; i < kCount; ++i) values[i] = table[places[i] >> 7];
    TMBENCH_UNROLL
    for (int i = 0; i < kCount; ++i) {
      asm volatile("bfi %1, %2, #0, #7\n smlad %0, %0, %1, %3"
                   : "+r"(values[i]), "+&r"(weights)
                   : "r"(places[i]), "r"(64)
                   : "memory");
    }
    TMBENCH_UNROLL
    for (const int32_t value : values) {
      *output++ = static_cast<int16_t>(value >> 7);
      asm volatile("add %0, %0, %1" : "+r"(sum) : "r"(value >> 7) : "memory");
    }
  }

  static TMBENCH_KERNEL int32_t sum_of(const int16_t* row, int16_t* output, int32_t multiplier,
                                       const int32_t* table) {
    const int32_t start = wrapping_shift_left(-largest_of(row), kUp);
    const int16_t* const end = row + P::depth / 4 * 4;
    uint32_t weights = 128 << 16;
    int32_t sum = 0;
    TMBENCH_UNROLL_BY(1)
    while (row != end) {
      exponentials<2>(row, output, start, multiplier, table, weights, sum);
      exponentials<2>(row, output, start, multiplier, table, weights, sum);
    }
    TMBENCH_UNROLL_BY(1)
    for (int i = 0; i < P::depth % 4; ++i) {
      exponentials<1>(row, output, start, multiplier, table, weights, sum);
    }
    return sum;
  }

  static TMBENCH_INLINE void divide(int16_t* row, Factor inverse) {
    const int32_t half = 1 << (inverse.shift - 1);
    TMBENCH_UNROLL_BY(6)
    for (int32_t i = 0; i < P::depth / 2; ++i, row += 2) {
      int32_t first, second;
      asm volatile(
          "ldr %1, [%2]\n smlabb %0, %1, %3, %4\n smlatb %1, %1, %3, %4\n"
          "lsr %0, %0, %5\n strh %0, [%2]\n lsr %1, %1, %5\n strh %1, [%2, #2]"
          : "=&r"(first), "=&r"(second)
          : "r"(row), "r"(inverse.multiplier), "r"(half), "r"(inverse.shift)
          : "memory");
    }
    if (P::depth % 2)
      *row = static_cast<int16_t>((*row * inverse.multiplier + half) >> inverse.shift);
  }
};

template <typename P>
TMBENCH_KERNEL void large_softmax_int16(const int16_t* input, int16_t* output, int32_t rows,
                                        const int32_t* exp, int32_t multiplier,
                                        const int16_t* one_over_one_plus) {
  for (; rows > 0; --rows, input += P::depth, output += P::depth) {
    const int32_t sum = DspSoftmax<P>::sum_of(input, output, multiplier, exp);
    DspSoftmax<P>::divide(output, inverse_of_sum(sum, one_over_one_plus));
  }
}

}  // namespace tmbench
