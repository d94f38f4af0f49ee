// Products of int16 rows and int8 weights with Helium, where a sum may need 64 bits.
#pragma once

#include "../simd/lanes.h"
#include "../simd/wide.h"

namespace tmbench {

struct HeliumWide {
  static constexpr int kRun = 8;
  static constexpr bool kAlternates = true;
  static constexpr int place(int position) { return position; }
  static TMBENCH_INLINE Halves inputs(const int16_t*& row) { return Lanes<8>::next(row); }
  static TMBENCH_INLINE Halves weights(const int8_t*& from) { return Lanes<8>::next(from); }

  static TMBENCH_INLINE void dot(int32_t& sum, Halves a, Halves b) {
    // A sum in LR would stall the pipeline.
    asm volatile("vmladava.s16 %0, %q1, %q2" : "+Te"(sum) : "w"(a), "w"(b) : "lr");
  }
};

template <typename P>
struct Sums<P, HeliumWide> : WideSums<P, HeliumWide> {};

}  // namespace tmbench
