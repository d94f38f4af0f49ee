// Loads and stores of Helium's vectors. They use the compiler's own vector types and not arm_mve.h,
// because that header alone takes a second to compile.
#pragma once

#include "../fixed_point.h"

// Loads that widen and stores that narrow take their address only in a low register.
#define TMBENCH_LOAD(name, type)                                     \
  do {                                                               \
    if constexpr (kCount == kLanes) {                                \
      asm volatile(name type " %q0, [%1], #%c2"                      \
                   : "=w"(value), "+l"(from)                         \
                   : "n"(kLanes * sizeof(T))                         \
                   : "memory");                                      \
    } else {                                                         \
      asm volatile("vctp.%c3 %2\n vpst\n" name "t" type " %q0, [%1]" \
                   : "=w"(value)                                     \
                   : "l"(from), "r"(kCount), "n"(kBits)              \
                   : "memory");                                      \
      from += kCount;                                                \
    }                                                                \
  } while (false)

#define TMBENCH_STORE(name, type)                                    \
  do {                                                               \
    if constexpr (kCount == kLanes) {                                \
      asm volatile(name type " %q1, [%0], #%c2"                      \
                   : "+l"(to)                                        \
                   : "w"(value), "n"(kLanes * sizeof(T))             \
                   : "memory");                                      \
    } else {                                                         \
      asm volatile("vctp.%c3 %2\n vpst\n" name "t" type " %q1, [%0]" \
                   :                                                 \
                   : "l"(to), "w"(value), "r"(kCount), "n"(kBits)    \
                   : "memory");                                      \
      to += kCount;                                                  \
    }                                                                \
  } while (false)

namespace tmbench {

typedef int32_t Words __attribute__((vector_size(16)));
typedef int16_t Halves __attribute__((vector_size(16)));
typedef int8_t Bytes __attribute__((vector_size(16)));
typedef float Floats __attribute__((vector_size(16)));

template <int kLanes>
struct VectorOf {
  using Type = Words;
};

template <>
struct VectorOf<8> {
  using Type = Halves;
};

template <>
struct VectorOf<16> {
  using Type = Bytes;
};

template <int kLanes, int kCount>
struct Lanes {
  static constexpr int kBits = 128 / kLanes, kUsed = kCount;
  using Integers = typename VectorOf<kLanes>::Type;

  template <typename T>
  static TMBENCH_INLINE auto all(T scalar) {
    if constexpr (kIsFloat<T>) {
      return reinterpret_cast<Floats>(all(bits_of(scalar)));
    } else {
      Integers vector;
      asm("vdup.%c2 %q0, %1" : "=w"(vector) : "r"(static_cast<int32_t>(scalar)), "n"(kBits));
      return vector;
    }
  }

  // Lanes that are not used hold 0.
  template <typename T>
  static TMBENCH_INLINE auto next(const T*& from) {
    constexpr bool kSigned = static_cast<T>(-1) < static_cast<T>(1);
    decltype(all(T{})) value;
    if constexpr (sizeof(T) == 4) TMBENCH_LOAD("vldrw", ".32");
    if constexpr (sizeof(T) == 2 && kBits == 32) TMBENCH_LOAD("vldrh", ".s32");
    if constexpr (sizeof(T) == 2 && kBits == 16) TMBENCH_LOAD("vldrh", ".16");
    if constexpr (sizeof(T) == 1 && kBits == 32 && kSigned) TMBENCH_LOAD("vldrb", ".s32");
    if constexpr (sizeof(T) == 1 && kBits == 32 && !kSigned) TMBENCH_LOAD("vldrb", ".u32");
    if constexpr (sizeof(T) == 1 && kBits == 16 && kSigned) TMBENCH_LOAD("vldrb", ".s16");
    if constexpr (sizeof(T) == 1 && kBits == 16 && !kSigned) TMBENCH_LOAD("vldrb", ".u16");
    if constexpr (sizeof(T) == 1 && kBits == 8) TMBENCH_LOAD("vldrb", ".8");
    return value;
  }

  template <typename T, typename V>
  static TMBENCH_INLINE void put(T*& to, V value) {
    if constexpr (sizeof(T) == 4) TMBENCH_STORE("vstrw", ".32");
    if constexpr (sizeof(T) == 2 && kBits == 32) TMBENCH_STORE("vstrh", ".32");
    if constexpr (sizeof(T) == 2 && kBits == 16) TMBENCH_STORE("vstrh", ".16");
    if constexpr (sizeof(T) == 1 && kBits == 32) TMBENCH_STORE("vstrb", ".32");
    if constexpr (sizeof(T) == 1 && kBits == 16) TMBENCH_STORE("vstrb", ".16");
    if constexpr (sizeof(T) == 1 && kBits == 8) TMBENCH_STORE("vstrb", ".8");
  }

  // Returns the value with 0 in the lanes that are not used.
  template <typename V>
  static TMBENCH_INLINE V only(V value) {
    if constexpr (kCount < kLanes) {
      asm("vctp.%c3 %2\n vpsel %q0, %q0, %q1" : "+w"(value) : "w"(all(0)), "r"(kCount), "n"(kBits));
    }
    return value;
  }
};

}  // namespace tmbench

#undef TMBENCH_LOAD
#undef TMBENCH_STORE
