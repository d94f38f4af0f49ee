// int16 SOFTMAX of large tensors with Helium, in eight lanes of 16 bits.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../normalize.h"

namespace tmbench {

template <typename P>
struct HeliumSoftmax {
  const int16_t* table;
  // An input's distance below the largest fits 16 bits only without its sign, so the multipliers
  // carry the sign and are negative.
  Words multipliers;
  Halves largest;

  // Returns where the even or the odd inputs lie along the table. The largest input is at 65535.
  template <bool kOdd>
  TMBENCH_INLINE Words wide_places(Halves distances) const {
    Words x;
    if constexpr (P::shift > 0) {
      if (!kOdd)
        asm volatile("vshllb.u16 %q0, %q1, #%c2" : "=w"(x) : "w"(distances), "n"(P::shift));
      if (kOdd) asm volatile("vshllt.u16 %q0, %q1, #%c2" : "=w"(x) : "w"(distances), "n"(P::shift));
      asm volatile("vqrdmlash.s32 %q0, %q1, %2" : "+w"(x) : "w"(multipliers), "r"(65535));
      return x;
    } else {
      if (!kOdd) asm volatile("vmovlb.u16 %q0, %q1" : "=w"(x) : "w"(distances));
      if (kOdd) asm volatile("vmovlt.u16 %q0, %q1" : "=w"(x) : "w"(distances));
      asm volatile("vqrdmulh.s32 %q0, %q0, %q1" : "+w"(x) : "w"(multipliers));
      return plus(shifted_half_away<-P::shift>(x), 65535);
    }
  }

  // Writes the exponentials of the block whose `places` it is given, and finds those of the next
  // block. The two take turns, so that their instructions overlap. A block may be `NoBlock`.
  template <typename Block, typename Next>
  TMBENCH_INLINE void step(Halves& places, const int16_t*& input, int16_t*& output,
                           int32_t& sum) const {
    constexpr bool kNow = Block::kUsed > 0, kNext = Next::kUsed > 0;
    Halves index, fractions, left, slopes, distances;
    Words even, odd;
    if constexpr (kNow) asm volatile("vshr.u16 %q0, %q1, #7" : "=w"(index) : "w"(places));
    if constexpr (kNext) distances = Next::next(input);
    if constexpr (kNext) asm volatile("vsub.i16 %q0, %q1, %q0" : "+w"(distances) : "w"(largest));
    if constexpr (kNow) {
      asm volatile("vmul.i16 %q0, %q1, %2" : "=w"(fractions) : "w"(places), "r"(512));
    }
    if constexpr (kNext) even = wide_places<false>(distances);
    if constexpr (kNow) left = entry_at(table, index);
    if constexpr (kNext) odd = wide_places<true>(distances);
    if constexpr (kNow) slopes = entry_at(table + 1, index);
    if constexpr (kNext) asm volatile("vqmovunb.s32 %q0, %q0" : "+w"(even));
    if constexpr (kNow) {  // the table never falls, so the slopes are unsigned
      asm volatile("vsub.i16 %q0, %q0, %q2\n vrmulh.u16 %q0, %q0, %q1"
                   : "+&w"(slopes)
                   : "w"(fractions), "w"(left));
    }
    if constexpr (kNext) asm volatile("vqmovunt.s32 %q0, %q2" : "=w"(places) : "0"(even), "w"(odd));
    if constexpr (kNow) {
      asm volatile("vadd.i16 %q0, %q0, %q1" : "+w"(left) : "w"(slopes));
      Block::put(output, left);
      sum = total_with(sum, Block::only(left));
    }
  }

  // Writes a row's exponentials, and returns their sum.
  TMBENCH_INLINE int32_t sum_of(const int16_t*& input, int16_t* output) const {
    using Whole = Lanes<8>;
    using Last = Lanes<8, (P::depth - 1) % 8 + 1>;
    using NoBlock = Lanes<8, 0>;
    constexpr int32_t kBeforeLast = (P::depth - 1) / 8;
    Halves places;
    int32_t sum = 0;
    if constexpr (kBeforeLast > 0) {
      step<NoBlock, Whole>(places, input, output, sum);
      TMBENCH_UNROLL_BY(1)
      for (int32_t i = 1; i < kBeforeLast; ++i) step<Whole, Whole>(places, input, output, sum);
      step<Whole, Last>(places, input, output, sum);
    } else {
      step<NoBlock, Last>(places, input, output, sum);
    }
    step<Last, NoBlock>(places, input, output, sum);
    return sum;
  }

  // Divides a row by its sum. Both factors are doubled, so that the upper half of their product has
  // one more bit to round with.
  static TMBENCH_INLINE void divide(int16_t*& row, Factor inverse) {
    const Halves doubled = Lanes<8>::all(2 * inverse.multiplier);
    const int16_t* from = row;
    const auto one = [&](auto block) TMBENCH_LAMBDA {
      Halves values = block.next(from);
      asm("vadd.i16 %q0, %q0, %q0\n vmulh.u16 %q0, %q0, %q1" : "+&w"(values) : "w"(doubled));
      return values;
    };
    const auto put = [&](auto block, Halves values) TMBENCH_LAMBDA {
      asm volatile("vrshl.u16 %q0, %1" : "+w"(values) : "r"(14 - inverse.shift));
      block.put(row, values);
    };
    TMBENCH_UNROLL_BY(3)
    for (int32_t i = 0; i < P::depth / 16; ++i) {
      const Halves first = one(Lanes<8>{}), second = one(Lanes<8>{});
      put(Lanes<8>{}, first);
      put(Lanes<8>{}, second);
    }
    each_block<8, P::depth % 16>([&](auto block) TMBENCH_LAMBDA { put(block, one(block)); });
  }
};

template <typename P>
TMBENCH_KERNEL void large_softmax_int16(const int16_t* input, int16_t* output, int32_t rows,
                                        const int16_t* exp, int32_t multiplier,
                                        const int16_t* one_over_one_plus) {
  const Words multipliers = Lanes<4>::all(-multiplier);
  for (; rows > 0; --rows) {
    const HeliumSoftmax<P> row = {exp, multipliers, Lanes<8>::all(largest_of<P>(input))};
    row.divide(output, inverse_of_sum(row.sum_of(input, output), one_over_one_plus));
  }
}

}  // namespace tmbench
