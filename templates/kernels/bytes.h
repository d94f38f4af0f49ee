// Fills a whole buffer, such as state at a reset.
#pragma once

#include "fixed_point.h"

namespace tmbench {

TMBENCH_INLINE void fill_bytes(void* destination, int byte, size_t size) {
  __builtin_memset(destination, byte, size);
}

}  // namespace tmbench
