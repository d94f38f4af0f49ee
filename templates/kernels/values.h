// Arithmetic with the same names for scalars and vectors, so that each function is written once.
//
// This file has the scalar forms. A parameter called `scalar` or `factor` stays a scalar in the
// vector forms, which are in simd/. Integers wrap on overflow.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "simd/lanes.h"

namespace tmbench {

// Returns the scalar in every lane of a value that has the first argument's type.
TMBENCH_INLINE int32_t like(int32_t, int32_t scalar) { return scalar; }
TMBENCH_INLINE float like(float, float scalar) { return scalar; }

TMBENCH_INLINE int32_t plus(int32_t x, int32_t scalar) { return wrapping_add(x, scalar); }
TMBENCH_INLINE float plus(float x, float scalar) { return x + scalar; }
TMBENCH_INLINE int32_t accumulated(int32_t sum, int32_t x) { return wrapping_add(sum, x); }
TMBENCH_INLINE float accumulated(float sum, float x) { return sum + x; }
TMBENCH_INLINE int32_t times(int32_t x, int32_t factor) { return wrapping_multiply(x, factor); }
TMBENCH_INLINE float times(float x, float factor) { return x * factor; }
TMBENCH_INLINE int32_t times_plus(int32_t a, int32_t b, int32_t scalar) { return a * b + scalar; }
TMBENCH_INLINE float times_plus(float a, float b, float scalar) { return a * b + scalar; }

TMBENCH_INLINE int32_t magnitude(int32_t x) { return x < 0 ? wrapping_multiply(x, -1) : x; }
TMBENCH_INLINE float magnitude(float x) { return __builtin_fabsf(x); }

// Returns the smaller of the two, with both taken as unsigned.
TMBENCH_INLINE int32_t capped(int32_t x, int32_t scalar) {
  return static_cast<uint32_t>(x) < static_cast<uint32_t>(scalar) ? x : scalar;
}

// `best` is a running extreme, which is never NaN. A value that is NaN is ignored.
#ifdef __ARM_FEATURE_NUMERIC_MAXMIN
TMBENCH_INLINE float larger(float best, float value) { return __builtin_fmaxf(best, value); }
TMBENCH_INLINE float smaller(float best, float value) { return __builtin_fminf(best, value); }
#endif

template <typename T>
TMBENCH_INLINE T if_greater(T a, T b, T then, T otherwise) {
  return a > b ? then : otherwise;
}

TMBENCH_INLINE int32_t if_negative(int32_t x, int32_t then, int32_t otherwise) {
  return x < 0 ? then : otherwise;
}

// Comparing bits is quicker than an FPU's comparison, and far quicker than one in software.
TMBENCH_INLINE float if_negative(float x, float then, float otherwise) {
  return bits_of(x) > 0x80000000 ? then : otherwise;
}

// Clamps a float to bounds with low <= 0 <= high. A NaN stays as it is.
TMBENCH_INLINE float bounded(float x, float low, float high) {
  constexpr uint32_t kSign = 0x80000000, kInfinity = 0x7F800000;
  const uint32_t bits = bits_of(x), top = bits_of(high), bottom = bits_of(low) | kSign;
  if (bottom == (top | kSign)) {
    const bool beyond = (bits << 1) - (top << 1) - 1 < (kInfinity - top) << 1;
    return float_of(__builtin_expect(beyond, false) ? (bits & kSign) | top : bits);
  }
  if (bits - top - 1 < kInfinity - top) return high;
  return bits - bottom - 1 < (kInfinity | kSign) - bottom ? low : x;
}

// Clamps a result that is about to be stored.
template <int32_t kLow, int32_t kHigh>
TMBENCH_INLINE int32_t saturated(int32_t x) {
  return clamp<kLow, kHigh>(x);
}

#ifdef __ARM_FEATURE_SAT
template <int32_t kLow, int32_t kHigh, int kBits>
TMBENCH_INLINE int32_t shifted_and_clamped(int32_t x) {
  if constexpr (kLow == -kHigh - 1 && (kHigh == INT8_MAX || kHigh == INT16_MAX) && kBits > 0) {
    constexpr int kWidth = kHigh == INT8_MAX ? 8 : 16;
    asm volatile("ssat %0, #%c2, %1, asr #%c3" : "=r"(x) : "r"(x), "n"(kWidth), "n"(kBits) : "cc");
    return x;
  } else {
    return clamp<kLow, kHigh>(x >> kBits);
  }
}

// A sum that is shifted and clamped only when it is stored. By then its last product is ready.
template <int32_t kLow, int32_t kHigh, int kBits>
struct Unsaturated {
  int32_t x;

