// Strided copies and fills. Steps and runs are in bytes.
#pragma once

#include "loops.h"
#include "runs.h"

namespace tmbench {

// Strictly forwards and no byte twice, so the destination may trail the source by any distance.
template <typename P>
TMBENCH_INLINE void move_run(const void* source, void* destination) {
  constexpr int kWhole = P::vectors ? P::run / 16 * 16 : 0;
  copy_run<kWhole, P::alignment, true>(source, destination);
  copy_run<P::run - kWhole, P::alignment, false>(static_cast<const uint8_t*>(source) + kWhole,
                                                 static_cast<uint8_t*>(destination) + kWhole);
}

template <typename P>
TMBENCH_KERNEL void copy(const void* source, void* destination) {
  Nest<P::shape, P::from_steps, P::to_steps>::run(
      [](const uint8_t* from, uint8_t* to) { move_run<P>(from, to); },
      static_cast<const uint8_t*>(source), static_cast<uint8_t*>(destination));
}

template <typename P, typename T>
TMBENCH_KERNEL void fill(const T* value, void* destination) {
  static_assert(sizeof(T) <= 4);
  uint32_t word = 0;
  __builtin_memcpy(&word, value, sizeof(T));
  word *= sizeof(T) == 1 ? 0x01010101 : sizeof(T) == 2 ? 0x00010001 : 1;
  Nest<P::shape, P::to_steps>::run(
      [=](uint8_t* to) { repeat_word<P::run, P::alignment>(word, to); },
      static_cast<uint8_t*>(destination));
}

// Takes the box P::box from a place that the model computes. P::room is how far it can move.
template <typename P, typename Index>
TMBENCH_KERNEL bool slice_at(const void* source, const Index* begin, const Index* size,
                             void* output) {
  auto* from = static_cast<const uint8_t*>(source);
  for (size_t axis = 0; axis < sizeof(P::box) / sizeof(P::box[0]); ++axis) {
    const bool to_the_end = size[axis] == -1 && begin[axis] == P::room[axis];
    if (size[axis] != P::box[axis] && !to_the_end) return false;
    if (begin[axis] < 0 || begin[axis] > P::room[axis]) return false;
    from += static_cast<int32_t>(begin[axis]) * P::strides[axis];
  }
  copy<P>(from, output);
  return true;
}

template <typename P, typename Index>
TMBENCH_KERNEL void update_at(const void* update, const Index* begin, void* output) {
  auto* to = static_cast<uint8_t*>(output);
  for (size_t axis = 0; axis < sizeof(P::box) / sizeof(P::box[0]); ++axis) {
    to += static_cast<int32_t>(clamp<Index>(begin[axis], 0, P::room[axis])) * P::strides[axis];
  }
  copy<P>(update, to);
}

}  // namespace tmbench
