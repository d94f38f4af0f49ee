// Helium's lanes, as the compiler's own vectors: arm_mve.h alone takes a second to compile.
#pragma once

#include "../fixed_point.h"

// Loads that widen and stores that narrow take their address only in a low register.
#define TMBENCH_LOAD(instruction) \
  asm volatile(instruction " %q0, [%1], #%c2" : "=w"(value), "+l"(from) : "n"(kStep) : "memory")
#define TMBENCH_STORE(instruction) \
  asm volatile(instruction " %q1, [%0], #%c2" : "+l"(to) : "w"(value), "n"(kStep) : "memory")

namespace tmbench {

typedef int32_t Words __attribute__((vector_size(16)));
typedef int16_t Halves __attribute__((vector_size(16)));
typedef int8_t Bytes __attribute__((vector_size(16)));

template <typename Vector, typename Lane>
struct HeliumLanes {
  static constexpr int kBits = 8 * sizeof(Lane);

  static TMBENCH_INLINE Vector all(int32_t value) {
    Vector vector;
    asm("vdup.%c2 %q0, %1" : "=w"(vector) : "r"(value), "n"(kBits));
    return vector;
  }

  template <typename T>
  static TMBENCH_INLINE Vector next(const T*& from) {
    constexpr int kStep = 16 / sizeof(Lane) * sizeof(T);
    Vector value;
    if constexpr (sizeof(T) == 4) TMBENCH_LOAD("vldrw.32");
    if constexpr (sizeof(T) == 2 && kBits == 32) TMBENCH_LOAD("vldrh.s32");
    if constexpr (sizeof(T) == 2 && kBits == 16) TMBENCH_LOAD("vldrh.16");
    if constexpr (sizeof(T) == 1 && kBits == 32) TMBENCH_LOAD("vldrb.s32");
    if constexpr (sizeof(T) == 1 && kBits == 16) TMBENCH_LOAD("vldrb.s16");
    if constexpr (sizeof(T) == 1 && kBits == 8) TMBENCH_LOAD("vldrb.8");
    return value;
  }

  template <typename T>
  static TMBENCH_INLINE void put(T*& to, Vector value) {
    constexpr int kStep = 16 / sizeof(Lane) * sizeof(T);
    if constexpr (sizeof(T) == 4) TMBENCH_STORE("vstrw.32");
    if constexpr (sizeof(T) == 2 && kBits == 32) TMBENCH_STORE("vstrh.32");
    if constexpr (sizeof(T) == 2 && kBits == 16) TMBENCH_STORE("vstrh.16");
    if constexpr (sizeof(T) == 1 && kBits == 32) TMBENCH_STORE("vstrb.32");
    if constexpr (sizeof(T) == 1 && kBits == 16) TMBENCH_STORE("vstrb.16");
    if constexpr (sizeof(T) == 1 && kBits == 8) TMBENCH_STORE("vstrb.8");
  }

  template <typename T>
  static TMBENCH_INLINE int32_t dot(int32_t sum, const T*& a, const T*& b) {
    asm("vmladava.s%c3 %0, %q1, %q2" : "+Te"(sum) : "w"(next(a)), "w"(next(b)), "n"(kBits));
    return sum;
  }
};

template <>
struct Lanes<4> : HeliumLanes<Words, int32_t> {};

template <>
struct Lanes<8> : HeliumLanes<Halves, int16_t> {
  static TMBENCH_INLINE void look_up(const uint8_t*& from, uint8_t*& to, const uint8_t* table) {
    constexpr int kStep = 8;
    Halves value, entries;
    TMBENCH_LOAD("vldrb.u16");
    asm volatile("vldrb.u16 %q0, [%1, %q2]" : "=&w"(entries) : "r"(table), "w"(value) : "memory");
    put(to, entries);
  }
};

template <>
struct Lanes<16> : HeliumLanes<Bytes, int8_t> {};

TMBENCH_INLINE Words wrapping_add(Words a, int32_t b) { return a + b; }

// VRSHR rounds halves up, so negative values first lose 1, which is what VQDMLAH by 1 does.
template <int kShift>
TMBENCH_INLINE Words rescale(Words value, int32_t multiplier) {
  if constexpr (kShift > 0) value <<= kShift;
  asm("vqrdmulh.s32 %q0, %q1, %2" : "=w"(value) : "w"(value), "r"(multiplier));
  if constexpr (kShift < 0) {
    asm("vqdmlah.s32 %q0, %q0, %1\n vrshr.s32 %q0, %q0, #%c2" : "+w"(value) : "r"(1), "n"(-kShift));
  }
  return value;
}

}  // namespace tmbench

#undef TMBENCH_LOAD
#undef TMBENCH_STORE
