// Convolution, as the product of each output pixel's window and the weights. Fully connected
// layers, BATCH_MATMUL and the phases of a transposed convolution are all special cases of it.
#pragma once

#include "product.h"
#include "runs.h"

namespace tmbench {

struct Taps {
  int first, end;
};

// Returns the taps that lie inside the input, for a window that starts at `origin`.
template <int kSize, int kTaps, int kDilation>
TMBENCH_INLINE Taps taps_inside(int origin) {
  const int end = (kSize - origin + kDilation - 1) / kDilation;
  return {origin < 0 ? (kDilation - 1 - origin) / kDilation : 0, end < kTaps ? end : kTaps};
}

// Copies a window to `patch`, with the zero point where it lies outside the image.
template <typename P, typename T>
TMBENCH_INLINE void gather(const T* image, int top, int left, T* patch) {
  constexpr int kTap = P::depth / (P::taps_y * P::taps_x);
  constexpr int kTapBytes = kTap * sizeof(T);
  constexpr int kAlignment = alignment_of(kTapBytes);
  constexpr int kLine = P::taps_x * kTap;
  constexpr int kDown = P::dilation_y * P::width * P::pixel_step;
  constexpr int kAcross = P::dilation_x * P::pixel_step;
  constexpr bool kJoined = kAcross == kTap || P::taps_x == 1;

  const bool whole_lines =
      !P::padded_x || (left >= 0 && left + (P::taps_x - 1) * P::dilation_x < P::width);
  const bool all_lines =
      !P::padded_y || (top >= 0 && top + (P::taps_y - 1) * P::dilation_y < P::height);
  if (kJoined && whole_lines && all_lines) {
    const T* from = image + (top * P::width + left) * P::pixel_step;
    TMBENCH_UNROLL_BY(10)
    for (int y = 0; y < P::taps_y; ++y) {
      copy_run<kLine * sizeof(T), kAlignment, P::vectors>(from + y * kDown, patch + y * kLine);
    }
    return;
  }

  if (!whole_lines || !all_lines) {
    fill_run<P::depth * sizeof(T), kAlignment, P::vectors, P::padding>(patch);
  }
  const Taps ys = taps_inside<P::height, P::taps_y, P::dilation_y>(top);
  const Taps xs = taps_inside<P::width, P::taps_x, P::dilation_x>(left);
  if (ys.first >= ys.end || xs.first >= xs.end) return;
  const T* corner =
      image + ((top + ys.first * P::dilation_y) * P::width + left + xs.first * P::dilation_x) *
                  P::pixel_step;
  patch += ys.first * kLine + xs.first * kTap;
  if (kJoined && whole_lines) {
    for (int y = 0; y < ys.end - ys.first; ++y) {
      copy_run<kLine * sizeof(T), kAlignment, P::vectors>(corner + y * kDown, patch + y * kLine);
    }
    return;
  }
  for (int x = xs.first; x < xs.end; ++x, corner += kAcross, patch += kTap) {
    if (kTapBytes <= 4 && all_lines) {
      TMBENCH_UNROLL_BY(10)
      for (int y = 0; y < P::taps_y; ++y) {
        copy_run<kTapBytes, kAlignment, P::vectors>(corner + y * kDown, patch + y * kLine);
      }
    } else {
      for (int y = 0; y < ys.end - ys.first; ++y) {
        copy_run<kTapBytes, kAlignment, P::vectors>(corner + y * kDown, patch + y * kLine);
      }
    }
  }
}

// Visits the windows of a convolution, in the order of its output pixels.
template <typename P>
class Windows {
  using Input = typename P::Input;

 public:
  explicit Windows(const Input* input) : image_(input) {}

  // Returns the next window. If it is not one run of the input, it is first copied to `patch`.
  TMBENCH_INLINE const Input* next(Input* patch) {
    const Input* window = patch;
    if constexpr (P::gathers) {
      gather<P>(image_, top_, left_, patch);
    } else {
      window = image_ + (top_ * P::width + left_) * P::pixel_step;
    }
    left_ += P::stride_x;
    if (P::batches * P::output_height > 1 && left_ == P::output_width * P::stride_x - P::pad_x) {
      left_ = -P::pad_x;
      top_ += P::stride_y;
      if (P::batches > 1 && top_ == P::output_height * P::stride_y - P::pad_y) {
        top_ = -P::pad_y;
        image_ += P::height * P::width * P::pixel_step;
      }
    }
    return window;
  }

