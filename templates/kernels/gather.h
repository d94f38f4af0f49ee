// Copies slices of a tensor, chosen by a tensor of indices.
#pragma once

#include "copy.h"

namespace tmbench {

// An index has one number for each of P::bounds, and P::strides says how many bytes each is worth.
// Returns false if an index is out of range.
template <typename P>
TMBENCH_KERNEL bool gather_slices(const void* source, const int32_t* indices, void* output) {
  constexpr int kDepth = sizeof(P::bounds) / sizeof(P::bounds[0]);
  auto* block = static_cast<const uint8_t*>(source);
  auto* to = static_cast<uint8_t*>(output);
  for (int32_t batch = 0; batch < P::batches; ++batch, indices += P::count * kDepth) {
    for (int32_t outer = 0; outer < P::outer; ++outer, block += P::bounds[0] * P::strides[0]) {
      for (int32_t i = 0; i < P::count; ++i, to += P::run) {
        const uint8_t* from = block;
        for (int axis = 0; axis < kDepth; ++axis) {
          const int32_t index = indices[i * kDepth + axis];
          if (index < 0 || index >= P::bounds[axis]) return false;
          from += index * P::strides[axis];
        }
        move_run<P>(from, to);
      }
    }
  }
  return true;
}

}  // namespace tmbench
