// int8 ADD, SUB and MUL on the ESP32-S3's vector unit, eight elements at a time. There are P::rows
// of P::length elements, and an input whose step is 0 has one row that serves them all.
#pragma once

#include "pie.h"

namespace tmbench {

// The inner loops are members of P, which tmbench writes in assembly for the layer's shape.
template <typename P>
TMBENCH_KERNEL void pie_add(const int8_t* a, const int8_t* b, const int16_t* numbers,
                            int8_t* output) {
  P::load_constants(numbers);
  TMBENCH_UNROLL_BY(1)
  for (int row = 0; row < P::rows; ++row) {
    P::add(a + row * P::a_step, b + row * P::b_step, output + row * P::length);
  }
}

template <typename P>
TMBENCH_KERNEL void pie_multiply(const int8_t* a, const int8_t* b, const int32_t* numbers,
                                 int8_t* scratch, int8_t* output) {
  int8_t* const products = for_vectors(scratch);
  TMBENCH_UNROLL_BY(1)
  for (int row = 0; row < P::rows; ++row, a += P::a_step, b += P::b_step) {
    TMBENCH_UNROLL_BY(1)
    for (int at = 0; at < P::length; at += P::part, output += P::part) {
      P::multiply(a + at, b + at, numbers, products, output);
    }
  }
}

}  // namespace tmbench
