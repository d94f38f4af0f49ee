// A form of svdf.h's slide() for the Cortex-M0 and M0+, which need two instructions to load a
// signed halfword. The history is an even number of halfwords, at most 32, and is read a word at a
// time.
#pragma once

#include "../fixed_point.h"

namespace tmbench {

// Does the words from byte kAt on. `waiting` is the weight for the first value of that word.
template <int kMemory, int kAt = 0>
TMBENCH_INLINE int32_t slide_halfwords(int32_t sum, int16_t* history, int16_t newest,
                                       const int16_t* weights, int32_t waiting = 0) {
  if constexpr (kAt == 2 * kMemory) {
    history[kMemory - 1] = newest;
    return multiply_add(sum, newest, waiting);
  } else {
    // GCC finds only five low registers when it does not optimise, so the sum may be a high one.
    int32_t value, product;
    asm volatile(
        R"(
        .syntax unified
        ldr %[value], [%[history], #%c[at]]
        .if %c[at] > 0
          strh %[value], [%[history], #%c[at] - 2]
          sxth %[product], %[value]
          muls %[product], %[waiting], %[product]
          add %[sum], %[product]
        .endif
        asrs %[value], %[value], #16
        strh %[value], [%[history], #%c[at]]
        ldr %[waiting], [%[weights], #%c[at]]
        sxth %[product], %[waiting]
        muls %[product], %[value], %[product]
        add %[sum], %[product]
        asrs %[waiting], %[waiting], #16
      )"
        : [sum] "+&r"(sum), [waiting] "+&l"(waiting), [value] "=&l"(value), [product] "=&l"(product)
        : [history] "l"(history), [weights] "l"(weights), [at] "n"(kAt)
        : "cc", "memory");
    return slide_halfwords<kMemory, kAt + 4>(sum, history, newest, weights, waiting);
  }
}

}  // namespace tmbench
