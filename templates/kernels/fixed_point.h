// Macros and integer arithmetic that all kernels share. TFLM's results depend on these roundings.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
//
// Most kernels are templates over a struct P, which tmbench writes for each layer. Its members are
// the layer's shape and settings, as compile-time constants.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Older GCCs give false warnings in templates: about a variable that only an `if constexpr` uses,
// and about one that is bound to a named register.
#if !defined(__clang__) && __GNUC__ < 10
#pragma GCC diagnostic ignored "-Wunused-but-set-parameter"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wregister"
#endif

#define TMBENCH_INLINE inline __attribute__((always_inline))

// These go before a loop. Cadence's clang is too old for GCC's spelling, and GCC 7 has none.
#define TMBENCH_PRAGMA(words) _Pragma(#words)
#ifdef __clang__
#define TMBENCH_UNROLL_BY(count) TMBENCH_PRAGMA(unroll count)
#elif __GNUC__ >= 8
#define TMBENCH_UNROLL_BY(count) TMBENCH_PRAGMA(GCC unroll count)
#else
#define TMBENCH_UNROLL_BY(count)
#endif
#define TMBENCH_UNROLL TMBENCH_UNROLL_BY(16)

// A kernel is a function of its own, so that layers with equal parameters share its code. GCC must
// not analyse it from its callers: version 12 mistakes some loops for stores to null, and then
// drops the call.
#ifdef __clang__
#define TMBENCH_KERNEL __attribute__((noinline))
#elif __GNUC__ >= 8
#define TMBENCH_KERNEL __attribute__((noipa))
#else
#define TMBENCH_KERNEL __attribute__((noinline, noclone))
#endif

// TMBENCH_ESP32 says that assembly can use the scalar instructions of the ESP32 and the ESP32-S3.
#if defined(__XTENSA__) && defined(__XTENSA_WINDOWED_ABI__) && !defined(__clang__)
#if __has_include(<xtensa/config/core-isa.h>)
#include <xtensa/config/core-isa.h>
#endif
#endif
#if defined(TMBENCH_ESP32_STAND_IN)
#define TMBENCH_ESP32
#elif defined(XCHAL_HAVE_LOOPS) && defined(__XTENSA_WINDOWED_ABI__) && !defined(__clang__)
#if XCHAL_HAVE_LOOPS && XCHAL_HAVE_MUL32_HIGH && XCHAL_HAVE_CLAMPS && XCHAL_HAVE_SEXT
#define TMBENCH_ESP32
#endif
#endif

