// Copies the inputs of a line of windows as columns. A column holds the inputs under one tap in x,
// for every tap in y. A Stager does the copying. It has the type Element, copy(from, to) and
// pad(to) for one tap, and kUnrolled, the number of taps in one turn of the loop.
#pragma once

#include "fixed_point.h"

namespace tmbench {

// Returns the size of the part that begins at `start`. The last part may be smaller than kPart.
template <int kWhole, int kPart>
TMBENCH_INLINE int part_size(int start) {
  return kWhole % kPart == 0 || start + kPart <= kWhole ? kPart : kWhole % kPart;
}

// Whether a Stager has copy_line(from, to, count), for a whole line of taps.
template <typename Stager, typename = void>
constexpr bool kCopiesLines = false;

template <typename Stager>
constexpr bool kCopiesLines<Stager, decltype(void(Stager::kLines))> = Stager::kLines;

// Writes `count` taps of padding, kStep elements apart. Returns the place of the next tap.
template <typename Stager, int kStep>
TMBENCH_INLINE auto* pad_taps(typename Stager::Element* to, int count) {
  TMBENCH_UNROLL_BY(1)
  for (; count > 0; --count, to += kStep) Stager::pad(to);
  return to;
}

// Copies the inputs of `pixels` outputs from (y, x) on. An element that no tap fills has weight 0.
// The taps in y before `first_tap` are left as they are.
template <typename P, typename Stager>
TMBENCH_INLINE void stage_columns(const int8_t* image, int y, int x, int pixels, void* line,
                                  int first_tap = 0) {
  // If windows share columns, one pass takes every input pixel. Otherwise each tap has a pass.
  constexpr int kPasses = P::shares ? 1 : P::taps_x;
  constexpr int kStride = P::shares ? 1 : P::stride_x;
  constexpr int kStep = kPasses * P::column;
  constexpr int kUnrolled = Stager::kUnrolled;
  const int count = P::shares ? (pixels - 1) * P::stride_x + P::taps_x : pixels;
  TMBENCH_UNROLL_BY(1)
  for (int pass = 0; pass < kPasses; ++pass) {
    const int left = x * P::stride_x - P::pad_x + pass * P::dilation_x;
    int first = 0, end = count;
    if constexpr (P::padded_x) {
      first = clamp((kStride - 1 - left) / kStride, 0, count);
      end = clamp((P::width - left + kStride - 1) / kStride, first, count);
    }
    TMBENCH_UNROLL_BY(1)
    for (int tap = first_tap; tap < P::taps_y; ++tap) {
      const int row = y * P::stride_y - P::pad_y + tap * P::dilation_y;
      const bool inside = !P::padded_y || (row >= 0 && row < P::height);
      auto* to = static_cast<typename Stager::Element*>(line) + pass * P::column + tap * P::run;
      if (P::padded_x || P::padded_y) to = pad_taps<Stager, kStep>(to, inside ? first : count);
      if (!inside) continue;
      const int8_t* from = image + (row * P::width + left + first * kStride) * P::pixel_step;
      int left_over = end - first;
      if constexpr (kCopiesLines<Stager>) {
        Stager::copy_line(from, to, left_over);
        to += left_over * kStep;
        left_over = 0;
      } else if constexpr (kUnrolled > 1) {
        TMBENCH_UNROLL_BY(1)
        for (; left_over >= kUnrolled; left_over -= kUnrolled) {
          TMBENCH_UNROLL
          for (int i = 0; i < kUnrolled; ++i) {
            Stager::copy(from + i * kStride * P::pixel_step, to + i * kStep);
          }
          from += kUnrolled * kStride * P::pixel_step;
          to += kUnrolled * kStep;
        }
      }
      TMBENCH_UNROLL_BY(1)
      for (; left_over > 0; --left_over, from += kStride * P::pixel_step, to += kStep) {
        Stager::copy(from, to);
      }
      if (P::padded_x) pad_taps<Stager, kStep>(to, count - end);
    }
  }
}

}  // namespace tmbench
