// The lanes of the DSP extension: four bytes to compare.
#pragma once

#include "../fixed_point.h"
#include "dsp_bytes.h"

namespace tmbench {

struct Bytes {
  uint32_t word;
};

template <int kCount>
struct Lanes<4, kCount> {
  static TMBENCH_INLINE Bytes all(int32_t value) {
    return {static_cast<uint8_t>(value) * 0x01010101u};
  }

  template <typename T>
  static TMBENCH_INLINE Bytes next(const T*& from) {
    Bytes bytes = {0};
    __builtin_memcpy(&bytes, from, kCount);
    from += kCount / sizeof(T);
    return bytes;
  }

  static TMBENCH_INLINE void put(int8_t*& to, Bytes bytes) {
    __builtin_memcpy(to, &bytes, kCount);
    to += kCount;
  }
};

// SSUB8 sets a flag for each lane where a >= b, and SEL picks by those flags.
TMBENCH_INLINE Bytes pick(Bytes a, Bytes b, Bytes if_not_less, Bytes if_less) {
  uint32_t word;
  asm("ssub8 %0, %1, %2\n sel %0, %3, %4"
      : "=&r"(word)
      : "r"(a.word), "r"(b.word), "r"(if_not_less.word), "r"(if_less.word)
      : "cc");
  return {word};
}

TMBENCH_INLINE Bytes larger(Bytes a, Bytes b) { return pick(a, b, a, b); }
TMBENCH_INLINE Bytes smaller(Bytes a, Bytes b) { return pick(a, b, b, a); }

// Each widening is a statement of its own, so that the compiler can share it between products.
TMBENCH_INLINE int32_t dot(int32_t sum, Bytes a, Bytes b) {
  asm("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(even_bytes(a.word)), "r"(even_bytes(b.word)));
  asm("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(odd_bytes(a.word)), "r"(odd_bytes(b.word)));
  return sum;
}

}  // namespace tmbench
