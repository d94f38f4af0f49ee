// int8 products with Helium, where both operands have a zero point. Each is widened to 16 bits, and
// its zero point is then subtracted. The weights are read in the model's order, so they may be the
// output of another layer.
#pragma once

#include "../loops.h"
#include "../product.h"
#include "../values.h"

namespace tmbench {

struct HeliumOffsets;

// For each eight positions, the tile has a vector for each row. Positions past the end are 0.
template <typename P>
struct Sums<P, HeliumOffsets> : Staged<int16_t> {
  template <int kOffset, typename L>
  static TMBENCH_INLINE Halves widened(L, const int8_t*& from) {
    Halves values = L::next(from);
    if constexpr (kOffset != 0) asm volatile("vadd.i16 %q0, %q0, %1" : "+w"(values) : "r"(kOffset));
    return values;
  }

  static TMBENCH_INLINE void stage(const int8_t* row, int index, void* tile) {
    int16_t* to = static_cast<int16_t*>(tile) + 8 * index;
    each_block<8, P::depth>([&](auto lanes) TMBENCH_LAMBDA {
      Lanes<8>::put(to, lanes.only(widened<P::input_offset>(lanes, row)));
      to += 8 * (P::rows - 1);
    });
  }

  template <int kRows>
  static TMBENCH_INLINE void add(const int16_t* tile, const int8_t* weights,
                                 int32_t (&sums)[kRows][1]) {
    TMBENCH_UNROLL_BY(4)
    for (int i = 0; i < P::depth / 8; ++i) step(Lanes<8>{}, tile, weights, sums);
    if constexpr (P::depth % 8 > 0) step(Lanes<8, P::depth % 8>{}, tile, weights, sums);
  }

  template <typename L, int kRows>
  static TMBENCH_INLINE void step(L lanes, const int16_t*& tile, const int8_t*& weights,
                                  int32_t (&sums)[kRows][1]) {
    const Halves factors = widened<P::weight_offset>(lanes, weights);
    TMBENCH_UNROLL
    for (int row = 0; row < kRows; ++row) {
      asm volatile("vmladava.s16 %0, %q1, %q2"
                   : "+Te"(sums[row][0])
                   : "w"(Lanes<8>::next(tile)), "w"(factors));
    }
    tile += 8 * (P::rows - kRows);
  }
};

}  // namespace tmbench
