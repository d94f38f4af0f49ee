// What the float engines for the FPU of a Cortex-M4, M7 or M33 share. Their sums round as TFLM's
// do, after each product and after each addition. Without an FPU they are plain C++.
#pragma once

#include "../sums.h"

namespace tmbench {

#if defined(__ARM_FP) && (__ARM_FP & 4)
#define TMBENCH_HAS_FPU 1
#else
#define TMBENCH_HAS_FPU 0
#endif

// These loops are mostly 32-bit instructions, which are slower to fetch if they straddle two words.
TMBENCH_INLINE void align_code() {
#if TMBENCH_HAS_FPU
  asm volatile(".balign 4");
#endif
}

// Loads stay in the order in which they are written, so that they come one after another.
TMBENCH_INLINE float load_in_turn(const float* from) {
  return *static_cast<const volatile float*>(from);
}

// Does sums[i] += a[i] * b[i]. VMLA takes one cycle on an M7. On the other cores it takes three, so
// it is quicker to multiply and add separately, with other work in between.
template <bool kQuickVmla, int kCount>
TMBENCH_INLINE void add_products(float* sums, const float* a, const float* b) {
#if TMBENCH_HAS_FPU
  float products[kCount];
  TMBENCH_UNROLL
  for (int i = 0; i < kCount; ++i) {
    if constexpr (kQuickVmla) {
      asm volatile("vmla.f32 %0, %1, %2" : "+t"(sums[i]) : "t"(a[i]), "t"(b[i]));
    } else {
      asm volatile("vmul.f32 %0, %1, %2" : "=t"(products[i]) : "t"(a[i]), "t"(b[i]));
    }
  }
  TMBENCH_UNROLL
  for (int i = 0; i < (kQuickVmla ? 0 : kCount); ++i) {
    asm volatile("vadd.f32 %0, %0, %1" : "+t"(sums[i]) : "t"(products[i]));
  }
#else
  TMBENCH_UNROLL
  for (int i = 0; i < kCount; ++i) sums[i] += a[i] * b[i];
#endif
}

// Adds the biases, clamps and stores. It loops, since unrolled it would not fit a small code cache.
template <typename P, int kRows, int kLanes>
TMBENCH_INLINE void put_sums(const float (&sums)[kRows][kLanes], const float* bias, float* output,
                             int row_step) {
  float stored[kRows * kLanes], biases[kLanes];
  TMBENCH_UNROLL_BY(32)
  for (int i = 0; i < kRows * kLanes; ++i) stored[i] = sums[i / kLanes][i % kLanes];
  TMBENCH_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) biases[lane] = P::has_bias ? bias[lane] : 0.0f;
  const float* from = stored;
  TMBENCH_UNROLL_BY(1)
  for (int row = 0; row < kRows; ++row, from += kLanes, output += row_step) {
    TMBENCH_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      output[lane] = to_output<P>(last_sum<P>(from[lane], biases, lane), nullptr);
    }
  }
}

}  // namespace tmbench

#undef TMBENCH_HAS_FPU
