// Helium's engines for int16 and float32 rows.
#pragma once

#include "lanes.h"
#include "wide.h"

namespace tmbench {

struct HeliumStep {
  static constexpr int kRun = 8;
  static constexpr int place(int position) { return position; }
  static TMBENCH_INLINE Halves inputs(const int16_t*& row) { return Lanes<8>::next(row); }
  static TMBENCH_INLINE Halves weights(const int8_t*& from) { return Lanes<8>::next(from); }

  static TMBENCH_INLINE void dot(int32_t& sum, Halves a, Halves b) {
    asm volatile("vmladava.s16 %0, %q1, %q2" : "+Te"(sum) : "w"(a), "w"(b));
  }
};

template <typename P>
struct Sums<P, kHeliumWide> : WideSums<P, HeliumStep> {};

// The portable engine's layout, with four channels to a vector. Without float vectors, that engine
// serves itself.
#if __ARM_FEATURE_MVE & 2
template <typename P>
struct Sums<P, kHeliumFloat> : Unstaged {
  template <int kRows, int kLanes>
  static TMBENCH_INLINE void add(const float* const* rows, const float* weights,
                                 float (&sums)[kRows][kLanes]) {
    if constexpr (kLanes % 4 != 0) {
      Sums<P, kScalar>::add(rows, weights, sums);
    } else {
      constexpr int kVectors = kLanes / 4;
      Words totals[kRows * kVectors] = {};
      const float* at[kRows];
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) at[row] = rows[row];
#pragma GCC unroll 4
      for (int k = 0; k < P::depth; ++k) {
        uint32_t values[kRows];
        TMBENCH_UNROLL
        for (int row = 0; row < kRows; ++row) {
          asm volatile("ldr %0, [%1], #4" : "=&r"(values[row]), "+r"(at[row]) : : "memory");
        }
        TMBENCH_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) {
          const Words factors = Lanes<4>::next(weights);
          TMBENCH_UNROLL
          for (int row = 0; row < kRows; ++row) {
            asm volatile("vfma.f32 %q0, %q1, %2"
                         : "+w"(totals[row * kVectors + vector])
                         : "w"(factors), "r"(values[row]));
          }
        }
      }
      float* to = sums[0];
      TMBENCH_UNROLL
      for (const Words& total : totals) Lanes<4>::put(to, total);
    }
  }
};
#endif

}  // namespace tmbench
