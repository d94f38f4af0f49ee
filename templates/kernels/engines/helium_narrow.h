// Products of int16 rows and int8 weights with Helium, where each sum fits 32 bits. It multiplies
// one row by four channels at a time, and rescales their four sums as one vector.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../product.h"
#include "../values.h"

namespace tmbench {

struct HeliumNarrow;

// In a block's weights the channels take turns, with eight positions each. Its table is a vector
// each of biases, multipliers and shifts to the left.
template <typename P>
struct Product<P, HeliumNarrow> : Unstaged {
  static constexpr int kSteps = (P::depth + 7) / 8;
  static constexpr int kHeld = kSteps <= 5 ? kSteps : 1;  // the steps of a row kept in registers
  using Last = Lanes<8, P::depth - 8 * (kSteps - 1)>;

  template <int, int kLanes, int kBlocks>
  static TMBENCH_KERNEL void run(const int16_t* const* rows, const int8_t* weights, const int64_t*,
                                 const int32_t* table, int16_t* output) {
    const int16_t* row = rows[0];
    Halves held[kHeld];
    TMBENCH_UNROLL
    for (int step = 0; step < kHeld; ++step) {
      held[step] = step + 1 < kSteps ? Lanes<8>::next(row) : Last::next(row);
    }
    TMBENCH_UNROLL_BY(1)
    for (int block = 0; block < kBlocks; ++block) {
      int32_t sums[4] = {};
      TMBENCH_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        asm volatile("vmladav.s16 %0, %q1, %q2"
                     : "=Te"(sums[lane])
                     : "w"(held[0]), "w"(Lanes<8>::next(weights))
                     : "lr");
      }
      TMBENCH_UNROLL
      for (int step = 1; step < kHeld; ++step) add<kLanes>(sums, held[step], weights);
      if constexpr (kHeld < kSteps) {
        const int16_t* at = row;
        TMBENCH_UNROLL_BY(4)
        for (int step = 2; step < kSteps; ++step) add<kLanes>(sums, Lanes<8>::next(at), weights);
        add<kLanes>(sums, Last::next(at), weights);
      }
      Words values, factors;
      asm volatile(
          "vldrw.32 %q1, [%2], #16\n vmov %q0[2], %q0[0], %3, %5\n vmov %q0[3], %q0[1], %4, %6\n"
          "vadd.i32 %q0, %q0, %q1\n vldrw.32 %q1, [%2], #16\n vmulh.s32 %q0, %q0, %q1\n"
          "vldrw.32 %q1, [%2], #16\n vrshl.s32 %q0, %q0, %q1"
          : "=&w"(values), "=&w"(factors), "+&r"(table)
          : "r"(sums[0]), "r"(sums[1]), "r"(sums[2]), "r"(sums[3])
          : "memory");
      if (P::zero_point != 0) values = plus(values, P::zero_point);
      Lanes<4, kLanes>::put(output, saturated<P::low, P::high>(values));
    }
  }

  template <int kLanes>
  static TMBENCH_INLINE void add(int32_t (&sums)[4], Halves values, const int8_t*& weights) {
    TMBENCH_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      // A sum in LR would stall the pipeline.
      asm volatile("vmladava.s16 %0, %q1, %q2"
                   : "+Te"(sums[lane])
                   : "w"(values), "w"(Lanes<8>::next(weights))
                   : "lr");
    }
  }
};

}  // namespace tmbench
