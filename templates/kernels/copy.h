// Strided copies and fills. Steps and runs are in bytes.
#pragma once

#include "loops.h"
#include "runs.h"
#include "values.h"

namespace tmbench {

// Copies strictly forwards and no byte twice, so the destination may overlap the source if it
// starts no later.
template <typename P>
TMBENCH_INLINE void move_run(const void* source, void* destination) {
  constexpr int kWhole = P::vectors ? P::run / 16 * 16 : 0;
  copy_run<kWhole, P::alignment, true>(source, destination);
  copy_run<P::run - kWhole, P::alignment, false>(static_cast<const uint8_t*>(source) + kWhole,
                                                 static_cast<uint8_t*>(destination) + kWhole);
}

template <typename P>
TMBENCH_KERNEL void copy(const void* source, void* destination) {
  Nest<decltype(P::shape), P::shape, P::from_steps, P::to_steps>::run(
      [](const uint8_t* from, uint8_t* to) TMBENCH_LAMBDA { move_run<P>(from, to); },
      static_cast<const uint8_t*>(source), static_cast<uint8_t*>(destination));
}

// Copies four elements, and moves both pointers on.
template <int kLanes, int32_t kFromStep, int32_t kToStep, typename T>
TMBENCH_INLINE void move_four(const T*& from, T*& to) {
  using B = Lanes<kLanes>;
  if constexpr (kLanes == 4) {
    const decltype(B::all(0)) lanes = {0, 1, 2, 3};
    const auto values = kFromStep == 1 ? B::next(from) : entry_at(from, times(lanes, kFromStep));
    kToStep == 1 ? B::put(to, values) : put_at(to, times(lanes, kToStep), values);
  } else {
    const T values[] = {from[0], from[kFromStep], from[2 * kFromStep], from[3 * kFromStep]};
    TMBENCH_UNROLL
    for (int i = 0; i < 4; ++i) to[i * kToStep] = values[i];
  }
  if (kLanes == 1 || kFromStep != 1) from += 4 * kFromStep;
  if (kLanes == 1 || kToStep != 1) to += 4 * kToStep;
}

// A copy in which each run is a single P::Element. P::shape leaves out the innermost loop, which
// moves P::length elements, four at a time. They are P::from_step and P::to_step elements apart.
template <typename P>
TMBENCH_KERNEL void copy_apart(const void* source, void* destination) {
  using T = typename P::Element;
  const auto row = [](const uint8_t* from_bytes, uint8_t* to_bytes) TMBENCH_LAMBDA {
    auto* from = static_cast<const T*>(static_cast<const void*>(from_bytes));
    auto* to = static_cast<T*>(static_cast<void*>(to_bytes));
    TMBENCH_UNROLL_BY(1)
    for (int32_t left = P::length / 4; left > 0; --left) {
      move_four<P::vectors ? 4 : 1, P::from_step, P::to_step>(from, to);
    }
    for (int i = 0; i < P::length % 4; ++i) to[i * P::to_step] = from[i * P::from_step];
  };
  Nest<decltype(P::shape), P::shape, P::from_steps, P::to_steps>::run(
      row, static_cast<const uint8_t*>(source), static_cast<uint8_t*>(destination));
}

template <typename P, typename T>
TMBENCH_KERNEL void fill(const T* value, void* destination) {
  static_assert(sizeof(T) <= 4);
  uint32_t word = 0;
  __builtin_memcpy(&word, value, sizeof(T));
  word *= sizeof(T) == 1 ? 0x01010101 : sizeof(T) == 2 ? 0x00010001 : 1;
  Nest<decltype(P::shape), P::shape, P::to_steps>::run(
      [=](uint8_t* to) TMBENCH_LAMBDA { repeat_word<P::run, P::alignment>(word, to); },
      static_cast<uint8_t*>(destination));
}

// Copies a box of the shape P::box from a place that the model computes. P::room is the furthest
// that the box can start along each axis. Returns false if it does not lie inside the source.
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

// Writes such a box to a place that the model computes, which is first clamped so that it fits.
template <typename P, typename Index>
TMBENCH_KERNEL void update_at(const void* update, const Index* begin, void* output) {
  auto* to = static_cast<uint8_t*>(output);
  for (size_t axis = 0; axis < sizeof(P::box) / sizeof(P::box[0]); ++axis) {
    to += static_cast<int32_t>(clamp<Index>(begin[axis], 0, P::room[axis])) * P::strides[axis];
  }
  copy<P>(update, to);
}

}  // namespace tmbench
