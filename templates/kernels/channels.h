// The running results of P::vectors vectors of neighbouring channels, for pooling and reducing.
#pragma once

#include "elementwise.h"

namespace tmbench {

// Function has combine<P>(result, value).
template <typename P, typename Function, typename T>
class Channels {
  using L = Lanes<P::lanes>;
  using Value = decltype(L::all(T{}));

 public:
  TMBENCH_INLINE Channels() {
    TMBENCH_UNROLL
    for (Value& result : results_) result = L::all(static_cast<T>(P::start));
  }

  TMBENCH_INLINE void take(const T* values) {
    TMBENCH_UNROLL
    for (Value& result : results_) result = Function::template combine<P>(result, L::next(values));
  }

  template <typename Finish>
  TMBENCH_INLINE void put(T*& output, const Finish& finish) const {
    TMBENCH_UNROLL
    for (const Value& result : results_) L::put(output, finish(result));
  }

 private:
  Value results_[P::vectors];
};

struct Summing {
  template <typename P, typename V>
  static TMBENCH_INLINE V combine(V sum, V value) {
    return wrapping_add(sum, value);
  }
};

}  // namespace tmbench
