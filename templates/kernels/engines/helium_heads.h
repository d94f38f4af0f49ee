// Products of two int8 matrices with Helium. It multiplies one row by four channels at a time, and
// rescales their four sums as one vector.
//
// The row's zero point is subtracted as it is widened. That of the weights is not: it adds the same
// amount to each of a row's sums, so one correction for the row makes up for it.
#pragma once

#include "../product.h"
#include "../values.h"

namespace tmbench {

struct HeliumHeads;

template <typename P>
struct Product<P, HeliumHeads> : Unstaged {
  // The first step takes the positions that do not fill a vector.
  static constexpr int kSteps = (P::depth + 7) / 8, kFirst = P::depth - 8 * (kSteps - 1);
  static constexpr int kHeld = kSteps <= 6 ? kSteps : 1;  // the steps of a row kept in registers
  using FirstWeights = Lanes<8, (kSteps > 1 ? 8 : kFirst)>;

  template <int, int kLanes, int kBlocks>
  static TMBENCH_INLINE void run(const int8_t* const* rows, const int8_t* weights, const int32_t*,
                                 const int32_t*, int8_t* output) {
    const int8_t* row = rows[0];
    Halves held[kHeld];
    held[0] = Lanes<8, kFirst>::only(centred<Lanes<8, kFirst>>(row));
    int32_t total = total_with(int32_t{0}, held[0]);
    TMBENCH_UNROLL
    for (int step = 1; step < kHeld; ++step) {
      total = total_with(total, held[step] = centred<Lanes<8>>(row));
    }
    const int8_t* at = row;
    for (int step = kHeld; step < kSteps; ++step) total = total_with(total, centred<Lanes<8>>(at));
    total = wrapping_multiply(total, P::weight_offset);

    TMBENCH_UNROLL_BY(1)
    for (int block = 0; block < kBlocks; ++block) {
      int32_t sums[4] = {};
      TMBENCH_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] = sum_of(held, row, weights);
      Words values;
      asm volatile("vmov %q0[2], %q0[0], %1, %3\n vmov %q0[3], %q0[1], %2, %4"
                   : "=w"(values)
                   : "r"(sums[0]), "r"(sums[1]), "r"(sums[2]), "r"(sums[3]));
      values = plus(rescale<P::shift>(plus(values, total), P::multiplier), P::zero_point);
      Lanes<4, kLanes>::put(output, saturated<P::low, P::high>(values));
    }
  }

  template <typename L>
  static TMBENCH_INLINE Halves centred(const int8_t*& from) {
    Halves values = L::next(from);
    asm volatile("vadd.i16 %q0, %q0, %1" : "+w"(values) : "r"(P::input_offset));
    return values;
  }

  // One channel's sum. `row` points to the part of the row that is not in `held`.
  static TMBENCH_INLINE int32_t sum_of(const Halves (&held)[kHeld], const int8_t* row,
                                       const int8_t*& weights) {
    int32_t sum;
    asm volatile("vmladav.s16 %0, %q1, %q2"
                 : "=Te"(sum)
                 : "w"(held[0]), "w"(FirstWeights::next(weights)));
    weights += kFirst - FirstWeights::kUsed;
    TMBENCH_UNROLL
    for (int step = 1; step < kHeld; ++step) add(sum, held[step], weights);
    TMBENCH_UNROLL_BY(4)
    for (int step = kHeld; step < kSteps; ++step) add(sum, centred<Lanes<8>>(row), weights);
    return sum;
  }

  static TMBENCH_INLINE void add(int32_t& sum, Halves values, const int8_t*& weights) {
    asm volatile("vmladava.s16 %0, %q1, %q2"
                 : "+Te"(sum)
                 : "w"(values), "w"(Lanes<8>::next(weights)));
  }
};

}  // namespace tmbench
