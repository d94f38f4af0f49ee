// Fills a tile with the windows of a convolution. A word holds one position of two windows, as
// first + 65536 * second.
#pragma once

#include "conv.h"

namespace tmbench {

// Returns where a position lies in the tile, in which the pairs take turns with kStep each.
template <int kPairs, int kStep>
constexpr int place_in_tile(int position) {
  return position / kStep * kStep * kPairs + position % kStep;
}

// Copies a run of two rows to the tile. If kOdd, the run starts in the middle of a step.
template <int kPairs, int kStep, int kCount, bool kOdd>
TMBENCH_INLINE void stage_pair(const int8_t* first, const int8_t* second, int32_t* to) {
  if constexpr (kOdd) {
    *to = *first + *second * 65536;
    stage_pair<kPairs, kStep, kCount - 1, false>(first + 1, second + 1, to + 2 * kPairs - 1);
  } else if constexpr (kCount > 16) {
    TMBENCH_UNROLL_BY(1)
    for (const int8_t* end = first + kCount / 16 * 16; first != end;) {
      stage_pair<kPairs, kStep, 16, false>(first, second, to);
      first += 16, second += 16, to += 16 * kPairs;
    }
    stage_pair<kPairs, kStep, kCount % 16, false>(first, second, to);
  } else {
    TMBENCH_UNROLL
    for (int k = 0; k < kCount; ++k) {
      to[place_in_tile<kPairs, kStep>(k)] = first[k] + second[k] * 65536;
    }
  }
}

// Does the same for kLines runs, which are kDown apart in both rows.
template <int kPairs, int kStep, int kLines, int kCount, int kDown>
TMBENCH_KERNEL void stage_lines(const int8_t* first, const int8_t* second, int32_t* to) {
  constexpr int kTogether = 1 + kCount % kStep;
  TMBENCH_UNROLL_BY(1)
  for (int line = 0; line < kLines; line += kTogether) {
    const int at = line * kDown;
    stage_pair<kPairs, kStep, kCount, false>(first + at, second + at, to);
    if (kTogether == 2 && line + 1 < kLines) {
      stage_pair<kPairs, kStep, kCount, true>(first + at + kDown, second + at + kDown,
                                              to + place_in_tile<kPairs, kStep>(kCount));
    }
    if (line + kTogether < kLines) to += kTogether * kCount * kPairs;
  }
}

// Fills a whole tile from rows that start kApart from each other. An odd last row is copied twice.
template <int kPairs, int kStep, int kCount, int kApart>
TMBENCH_KERNEL void stage_rows(const int8_t* from, const int8_t* last, int32_t* to) {
  TMBENCH_UNROLL_BY(1)
  for (int pair = 0; pair < kPairs; ++pair, from += 2 * kApart, to += kStep) {
    stage_pair<kPairs, kStep, kCount, false>(from, from == last ? from : from + kApart, to);
  }
}

// Like stage_lines(), for a second row that starts only kApart after the first. Each value is then
// loaded once for both.
template <int kPairs, int kStep, int kLines, int kCount, int kApart>
TMBENCH_KERNEL void stage_neighbours(const int8_t* from, int down, int32_t* to) {
  constexpr int kTogether = kLines * kCount <= 32 ? kLines : 1 + kCount % kStep;
  TMBENCH_UNROLL_BY(1)
  for (int line = 0; line < kLines; line += kTogether) {
    TMBENCH_UNROLL
    for (int next = 0; next < kTogether; ++next) {
      if (kLines % kTogether && line + next == kLines) return;
      int32_t values[kCount + kApart];
      TMBENCH_UNROLL_BY(32)
      for (int k = 0; k < kCount + kApart; ++k) {
        values[k] = from[(line + next) * down + k];
        if (k < kApart) continue;
        const int position = next * kCount + k - kApart;
        to[line * kCount * kPairs + place_in_tile<kPairs, kStep>(position)] =
            values[k - kApart] + values[k] * 65536;
      }
    }
  }
}

// Describes one window that covers the windows of two neighbouring pixels.
template <typename P>
struct BothWindows : P {
  static constexpr int taps_x = P::taps_x + P::stride_x;
  static constexpr int depth = P::taps_y * taps_x * P::pixel_step;
};

template <typename P>
class PairStager {
 public:
  PairStager(const int8_t* input, int8_t* patches)
      : next_{input, -P::pad_y, -P::pad_x}, patches_(patches) {}

