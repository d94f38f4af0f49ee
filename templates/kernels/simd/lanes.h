// Values in kLanes lanes, so that one element-wise function serves scalars and vectors.
//
// Lanes<kLanes> has these functions:
//   next(pointer)        loads a value, and moves the pointer on;
//   put(pointer, value)  stores a value, and moves the pointer on;
//   all(scalar)          returns the scalar in every lane;
//   only(value)          clears the lanes that are not used.
// A vector's lanes are as wide as its register allows, whatever the type in memory is.
#pragma once

#include "../fixed_point.h"

namespace tmbench {

template <typename T>
constexpr bool kIsFloat = false;
template <>
inline constexpr bool kIsFloat<float> = true;
template <>
inline constexpr bool kIsFloat<const float> = true;

#if defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)
constexpr bool kFloatVectors = true;
#else
constexpr bool kFloatVectors = false;
#endif

// How many lanes this build has for these types. A core may have Helium without its floats.
template <int kWanted, typename... T>
constexpr int kLanesFor = kFloatVectors || !(kIsFloat<T> || ...) ? kWanted : 1;

TMBENCH_INLINE uint32_t bits_of(float value) {
  uint32_t bits;
  __builtin_memcpy(&bits, &value, 4);
  return bits;
}

TMBENCH_INLINE float float_of(uint32_t bits) {
  float value;
  __builtin_memcpy(&value, &bits, 4);
  return value;
}

// Only the first kCount lanes are loaded and stored.
template <int kLanes, int kCount = kLanes>
struct Lanes;

template <>
struct Lanes<1> {
  template <typename T>
  static TMBENCH_INLINE auto all(T value) {
    if constexpr (sizeof(T) < 4) {
      return static_cast<int32_t>(value);
    } else {
      return value;
    }
  }

  template <typename T>
  static TMBENCH_INLINE auto next(const T*& from) {
    return all(*from++);
  }

  template <typename T, typename V>
  static TMBENCH_INLINE void put(T*& to, V value) {
    *to++ = static_cast<T>(value);
  }

  template <typename V>
  static TMBENCH_INLINE V only(V value) {
    return value;
  }
};

template <typename T>
TMBENCH_INLINE T larger(T a, T b) {
  return a < b ? b : a;
}

template <typename T>
TMBENCH_INLINE T smaller(T a, T b) {
  return b < a ? b : a;
}

template <int kShift>
TMBENCH_INLINE int32_t rescale(int32_t value, int32_t multiplier) {
  return rescale(value, multiplier, kShift);
}

}  // namespace tmbench

#if defined(__ARM_FEATURE_MVE)
#include "helium_lanes.h"
#elif defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#include "dsp_lanes.h"
#endif
