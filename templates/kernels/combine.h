// Sums and extremes, for pooling, reducing and normalising.
//
// A combination, such as Summing, has two functions. combine<P>(result, value) works lane by lane.
// gather<P>(scalar, value) folds all lanes of a value into one scalar.
#pragma once

#include "elementwise.h"

namespace tmbench {

struct Summing {
  static constexpr bool kGrows = true;  // whether a result can need more bits than the values

  template <typename P, typename V>
  static TMBENCH_INLINE V combine(V sum, V value) {
    return accumulated(sum, value);
  }

  template <typename P, typename Sum, typename V>
  static TMBENCH_INLINE Sum gather(Sum sum, V value) {
    return total_with(sum, value);
  }
};

template <bool kLargest>
struct Picking {
  static constexpr bool kGrows = false;

  template <typename P, typename V>
  static TMBENCH_INLINE V combine(V best, V value) {
    return kLargest ? larger(best, value) : smaller(best, value);
  }

  template <typename P, typename T, typename V>
  static TMBENCH_INLINE T gather(T best, V value) {
    return extreme_with<kLargest>(best, value);
  }

  template <typename P, typename V>
  TMBENCH_INLINE V finish(V best) const {
    return best;
  }
};

// Holds the running results of kVectors vectors of neighbouring channels.
template <typename P, typename Combination, typename T, int kLanes, int kVectors>
class Channels {
  using B = Lanes<kLanes>;
  using Value = decltype(B::all(static_cast<T>(0)));

 public:
  TMBENCH_INLINE Channels() {
    TMBENCH_UNROLL
    for (Value& result : results_) result = B::all(static_cast<T>(P::start));
  }

  TMBENCH_INLINE void take(const T* values) {
    TMBENCH_UNROLL
    for (Value& result : results_)
      result = Combination::template combine<P>(result, B::next(values));
  }

  template <typename Finish>
  TMBENCH_INLINE void put(T*& output, const Finish& finish) const {
    TMBENCH_UNROLL
    for (const Value& result : results_) B::put(output, finish(result));
  }

 private:
  Value results_[static_cast<size_t>(kVectors)];
};

// Does the same for four int8 channels, with two 16-bit sums in each of two words.
struct ByteSums;

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
struct ByteSums {
  TMBENCH_INLINE void take(const int8_t* values) {
    uint32_t word;
    __builtin_memcpy(&word, values, 4);
    asm("sxtab16 %0, %0, %2\n sxtab16 %1, %1, %2, ror #8" : "+&r"(even), "+r"(odd) : "r"(word));
  }

  template <typename Finish>
  TMBENCH_INLINE void put(int8_t*& output, const Finish& finish) const {
    Lanes<1>::put(output, finish(int32_t{static_cast<int16_t>(even)}));
    Lanes<1>::put(output, finish(int32_t{static_cast<int16_t>(odd)}));
    Lanes<1>::put(output, finish(even >> 16));
    Lanes<1>::put(output, finish(odd >> 16));
  }

  int32_t even = 0, odd = 0;
};
#endif

template <bool kBytes, typename Otherwise>
struct ByteSumsIf {
  using Type = Otherwise;
};

template <typename Otherwise>
struct ByteSumsIf<true, Otherwise> {
  using Type = ByteSums;
};

// Calls body(Channels, first channel) for each group of P::vectors vectors among P::channels, and
// once more for the channels that are left over.
template <typename P, typename Combination, typename T, typename Body>
TMBENCH_INLINE void each_group(const Body& body) {
  constexpr int kLanes = kLanesFor<P::lanes, T>, kGroup = P::lanes * P::vectors;
  constexpr int kRest = P::channels % kGroup;
  using Group = Channels<P, Combination, T, kLanes, kGroup / kLanes>;
  TMBENCH_UNROLL_BY(1)
  for (int32_t first = 0; first != P::channels - kRest; first += kGroup) {
    body(typename ByteSumsIf < P::in_halves && sizeof(T) == 1, Group > ::Type(), first);
  }
  if constexpr (kRest > 0) body(Channels<P, Combination, T, 1, kRest>(), P::channels - kRest);
}

// Combines kLength neighbouring elements into `result`.
template <typename P, typename Combination, int kWanted, int32_t kLength, typename Result,
          typename T>
TMBENCH_INLINE Result combine_row(Result result, const T* row) {
  constexpr int kLanes = kLanesFor<kWanted, T>;
  constexpr int32_t kVectors = kLanes > 1 ? kLength / kLanes : 0;
  // Narrow lanes have no room for a sum.
  if constexpr (kVectors > 0 && Combination::kGrows && sizeof(T) < 4) {
    TMBENCH_UNROLL_BY(8)
    for (int32_t i = 0; i < kVectors; ++i) {
      result = Combination::template gather<P>(result, Lanes<kLanes>::next(row));
    }
  } else if constexpr (kVectors > 0) {
    auto lanes = Lanes<kLanes>::next(row);
    TMBENCH_UNROLL_BY(4)
    for (int32_t i = 1; i < kVectors; ++i) {
      lanes = Combination::template combine<P>(lanes, Lanes<kLanes>::next(row));
    }
    result = Combination::template gather<P>(result, lanes);
  }
  TMBENCH_UNROLL_BY(4)
  for (int32_t i = kVectors * kLanes; i < kLength; ++i) {
    result = Combination::template combine<P>(result, Lanes<1>::next(row));
  }
  return result;
}

}  // namespace tmbench
