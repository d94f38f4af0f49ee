// Nested loops over strided memory.
#pragma once

#include "fixed_point.h"

// This goes after the parameters of a lambda that is the body of a loop.
#define TMBENCH_LAMBDA __attribute__((always_inline))

namespace tmbench {

// run(body, pointers...) calls body(pointers...) for every place in kShape. Each pointer has its
// own list of steps, one for each axis. C++14 cannot deduce the lists' type, so it is given first.
template <typename List, List& kShape, List&... kSteps>
struct Nest {
  template <size_t kAxis = 0, typename Body, typename... Pointers>
  static TMBENCH_INLINE void run(const Body& body, Pointers... pointers) {
    if constexpr (kAxis == sizeof(kShape) / sizeof(kShape[0])) {
      body(pointers...);
    } else {
      for (int32_t left = kShape[kAxis]; left > 0; --left) {
        run<kAxis + 1>(body, pointers...);
        ((pointers += kSteps[kAxis]), ...);
      }
    }
  }
};

}  // namespace tmbench
