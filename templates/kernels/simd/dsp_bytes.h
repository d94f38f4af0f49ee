// Loads four bytes, and widens them to pairs of 16-bit values with the DSP extension. SXTB16 widens
// bytes 0 and 2 of a word, or with a rotation, bytes 1 and 3.
#pragma once

#include "../fixed_point.h"

namespace tmbench {

template <int kBytes = 4>
TMBENCH_INLINE uint32_t load_word(const void* from) {
  uint32_t word = 0;
  __builtin_memcpy(&word, from, kBytes);
  return word;
}

TMBENCH_INLINE uint32_t even_bytes(uint32_t word) {
  asm("sxtb16 %0, %1" : "=r"(word) : "r"(word));
  return word;
}

TMBENCH_INLINE uint32_t odd_bytes(uint32_t word) {
  asm("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
  return word;
}

}  // namespace tmbench
