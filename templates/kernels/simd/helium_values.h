// The functions of values.h, for Helium's vectors of integers.
//
// Most are one instruction of assembly. From C++, the compilers would spend one of the eight vector
// registers on each scalar, and GCC would make two instructions of a maximum. Kernels never compare
// vectors with C++'s operators, so the predicate register is free for these to use.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

// The forms that Words, Halves and Bytes share.
#define TMBENCH_FOR_LANES(V, bits)                                                     \
  TMBENCH_INLINE V like(V, int32_t scalar) { return Lanes<128 / bits>::all(scalar); }  \
  TMBENCH_INLINE V larger(V a, V b) {                                                  \
    asm volatile("vmax.s" #bits " %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));          \
    return a;                                                                          \
  }                                                                                    \
  TMBENCH_INLINE V smaller(V a, V b) {                                                 \
    asm volatile("vmin.s" #bits " %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));          \
    return a;                                                                          \
  }                                                                                    \
  TMBENCH_INLINE V times(V x, int32_t factor) {                                        \
    asm("vmul.i" #bits " %q0, %q1, %2" : "=w"(x) : "w"(x), "r"(factor));               \
    return x;                                                                          \
  }                                                                                    \
  TMBENCH_INLINE V multiply_add(V sum, V x, int32_t factor) {                          \
    asm("vmla.s" #bits " %q0, %q1, %2" : "+w"(sum) : "w"(x), "r"(factor));             \
    return sum;                                                                        \
  }                                                                                    \
  /* VRSHR rounds halves up, so negative values first lose 1, as VQDMLAH by 1 does. */ \
  template <int kBits>                                                                 \
  TMBENCH_INLINE V shifted_half_away(V x) {                                            \
    if constexpr (kBits > 0) {                                                         \
      asm("vqdmlah.s" #bits " %q0, %q0, %1\n vrshr.s" #bits " %q0, %q0, #%c2"          \
          : "+w"(x)                                                                    \
          : "r"(1), "n"(kBits));                                                       \
    }                                                                                  \
    return x;                                                                          \
  }                                                                                    \
  TMBENCH_INLINE int32_t dot(int32_t sum, V a, V b) {                                  \
    asm("vmladava.s" #bits " %0, %q1, %q2" : "+Te"(sum) : "w"(a), "w"(b));             \
    return sum;                                                                        \
  }                                                                                    \
  TMBENCH_INLINE int32_t total_with(int32_t sum, V x) {                                \
    asm("vaddva.s" #bits " %0, %q1" : "+Te"(sum) : "w"(x));                            \
    return sum;                                                                        \
  }                                                                                    \
  template <bool kLargest>                                                             \
  TMBENCH_INLINE int32_t extreme_with(int32_t best, V x) {                             \
    if constexpr (kLargest) asm("vmaxv.s" #bits " %0, %q1" : "+r"(best) : "w"(x));     \
    if constexpr (!kLargest) asm("vminv.s" #bits " %0, %q1" : "+r"(best) : "w"(x));    \
    return best;                                                                       \
  }

namespace tmbench {

TMBENCH_FOR_LANES(Words, 32)
TMBENCH_FOR_LANES(Halves, 16)
TMBENCH_FOR_LANES(Bytes, 8)

TMBENCH_INLINE Words plus(Words x, int32_t scalar) {
  asm("vadd.i32 %q0, %q1, %2" : "=w"(x) : "w"(x), "r"(scalar));
  return x;
}

TMBENCH_INLINE Words saturating_plus(Words x, int32_t scalar) {
  asm("vqadd.s32 %q0, %q1, %2" : "=w"(x) : "w"(x), "r"(scalar));
  return x;
}

// Volatile, or GCC would make all the loads of an unrolled sum first, and run out of registers.
TMBENCH_INLINE Words accumulated(Words sum, Words x) {
  asm volatile("vadd.i32 %q0, %q0, %q1" : "+w"(sum) : "w"(x));
  return sum;
}

TMBENCH_INLINE Words times_plus(Words a, Words b, int32_t scalar) {
  asm("vmlas.s32 %q0, %q1, %2" : "+w"(a) : "w"(b), "r"(scalar));
  return a;
}

TMBENCH_INLINE Words magnitude(Words x) {
  asm("vabs.s32 %q0, %q1" : "=w"(x) : "w"(x));
  return x;
}

TMBENCH_INLINE Words capped(Words x, int32_t scalar) {
  asm("vmin.u32 %q0, %q1, %q2" : "=w"(x) : "w"(x), "w"(like(x, scalar)));
  return x;
}

TMBENCH_INLINE Words if_negative(Words x, Words then, Words otherwise) {
  asm("vcmp.s32 lt, %q1, zr\n vpsel %q0, %q2, %q3" : "=w"(x) : "w"(x), "w"(then), "w"(otherwise));
  return x;
}

// With the limits of int16, only the lower half of each lane is right afterwards.
template <int32_t kLow, int32_t kHigh>
TMBENCH_INLINE Words saturated(Words x) {
  if constexpr (kLow == INT16_MIN && kHigh == INT16_MAX) {
    asm("vqmovnb.s32 %q0, %q0" : "+w"(x));
    return x;
  }
  if (kLow > INT32_MIN) x = larger(x, like(x, kLow));
  return kHigh < INT32_MAX ? smaller(x, like(x, kHigh)) : x;
}

template <int32_t kLow, int32_t kHigh>
TMBENCH_INLINE Halves saturated(Halves x) {
  if (kLow > INT16_MIN) x = larger(x, like(x, kLow));
  return kHigh < INT16_MAX ? smaller(x, like(x, kHigh)) : x;
}

template <int32_t kLow, int32_t kHigh>
TMBENCH_INLINE Bytes saturated(Bytes x) {
  if (kLow > INT8_MIN) x = larger(x, like(x, kLow));
  return kHigh < INT8_MAX ? smaller(x, like(x, kHigh)) : x;
}

template <int32_t kLow, int32_t kHigh, int kBits>
TMBENCH_INLINE Words shifted_and_saturated(Words x) {
  if constexpr (kLow == INT8_MIN && kHigh == INT8_MAX && kBits <= 24) {
    if constexpr (kBits < 24) asm("vqshl.s32 %q0, %q1, #%c2" : "=w"(x) : "w"(x), "n"(24 - kBits));
    return x >> 24;
  }
  return saturated<kLow, kHigh>(x >> kBits);
}

TMBENCH_INLINE Words shifted_half_up(Words x, int bits) {
  asm("vrshl.s32 %q0, %1" : "+w"(x) : "r"(-bits));
  return x;
}

TMBENCH_INLINE Words multiply_q31(Words x, int32_t factor) {
  asm("vqrdmulh.s32 %q0, %q1, %2" : "=w"(x) : "w"(x), "r"(factor));
  return x;
}

template <int kShift>
TMBENCH_INLINE Words rescale(Words x, int32_t factor) {
  return shifted_half_away<(kShift < 0 ? -kShift : 0)>(
      multiply_q31(x << (kShift > 0 ? kShift : 0), factor));
}

template <int kShift, int64_t, int kLeft = 0>
TMBENCH_INLINE Words rescale_within(Words x, int32_t factor) {
  return rescale<kShift>(x << kLeft, factor);
}

// The upper word of an unsigned product.
TMBENCH_INLINE Words upper_product(Words x, uint32_t factor) {
  const Words factors = like(x, static_cast<int32_t>(factor));
  asm("vmulh.u32 %q0, %q1, %q2" : "=w"(x) : "w"(x), "w"(factors));
  return x;
}

#define TMBENCH_GATHER(T, V, instruction, scaling)        \
  TMBENCH_INLINE V entry_at(const T* table, V index) {    \
    V entries;                                            \
    asm volatile(instruction " %q0, [%1, %q2" scaling "]" \
                 : "=&w"(entries)                         \
                 : "r"(table), "w"(index)                 \
                 : "memory");                             \
    return entries;                                       \
  }

TMBENCH_GATHER(uint8_t, Words, "vldrb.u32", "")
TMBENCH_GATHER(uint8_t, Halves, "vldrb.u16", "")
TMBENCH_GATHER(int16_t, Words, "vldrh.s32", ", uxtw #1")
TMBENCH_GATHER(int16_t, Halves, "vldrh.u16", ", uxtw #1")
TMBENCH_GATHER(uint16_t, Words, "vldrh.u32", ", uxtw #1")
TMBENCH_GATHER(int32_t, Words, "vldrw.u32", ", uxtw #2")

template <typename T>
TMBENCH_INLINE void put_at(T* table, Words index, Words values) {
#define TMBENCH_SCATTER(instruction) \
  asm volatile(instruction : : "w"(values), "r"(table), "w"(index) : "memory")
  if constexpr (sizeof(T) == 1) TMBENCH_SCATTER("vstrb.32 %q0, [%1, %q2]");
  if constexpr (sizeof(T) == 2) TMBENCH_SCATTER("vstrh.32 %q0, [%1, %q2, uxtw #1]");
  if constexpr (sizeof(T) == 4) TMBENCH_SCATTER("vstrw.32 %q0, [%1, %q2, uxtw #2]");
}

}  // namespace tmbench

#undef TMBENCH_FOR_LANES
#undef TMBENCH_GATHER
#undef TMBENCH_SCATTER

#if __ARM_FEATURE_MVE & 2
#include "helium_floats.h"
#endif
