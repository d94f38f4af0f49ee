// Quicker forms of arithmetic.h's int8 functions, with Helium. Neighbouring instructions use
// different units, so that they overlap.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../arithmetic.h"

namespace tmbench {

// MUL of eight elements at a time, for a layer whose rescaling shifts to the right.
struct MultiplyBytes : QuantizedMultiply {
  template <typename P>
  TMBENCH_INLINE Halves apply(Halves a, Halves b) const {
    Halves even, odd;
    // VRSHR rounds halves up and TFLM away from zero, so VQDMLAH takes 1 from negative values.
    asm("vmullb.s16 %q0, %q2, %q3\n vmullt.s16 %q1, %q2, %q3\n"
        "vqrdmulh.s32 %q0, %q0, %4\n vqdmlah.s32 %q0, %q0, %5\n vqrdmulh.s32 %q1, %q1, %4\n"
        "vrshr.s32 %q0, %q0, #%c6\n vqdmlah.s32 %q1, %q1, %5\n vqmovnb.s32 %q0, %q0\n"
        "vrshr.s32 %q1, %q1, #%c6\n vqmovnt.s32 %q0, %q1\n vqadd.s16 %q0, %q0, %7"
        : "=&w"(even), "=&w"(odd)
        : "w"(centred(a, a_zero)), "w"(centred(b, b_zero)), "r"(multiplier), "r"(1), "n"(-P::shift),
          "r"(zero));
    if constexpr (P::low > INT8_MIN || P::high < INT8_MAX) return saturated<P::low, P::high>(even);
    asm("vqmovnb.s16 %q0, %q0" : "+w"(even));
    return even;
  }

  static TMBENCH_INLINE Halves centred(Halves x, int32_t zero) {
    asm("vsub.i16 %q0, %q1, %2" : "=w"(x) : "w"(x), "r"(zero));
    return x;
  }
};

// Starts the next four sums of `FittedAdd` while it stores the last four.
template <typename P>
TMBENCH_INLINE Words store_and_add(Words last, const int8_t*& a, const int8_t*& b, int8_t*& output,
                                   const FittedAdd& add, Words b_weights) {
  constexpr bool kWholeRange = P::low == INT8_MIN && P::high == INT8_MAX;
  Words sums = Lanes<4>::next(b);
  if (kWholeRange && P::shift < 24) {
    asm volatile("vqshl.s32 %q0, %q0, #%c1" : "+w"(last) : "n"(24 - P::shift));
  }
  const Words values = Lanes<4>::next(a);
  asm volatile("vmlas.s32 %q0, %q1, %2" : "+w"(sums) : "w"(b_weights), "r"(add.bias));
  asm volatile("vshr.s32 %q0, %q0, #%c1" : "+w"(last) : "n"(kWholeRange ? 24 : P::shift));
  Lanes<4>::put(output, kWholeRange ? last : saturated<P::low, P::high>(last));
  asm volatile("vmla.s32 %q0, %q1, %2" : "+w"(sums) : "w"(values), "r"(add.a_weight));
  return sums;
}

// `FittedAdd` on two tensors of one shape: `eights` times eight elements, and P::rest more.
template <typename P>
TMBENCH_KERNEL void long_fitted_add(const int8_t* a, const int8_t* b, int8_t* output,
                                    int32_t eights, const int32_t* numbers) {
  const FittedAdd add = {numbers[0], numbers[1], numbers[2]};
  const Words b_weights = Lanes<4>::all(add.b_weight);
  Words sums = times_plus(Lanes<4>::next(b), b_weights, add.bias);
  sums = multiply_add(sums, Lanes<4>::next(a), add.a_weight);
  if (eights < 2) __builtin_unreachable();
  TMBENCH_UNROLL_BY(1)
  for (; eights > 1; --eights) {
    sums = store_and_add<P>(sums, a, b, output, add, b_weights);
    sums = store_and_add<P>(sums, a, b, output, add, b_weights);
  }
  sums = store_and_add<P>(sums, a, b, output, add, b_weights);
  Lanes<4>::put(output, shifted_and_saturated<P::low, P::high, P::shift>(sums));
  each_block<4, P::rest>([&](auto block) TMBENCH_LAMBDA {
    block.put(output, add.apply<P>(block.next(a), block.next(b)));
  });
}

}  // namespace tmbench
