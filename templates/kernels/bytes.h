// Whole-buffer copies and fills, for state and for passing tensors between subgraphs.
#pragma once

#include "fixed_point.h"

namespace tmbench {

TMBENCH_INLINE void copy_bytes(const void* source, void* destination, size_t size) {
  __builtin_memcpy(destination, source, size);
}

TMBENCH_INLINE void fill_bytes(void* destination, int byte, size_t size) {
  __builtin_memset(destination, byte, size);
}

}  // namespace tmbench
