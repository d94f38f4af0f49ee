// Values in kLanes lanes, so that one element-wise function serves scalars and vectors.
//
// Lanes<kLanes> has next(pointer) and put(pointer, value), which both move the pointer on, and
// all(scalar). A vector's lanes are as wide as its register allows, whatever is in memory.
#pragma once

#include "../fixed_point.h"

namespace tmbench {

template <int kLanes>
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

  template <typename Sum, typename T>
  static TMBENCH_INLINE Sum dot(Sum sum, const T*& a, const T*& b) {
    return multiply_add(sum, next(a), next(b));
  }

  static TMBENCH_INLINE void look_up(const uint8_t*& from, uint8_t*& to, const uint8_t* table) {
    *to++ = table[*from++];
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
