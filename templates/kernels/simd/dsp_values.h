// The functions of values.h, for the four bytes of a word.
#pragma once

namespace tmbench {

// USADA8 adds unsigned bytes, so each is first raised by 128.
TMBENCH_INLINE int32_t total_with(int32_t sum, Bytes x) {
  asm("usada8 %0, %1, %2, %0" : "+r"(sum) : "r"(x.word ^ 0x80808080), "r"(0));
  return wrapping_add(sum, -512);
}

template <bool kLargest>
TMBENCH_INLINE int32_t extreme_with(int32_t best, Bytes x) {
  x = extreme_with<kLargest>(x, Bytes{x.word >> 16});
  x = extreme_with<kLargest>(x, Bytes{x.word >> 8});
  return extreme_with<kLargest, int32_t>(best, static_cast<int8_t>(x.word));
}

template <int32_t kLow, int32_t kHigh>
TMBENCH_INLINE Bytes saturated(Bytes x) {
  if (kLow > INT8_MIN) x = larger(x, Lanes<4>::all(kLow));
  return kHigh < INT8_MAX ? smaller(x, Lanes<4>::all(kHigh)) : x;
}

}  // namespace tmbench