  template <typename T>
  TMBENCH_INLINE explicit operator T() const {
    return static_cast<T>(shifted_and_clamped<kLow, kHigh, kBits>(x));
  }
};

template <int32_t kLow, int32_t kHigh, int kBits>
TMBENCH_INLINE Unsaturated<kLow, kHigh, kBits> shifted_and_saturated(int32_t x) {
  return {x};
}
#else
template <int32_t kLow, int32_t kHigh, int kBits>
TMBENCH_INLINE int32_t shifted_and_saturated(int32_t x) {
#if defined(__thumb__) && !defined(__thumb2__)
  if constexpr (kLow == INT8_MIN && kHigh == INT8_MAX) {  // GCC's own code takes twice as long
    int32_t value = x >> kBits, spare;
    asm(".syntax unified\n sxtb %1, %0\n cmp %1, %0\n beq 1f\n"
        "asrs %0, %0, #31\n movs %1, #127\n eors %0, %1\n 1:"
        : "+l"(value), "=&l"(spare)
        :
        : "cc");
    return value;
  }
#endif
  return clamp<kLow, kHigh>(x >> kBits);
}
#endif

// Returns x / 2^bits with halves rounded up, for x of at least 0 and for 1 to 31 bits.
TMBENCH_INLINE int32_t shifted_half_up(int32_t x, int bits) {
  return static_cast<int32_t>((static_cast<uint32_t>(x) + (1u << (bits - 1))) >> bits);
}

// Returns x / 2^kBits with halves rounded away from zero, for x of at most 30 bits and a sign.
template <int kBits>
TMBENCH_INLINE int32_t shifted_half_away(int32_t x) {
  if constexpr (kBits == 0) {
    return x;
  } else {
    return (x + (x >> 31) + (1 << (kBits - 1))) >> kBits;
  }
}

// Gives the same as rescale<kShift>(x << kLeft, factor), but more quickly, because it knows that
// -kMost <= x < kMost.
template <int kShift, int64_t kMost, int kLeft = 0>
TMBENCH_INLINE int32_t rescale_within(int32_t x, int32_t factor) {
  constexpr int kUp = kLeft + (kShift > 0 ? kShift : 0), kDown = kShift < 0 ? -kShift : 0;
  constexpr int kFolded = kUp < 15 ? kUp : 15;
  if constexpr (kUp > 30 || kMost > (1 << 30) >> (kUp & 31)) {
    return rescale(wrapping_shift_left(x, kLeft), factor, kShift);
  } else if constexpr (!kLongMultiply && kMost << (kUp - kFolded) <= 255 * 255 + 1) {
    // Two 32-bit products are enough, each with one half of the factor.
    const int32_t lower = static_cast<int16_t>(factor), upper = (factor >> 16) - (lower >> 31);
    x = wrapping_shift_left(x, kUp - kFolded);
    const int32_t carry = (x * lower + (kFolded == 15 ? 1 << 15 : 0)) >> 16;
    return shifted_half_away<kDown>((x * upper + carry + ((1 << 14) >> kFolded)) >> (15 - kFolded));
  } else {
#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
    asm("smmulr %0, %1, %2" : "=r"(x) : "r"(wrapping_shift_left(x, kUp + 1)), "r"(factor));
#else
    x = multiply_q31(wrapping_shift_left(x, kUp), factor);
#endif
    return shifted_half_away<kDown>(x);
  }
}

template <typename T>
TMBENCH_INLINE int32_t entry_at(const T* table, int32_t index) {
  return table[index];
}

TMBENCH_INLINE float as_float(int32_t x) { return static_cast<float>(x); }

TMBENCH_INLINE float one_over(float x) { return 1 / x; }

// These two fold all lanes of a value into a running scalar.
template <typename Sum, typename V>
TMBENCH_INLINE Sum total_with(Sum sum, V x) {
  return wrapping_add(sum, static_cast<Sum>(x));
}

template <bool kLargest, typename T>
TMBENCH_INLINE T extreme_with(T best, T x) {
  return kLargest ? larger(best, x) : smaller(best, x);
}

// Calls body(Lanes) for each vector of a row, the last of which may be partly used.
template <int kLanes, int32_t kLength, typename Body>
TMBENCH_INLINE void each_block(const Body& body) {
  TMBENCH_UNROLL_BY(1)
  for (int32_t left = kLength / kLanes; left > 0; --left) body(Lanes<kLanes>{});
  if constexpr (kLength % kLanes != 0) body(Lanes<kLanes, kLength % kLanes>{});
}

}  // namespace tmbench

#if defined(__ARM_FEATURE_MVE)
#include "simd/helium_values.h"
#elif defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#include "simd/dsp_values.h"
#endif
