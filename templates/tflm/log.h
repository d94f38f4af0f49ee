// Where TFLM's messages go.
#pragma once

#include "../harness/runtime.h"

namespace tmbench::tflm {

// Set while an allocation is expected to fail, and TFLM to complain about it.
inline bool muted = false;

inline void log(const char* text) {
  if (!muted) print(text);
}

}  // namespace tmbench::tflm