  // Copies the next kRows windows to the tile.
  template <int kRows>
  TMBENCH_INLINE void fill(int32_t* tile) {
    if constexpr (!P::gathers && P::batches * P::output_height == 1) {
      constexpr int kApart = P::stride_x * P::pixel_step;
      const int8_t* const first = next_.corner();
      stage_rows<(kRows + 1) / 2, P::tile_step, P::depth, kApart>(
          first, first + (kRows - 1) * kApart, tile);
      next_.left += kRows * P::stride_x;
    } else {
      TMBENCH_UNROLL_BY(1)
      for (int row = 0; row < kRows; row += 2) {
        stage<(kRows + 1) / 2>(row + 1 < kRows, tile + row / 2 * P::tile_step);
      }
    }
  }

 private:
  // Copies the next two windows, or the next one twice.
  template <int kPairs>
  TMBENCH_INLINE void stage(bool two, int32_t* to) {
    const Place first = take();
    const Place second = two ? take() : first;
    if constexpr (!P::gathers) {
      stage_lines<kPairs, P::tile_step, 1, P::depth, 0>(first.corner(), second.corner(), to);
    } else if constexpr (P::neighbours) {
      const int8_t* from = patches_;
      int down = BothWindows<P>::depth / P::taps_y;
      if (first.inside() && second.inside()) {
        from = first.corner();
        down = P::dilation_y * P::width * P::pixel_step;
      } else {
        copy<BothWindows<P>>(first.image, first.top, first.left, patches_);
      }
      stage_neighbours<kPairs, P::tile_step, P::taps_y, P::depth / P::taps_y,
                       P::stride_x * P::pixel_step>(from, down, to);
    } else {
      if constexpr (P::by_lines) {
        if (first.inside() && second.inside()) {
          constexpr int kDown = P::dilation_y * P::width * P::pixel_step;
          return stage_lines<kPairs, P::tile_step, P::taps_y, P::depth / P::taps_y, kDown>(
              first.corner(), second.corner(), to);
        }
      }
      if constexpr (P::patches) {
        copy(first.image, first.top, first.left, patches_);
        copy(second.image, second.top, second.left, patches_ + P::depth);
        stage_lines<kPairs, P::tile_step, 1, P::depth, 0>(patches_, patches_ + P::depth, to);
      }
    }
  }

  struct Place {
    const int8_t* image;
    int top, left;

    TMBENCH_INLINE const int8_t* corner() const {
      return image + (top * P::width + left) * P::pixel_step;
    }

    TMBENCH_INLINE bool inside() const {
      return (!P::padded_x || (left >= 0 && left + (P::taps_x - 1) * P::dilation_x < P::width)) &&
             (!P::padded_y || (top >= 0 && top + (P::taps_y - 1) * P::dilation_y < P::height));
    }
  };

  TMBENCH_INLINE Place take() {
    const Place place = next_;
    next_.left += P::stride_x;
    if (P::batches * P::output_height > 1 &&
        next_.left == P::output_width * P::stride_x - P::pad_x) {
      next_ = {next_.image, next_.top + P::stride_y, -P::pad_x};
      if (P::batches > 1 && next_.top == P::output_height * P::stride_y - P::pad_y) {
        next_ = {next_.image + P::height * P::width * P::pixel_step, -P::pad_y, -P::pad_x};
      }
    }
    return place;
  }

  template <typename Window = P>
  static TMBENCH_KERNEL void copy(const int8_t* image, int top, int left, int8_t* patch) {
    gather<Window>(image, top, left, patch);
  }

  Place next_;
  int8_t* patches_;
};

}  // namespace tmbench
