// Depthwise convolution, a line of the output at a time.
//
// With padding or a depth multiplier, the input lines that an output line needs are first copied
// to a strip, padded and with channels repeated, so that the inner loops have no special cases.
#pragma once

#include "loops.h"
#include "runs.h"
#include "sums.h"
#include "values.h"

namespace tmbench {

// run() computes a line from input that needs no padding. Its taps are P::tap_step_y and
// P::tap_step_x elements apart. The header of P::Engine specialises it.
template <typename P, typename Engine = typename P::Engine>
struct DepthwiseLine;

// Computes a line of floats by calling Engine::block<pixels, lanes>(input, weights, bias, output)
// for every four channels of P::together pixels, and for those that are left over.
template <typename P, typename Engine>
struct ByBlocks {
  static TMBENCH_INLINE void run(const float* input, const float* weights, const float* bias,
                                 const int32_t*, float* output) {
    constexpr int kWhole = P::output_width / P::together * P::together;
    constexpr int kStride = P::stride_x * P::channels;
    pixels<P::together, kWhole>(input, weights, bias, output);
    if constexpr (kWhole < P::output_width) {
      constexpr int kLeft = P::output_width - kWhole;
      pixels<kLeft, kLeft>(input + kWhole * kStride, weights, bias, output + kWhole * P::channels);
    }
  }

  template <int kTogether, int kPixels>
  static TMBENCH_KERNEL void pixels(const float* input, const float* weights, const float* bias,
                                    float* output) {
    constexpr int kDone = P::channels / 4 * 4;
    TMBENCH_UNROLL_BY(1)
    for (int x = 0; x < kPixels; x += kTogether) {
      TMBENCH_UNROLL_BY(1)
      for (int first = 0; first < kDone; first += 4) {
        Engine::template block<kTogether, 4>(input + first, weights + first,
                                             bias + (P::has_bias ? first : 0), output + first);
      }
      if constexpr (kDone < P::channels) {
        Engine::template block<kTogether, P::channels - kDone>(
            input + kDone, weights + kDone, bias + (P::has_bias ? kDone : 0), output + kDone);
      }
      input += kTogether * P::stride_x * P::channels;
      output += kTogether * P::channels;
    }
  }
};

// If P::ring, there are three taps in y, and the strip's three lines are reused in turn, so that
// each input line is copied only once. run() then gets all three in place of one pointer.
template <typename T>
struct Lines {
  const T* of_tap[3];
};

// The number of input pixels in a line of the strip. They follow P::pad_x pixels of padding.
template <typename P>
constexpr int kStripPixels =
    P::strip_width - P::pad_x < P::width ? P::strip_width - P::pad_x : P::width;

template <typename P, int kPixels, typename T>
TMBENCH_INLINE void pad_pixels(T* to) {
  if constexpr (kPixels > 0) {
    constexpr int kPixelBytes = P::channels * sizeof(T);
    fill_run<kPixels * kPixelBytes, alignment_of(kPixelBytes), P::vectors, P::padding>(to);
  }
}

// Widens each byte to a lane of kCopies bytes, and copies it to all of them by a multiplication.
template <int kCopies, int kCount>
TMBENCH_INLINE void repeat_bytes(const void* source, void* destination) {
  const auto* from = static_cast<const uint8_t*>(source);
  auto* to = static_cast<typename Unit<kCopies, 1>::Type*>(destination);
  each_block<16 / kCopies, kCount>(
      [&](auto block) TMBENCH_LAMBDA { block.put(to, times(block.next(from), 0x01010101)); });
}

template <typename P, typename T>
TMBENCH_INLINE void fill_line(const T* image, int y, T* line) {
  constexpr int kPixels = kStripPixels<P>;
  constexpr int kPixelBytes = P::channels * sizeof(T);
  constexpr int kInputChannels = P::channels / P::multiplier;
  constexpr bool kRepeatsInVectors = P::multiplier == 2 || P::multiplier == 4;
  T* to = line + P::pad_x * P::channels;
  if (P::padded_y && (y < 0 || y >= P::height)) return pad_pixels<P, kPixels>(to);
  const T* from = image + y * P::width * kInputChannels;
  if constexpr (P::multiplier == 1) {
    copy_run<kPixels * kPixelBytes, alignment_of(kPixelBytes), P::vectors>(from, to);
  } else if constexpr (P::vectors && sizeof(T) == 1 && kRepeatsInVectors) {
    repeat_bytes<P::multiplier, kPixels * kInputChannels>(from, to);
  } else {
    for (int i = 0; i < kPixels * kInputChannels; ++i) {
      const T value = from[i];
      for (int copy = 0; copy < P::multiplier; ++copy) *to++ = value;
    }
  }
}

template <typename P>
TMBENCH_KERNEL void depthwise(const typename P::Input* input, const typename P::Weight* weights,
                              const typename P::Sum* bias, const int32_t* scales,
                              typename P::Input* strip, typename P::Output* output) {
  using Input = typename P::Input;
  constexpr int kInputLine = P::width * P::channels / P::multiplier;
  constexpr int kLine = P::strip_width * P::channels;
  if constexpr (P::strip_width > 0) {
    constexpr int kFilled = kStripPixels<P> > 0 ? P::pad_x + kStripPixels<P> : P::strip_width;
    constexpr int kBefore = P::pad_x < kFilled ? P::pad_x : kFilled;
    TMBENCH_UNROLL_BY(1)
    for (int tap = 0; tap < P::taps_y; ++tap) {
      pad_pixels<P, kBefore>(strip + tap * kLine);
      pad_pixels<P, P::strip_width - kFilled>(strip + tap * kLine + kFilled * P::channels);
    }
  }
  for (int batch = 0; batch < P::batches; ++batch, input += P::height * kInputLine) {
    [[maybe_unused]] Lines<Input> lines;
    if constexpr (P::ring) lines = {{strip, strip + kLine, strip + 2 * kLine}};
    TMBENCH_UNROLL_BY(1)
    for (int y = 0; y < P::output_height; ++y, output += P::output_width * P::output_channels) {
      const int top = y * P::stride_y - P::pad_y;
      if constexpr (P::ring) {
        TMBENCH_UNROLL_BY(1)
        for (int tap = y > 0 ? 3 - P::stride_y : 0; tap < 3; ++tap) {
          lines = {{lines.of_tap[1], lines.of_tap[2], lines.of_tap[0]}};
          fill_line<P>(input, top + tap, const_cast<Input*>(lines.of_tap[2]));
        }
        DepthwiseLine<P>::run(lines, weights, bias, scales, output);
      } else if constexpr (P::strip_width > 0) {
        TMBENCH_UNROLL_BY(1)
        for (int tap = 0; tap < P::taps_y; ++tap) {
          fill_line<P>(input, top + tap * P::dilation_y, strip + tap * kLine);
        }
        DepthwiseLine<P>::run(strip, weights, bias, scales, output);
      } else {
        DepthwiseLine<P>::run(input + top * kInputLine, weights, bias, scales, output);
      }
    }
  }
}

}  // namespace tmbench