namespace tmbench {

template <typename T>
TMBENCH_INLINE T clamp(T value, T low, T high) {
  return value < low ? low : value > high ? high : value;
}

// Clamps to constant bounds. If they are those of int8 or int16, many cores need one instruction.
template <int32_t kLow, int32_t kHigh>
TMBENCH_INLINE int32_t clamp(int32_t value) {
#ifdef __ARM_FEATURE_SAT
  if constexpr (kLow == -kHigh - 1 && (kHigh == INT8_MAX || kHigh == INT16_MAX)) {
    constexpr int kBits = kHigh == INT8_MAX ? 8 : 16;
#if defined(__clang__) || __GNUC__ >= 10
    return static_cast<int32_t>(__builtin_arm_ssat(value, kBits));
#else
    asm("ssat %0, %1, %2" : "=r"(value) : "n"(kBits), "r"(value));
    return value;
#endif
  }
#elif defined(TMBENCH_ESP32)
  if constexpr (kLow == -kHigh - 1 && (kHigh == INT8_MAX || kHigh == INT16_MAX)) {
    asm("clamps %0, %1, %2" : "=r"(value) : "r"(value), "n"(kHigh == INT8_MAX ? 7 : 15));
    return value;
  }
#ifdef TMBENCH_ESP32_STAND_IN  // Espressif's compiler uses these by itself
  asm("max %0, %1, %2" : "=r"(value) : "r"(value), "r"(kLow));
  asm("min %0, %1, %2" : "=r"(value) : "r"(value), "r"(kHigh));
  return value;
#endif
#endif
  return clamp(value, kLow, kHigh);
}

// Sums and products that wrap on overflow, as the hardware does, without undefined behaviour.
TMBENCH_INLINE int32_t wrapping_add(int32_t a, int32_t b) {
  return static_cast<int32_t>(static_cast<uint32_t>(a) + static_cast<uint32_t>(b));
}

TMBENCH_INLINE int32_t wrapping_multiply(int32_t a, int32_t b) {
  return static_cast<int32_t>(static_cast<uint32_t>(a) * static_cast<uint32_t>(b));
}

TMBENCH_INLINE int32_t wrapping_shift_left(int32_t value, int bits) {
  return static_cast<int32_t>(static_cast<uint32_t>(value) << bits);
}

// These forms are for the kernels that also take floats and vectors.
template <typename V>
TMBENCH_INLINE V wrapping_add(V a, V b) {
  return a + b;
}

template <typename V>
TMBENCH_INLINE V wrapping_multiply(V a, V b) {
  return a * b;
}

TMBENCH_INLINE int32_t multiply_add(int32_t sum, int32_t a, int32_t b) {
  return wrapping_add(sum, a * b);
}

TMBENCH_INLINE int64_t multiply_add(int64_t sum, int32_t a, int32_t b) { return sum + a * b; }

TMBENCH_INLINE float multiply_add(float sum, float a, float b) {
#ifdef TMBENCH_ESP32_STAND_IN  // its compiler would call two helpers; the moves are not priced
  asm("wfr f14, %1\n wfr f15, %2\n mul.s f15, f14, f15\n"
      "wfr f14, %0\n add.s f15, f14, f15\n rfr %0, f15"
      : "+r"(sum)
      : "r"(a), "r"(b));
  return sum;
#else
  return sum + a * b;
#endif
}

// Returns a * b / 2^32, rounded down.
TMBENCH_INLINE int32_t high_product(int32_t a, int32_t b) {
#ifdef TMBENCH_ESP32
  asm("mulsh %0, %1, %2" : "=r"(a) : "r"(a), "r"(b));
  return a;
#else
  return static_cast<int32_t>(static_cast<int64_t>(a) * b >> 32);
#endif
}

// Whether the core multiplies to 64 bits. Without that, the compiler calls a slow helper.
#if (defined(__thumb__) && !defined(__thumb2__)) || defined(__XTENSA__)
constexpr bool kLongMultiply = false;
#else
constexpr bool kLongMultiply = true;
#endif

// Returns a * b / 2^31, with halves rounded up. The two must not both be INT32_MIN.
TMBENCH_INLINE int32_t multiply_q31(int32_t a, int32_t b) {
  if (kLongMultiply) return static_cast<int32_t>((static_cast<int64_t>(a) * b + (1 << 30)) >> 31);
#ifdef TMBENCH_ESP32
  const auto top_bits = static_cast<int32_t>(static_cast<uint32_t>(wrapping_multiply(a, b)) >> 30);
  return wrapping_add(wrapping_shift_left(high_product(a, b), 1), (top_bits + 1) >> 1);
#endif
#if defined(__thumb__) && !defined(__thumb2__)
  // These are the same steps as below. A compiler would pass half of them through high registers.
  int32_t second, first, spare;
  asm(R"(
      .syntax unified
      uxth %[second], %[a]
      asrs %[a], %[a], #16
      uxth %[first], %[b]
      asrs %[b], %[b], #16
      movs %[spare], %[second]
      muls %[spare], %[first], %[spare]
      lsrs %[spare], %[spare], #16
      muls %[first], %[a], %[first]
      adds %[first], %[first], %[spare]
      muls %[second], %[b], %[second]
      uxth %[spare], %[first]
      adds %[second], %[second], %[spare]
      muls %[a], %[b], %[a]
      asrs %[first], %[first], #16
      adds %[a], %[a], %[first]
      lsls %[a], %[a], #1
      asrs %[second], %[second], #15
      adcs %[a], %[second]
    )"
      :
      [a] "+&l"(a), [b] "+&l"(b), [first] "=&l"(first), [second] "=&l"(second), [spare] "=&l"(spare)
      :
      : "cc");
  return a;
#else
  const int32_t a_high = a >> 16, a_low = a & 0xFFFF;
  const int32_t b_high = b >> 16, b_low = b & 0xFFFF;
  const uint32_t lowest = static_cast<uint32_t>(a_low) * static_cast<uint32_t>(b_low);
  const int32_t first = a_high * b_low + static_cast<int32_t>(lowest >> 16);
  const int32_t second = a_low * b_high + (first & 0xFFFF);
  const int32_t whole = a_high * b_high + (first >> 16);
  return wrapping_add(wrapping_shift_left(whole, 1), ((second >> 14) + 1) >> 1);
#endif
}

// Returns value / 2^bits, with halves rounded away from zero, for 0 to 31 bits.
TMBENCH_INLINE int32_t shift_right_rounded(int32_t value, int bits) {
  if (bits == 0) return value;
  const int32_t doubled = wrapping_add(value, value >> 31) >> (bits - 1);
  return (doubled >> 1) + (doubled & 1);
}

// Returns value * multiplier * 2^(shift - 31), rounded twice as in TFLM.
TMBENCH_INLINE int32_t rescale(int32_t value, int32_t multiplier, int shift) {
  if (shift > 0) return multiply_q31(wrapping_shift_left(value, shift), multiplier);
  return shift_right_rounded(multiply_q31(value, multiplier), -shift);
}

}  // namespace tmbench
