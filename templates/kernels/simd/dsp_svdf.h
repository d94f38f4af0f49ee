// SVDF's filter along time, a word at a time with the DSP extension.
#pragma once

#include "../fixed_point.h"

namespace tmbench {

// Adds the dot product of the int8 or int16 elements of two words to the sum.
template <typename T>
TMBENCH_INLINE int32_t dot_of_words(int32_t sum, uint32_t a, uint32_t b) {
  if constexpr (sizeof(T) == 1) {
    uint32_t a_odd, b_odd;
    asm("sxtb16 %0, %1, ror #8\n sxtb16 %1, %1" : "=&r"(a_odd), "+r"(a));
    asm("sxtb16 %0, %1, ror #8\n sxtb16 %1, %1" : "=&r"(b_odd), "+r"(b));
    sum = dot_of_words<int16_t>(sum, a_odd, b_odd);
  }
  asm("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

// Loads from one memory overlap when they follow each other, which the compilers do not arrange.
template <int kCount>
TMBENCH_INLINE void load_words(const void* from, uint32_t* to) {
  if constexpr (kCount == 4) {
    asm volatile("ldr %0, [%4]\n ldr %1, [%4, #4]\n ldr %2, [%4, #8]\n ldr %3, [%4, #12]"
                 : "=&r"(to[0]), "=&r"(to[1]), "=&r"(to[2]), "=r"(to[3])
                 : "r"(from)
                 : "memory");
  } else {
    __builtin_memcpy(to, from, 4 * kCount);
  }
}

// Moves a history of whole words on by one element, and adds its dot product with the weights.
template <typename P, typename T>
TMBENCH_INLINE int32_t slide_words(int32_t sum, T* history, T newest, const T* weights) {
  typedef uint32_t Word __attribute__((may_alias));
  constexpr int kBits = 8 * sizeof(T), kWords = P::memory * kBits / 32, kChunk = kWords % 4 ? 1 : 4;
  volatile Word* words = static_cast<Word*>(static_cast<void*>(history));
  TMBENCH_UNROLL_BY(4)
  for (int first = 0; first < kWords; first += kChunk) {
    uint32_t values[kChunk + 1], taps[kChunk];
    load_words<kChunk>(history + first * 32 / kBits, values);
    values[kChunk] =
        first + kChunk < kWords ? words[first + kChunk] : static_cast<uint32_t>(newest);
    TMBENCH_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      words[first + i] = values[i] = values[i] >> kBits | values[i + 1] << (32 - kBits);
    }
    load_words<kChunk>(weights + first * 32 / kBits, taps);
    TMBENCH_UNROLL
    for (int i = 0; i < kChunk; ++i) sum = dot_of_words<T>(sum, values[i], taps[i]);
  }
  return sum;
}

}  // namespace tmbench
