// BROADCAST_ARGS, for shapes that are known only at run time.
#pragma once

#include "fixed_point.h"

namespace tmbench {

template <typename T>
TMBENCH_KERNEL bool broadcast_shapes(const T* a, int a_rank, const T* b, int b_rank, T* output) {
  for (int rank = a_rank > b_rank ? a_rank : b_rank; rank > 0;) {
    const T left = a_rank > 0 ? a[--a_rank] : 1, right = b_rank > 0 ? b[--b_rank] : 1;
    if (left != right && left != 1 && right != 1) return false;
    output[--rank] = left == 1 ? right : left;
  }
  return true;
}

}  // namespace tmbench
