// Quicker forms of arithmetic.h's int8 functions, with the DSP extension.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../arithmetic.h"

namespace tmbench {

// Multiplies four elements at a time. The layer must shift right by 1 to 22 bits.
struct MultiplyBytes : QuantizedMultiply {
  template <typename P>
  TMBENCH_INLINE Bytes apply(Bytes a, Bytes b) const {
    uint32_t a_even, b_even;
    int32_t first, second;
    // One factor is doubled, so that the high word of the next product is the rounded result.
    asm("sxtab16 %0, %4, %2\n sxtab16 %1, %5, %3\n sxtab16 %2, %4, %2, ror #8\n"
        "sxtab16 %3, %5, %3, ror #8\n sadd16 %0, %0, %0\n sadd16 %2, %2, %2"
        : "=&r"(a_even), "=&r"(b_even), "+&r"(a.word), "+&r"(b.word)
        : "r"(both_halves(-a_zero)), "r"(both_halves(-b_zero))
        : "cc");
    outputs<P>(a_even, b_even, first, second);
    uint32_t word = static_cast<uint32_t>(first);
    asm("bfi %0, %1, #16, #8" : "+r"(word) : "r"(second));
    outputs<P>(a.word, b.word, first, second);
    asm("bfi %0, %1, #8, #8\n bfi %0, %2, #24, #8" : "+&r"(word) : "r"(first), "r"(second));
    return saturated<P::low, P::high>(Bytes{word});
  }

  static TMBENCH_INLINE uint32_t both_halves(int32_t value) {
    return (static_cast<uint32_t>(value) & 0xFFFF) * 0x10001;
  }

  // Halves round away from zero, so a negative product's addend is 1 less.
  template <typename P>
  TMBENCH_INLINE void outputs(uint32_t a, uint32_t b, int32_t& lower, int32_t& upper) const {
    asm("smulbb %0, %2, %3\n smultt %1, %2, %3\n add %2, %5, %0, asr #31\n add %3, %5, %1, asr "
        "#31\n"
        "smmlar %0, %0, %4, %2\n smmlar %1, %1, %4, %3\n"
        "ssat %0, #8, %0, asr #%c6\n ssat %1, #8, %1, asr #%c6"
        : "=&r"(lower), "=&r"(upper), "+&r"(a), "+&r"(b)
        : "r"(multiplier), "r"((2 * zero + 1) * (1 << (-P::shift - 1))), "n"(-P::shift)
        : "cc");
  }
};

}  // namespace tmbench