 private:
  const Input* image_;
  int top_ = -P::pad_y;
  int left_ = -P::pad_x;
};

// Computes kPixels pixels that are P::output_step apart, a tile of P::rows at a time.
template <typename P, int kPixels>
TMBENCH_INLINE void convolve_pixels(Windows<P>& windows, const typename P::Weight* weights,
                                    const typename P::Sum* bias, const int32_t* scales,
                                    typename P::Input* patches, void* tile,
                                    typename P::Output* output) {
  constexpr int kLeftOver = kPixels % P::rows;
  const typename P::Input* rows[P::rows];
  for (int pixel = 0; pixel < kPixels; pixel += P::rows) {
    const bool full = kLeftOver == 0 || pixel < kPixels - kLeftOver;
    const int count = full ? P::rows : kLeftOver;
    if constexpr (Product<P>::kStages) {
      TMBENCH_UNROLL_BY(1)
      for (int row = 0; row < count; ++row) Product<P>::stage(windows.next(patches), row, tile);
    } else if constexpr (P::gathers) {
      TMBENCH_UNROLL_BY(1)
      for (int row = 0; row < count; ++row) rows[row] = windows.next(patches + row * P::depth);
    } else {
      TMBENCH_UNROLL
      for (int row = 0; row < P::rows; ++row) {
        if (row < count) rows[row] = windows.next(nullptr);
      }
    }
    const auto source = Product<P>::source(rows, tile);
    typename P::Output* to = output + pixel * P::output_step;
    if (full) {
      if constexpr (kPixels >= P::rows) multiply<P, P::rows>(source, weights, bias, scales, to);
    } else {
      if constexpr (kLeftOver > 0) multiply<P, kLeftOver>(source, weights, bias, scales, to);
    }
  }
}

// Returns where a stretch of the output begins. Each is P::stretch evenly spaced pixels.
template <typename P>
TMBENCH_INLINE int stretch_offset(int stretch) {
  return stretch / P::output_height * P::batch_step + stretch % P::output_height * P::line_step;
}

// Each of P::groups has its own weights, and its own part of the input and of the output.
template <typename P>
TMBENCH_KERNEL void convolve(const typename P::Input* input, const typename P::Weight* weights,
                             const typename P::Sum* bias, const int32_t* scales,
                             typename P::Input* patches, void* tile, typename P::Output* output) {
  for (int group = 0; group < P::groups; ++group) {
    Windows<P> windows(input + group * P::group_input);
    const auto* its_weights = weights + group * P::group_weights;
    const auto* its_bias = bias + (P::has_bias ? group * P::channels : 0);
    const auto* its_scales = scales + group * P::group_scales;
    auto* its_output = output + group * P::group_output;
    if constexpr (P::line_step == P::output_width * P::output_step &&
                  P::batch_step == P::output_height * P::line_step) {
      convolve_pixels<P, P::batches * P::output_height * P::output_width>(
          windows, its_weights, its_bias, its_scales, patches, tile, its_output);
    } else {
      for (int batch = 0; batch < P::batches; ++batch) {
        for (int y = 0; y < P::output_height; ++y) {
          convolve_pixels<P, P::output_width>(
              windows, its_weights, its_bias, its_scales, patches, tile,
              its_output + batch * P::batch_step + y * P::line_step);
        }
      }
    }
  }
}

// Copies the elements of a strided view, in order. It is for operands that are known only at run
// time, which tmbench cannot rearrange in advance.
template <typename P, typename T>
TMBENCH_KERNEL void rearrange(const T* input, T* output) {
  for (int a = 0; a < P::shape[0]; ++a) {
    for (int b = 0; b < P::shape[1]; ++b) {
      for (int c = 0; c < P::shape[2]; ++c) {
        const T* from = input + (a * P::steps[0] + b * P::steps[1] + c * P::steps[2]);
        TMBENCH_UNROLL_BY(8)
        for (int d = 0; d < P::shape[3]; ++d) *output++ = from[d * P::steps[3]];
      }
    }
  }
}

}  // namespace tmbench
