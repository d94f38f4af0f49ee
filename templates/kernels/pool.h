// Pooling over windows of an image. Padding is not counted as part of a window.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "combine.h"

namespace tmbench {

struct MaxPool : Picking<true> {
  explicit MaxPool(int32_t) {}
};

struct AveragePool : Summing {
  TMBENCH_INLINE explicit AveragePool(int32_t taps) : count(taps) {}

  // Halves are rounded away from zero. If P::reciprocal is set, multiplying by a reciprocal of that
  // many bits gives exactly the quotient.
  template <typename P, typename V>
  TMBENCH_INLINE V finish(V sum) const {
    if constexpr (kIsFloat<decltype(P::low)>) {
      return times(sum, 1 / as_float(count));
    } else {
      V size = plus(magnitude(sum), count / 2);
      if constexpr (P::reciprocal == 23) {
        size = times(size, ((1 << 23) + count - 1) / count) >> 23;
      } else if constexpr (P::reciprocal == 31 && sizeof(V) > 4) {
        size = upper_product(size + size, INT32_MAX / static_cast<uint32_t>(count) + 1);
      } else {
        size /= count;
      }
      return if_negative(sum, -size, size);
    }
  }

  int32_t count;
};

struct L2Pool {
  explicit L2Pool(int32_t taps) : count(taps) {}

  template <typename P>
  static TMBENCH_INLINE float combine(float sum, float value) {
    return sum + value * value;
  }

  template <typename P>
  TMBENCH_INLINE float finish(float sum) const {
    return __builtin_sqrtf(sum / as_float(count));
  }

  int32_t count;
};

template <typename Function>
struct Pool {
  struct Extent {
    int32_t first, count;
  };

  template <typename P>
  static TMBENCH_INLINE Extent inside(int32_t start, int32_t window, int32_t length) {
    if (!P::clipped) return {start, window};
    const int32_t first = larger<int32_t>(start, 0);
    return {first, smaller(start + window, length) - first};
  }

  // kUnrolled is the number of taps if they are written out, or 0 to loop over them.
  template <typename P, int kUnrolled, typename T>
  static TMBENCH_INLINE void pixel(const T* corner, int32_t lines, int32_t taps, T*& output) {
    const Function function(lines * taps);
    each_group<P, Function, T>([&](auto channels, int32_t first) TMBENCH_LAMBDA {
      const auto line_at = [&](int32_t line) TMBENCH_LAMBDA {
        return corner + first + line * P::x_length * P::channels;
      };
      if constexpr (kUnrolled > 0) {
        TMBENCH_UNROLL
        for (int32_t i = 0; i < kUnrolled; ++i) {
          channels.take(line_at(i / P::x_window) + i % P::x_window * P::channels);
        }
      } else {
        TMBENCH_UNROLL_BY(1)
        for (int32_t line = 0; line < lines; ++line) {
          const T* values = line_at(line);
          int32_t left = taps;
          if constexpr (!P::clipped) {
            for (; left >= 2; left -= 2, values += 2 * P::channels) {
              channels.take(values);
              channels.take(values + P::channels);
            }
          }
          TMBENCH_UNROLL_BY(1)
          for (; left > 0; --left, values += P::channels) channels.take(values);
        }
      }
      channels.put(output, [&](auto all) TMBENCH_LAMBDA {
        return limit<P>(function.template finish<P>(all));
      });
    });
  }

  template <typename P, typename T>
  static TMBENCH_KERNEL void run(const T* input, T* output) {
    constexpr int32_t kLine = P::x_length * P::channels, kTaps = P::y_window * P::x_window;
    for (int32_t batch = 0; batch < P::batches; ++batch, input += P::y_length * kLine) {
      for (int32_t y = 0; y < P::y_outputs; ++y) {
        const Extent lines = inside<P>(y * P::y_stride - P::y_padding, P::y_window, P::y_length);
        TMBENCH_UNROLL_BY(1)
        for (int32_t x = 0; x < P::x_outputs; ++x) {
          const Extent taps = inside<P>(x * P::x_stride - P::x_padding, P::x_window, P::x_length);
          const T* corner = input + lines.first * kLine + taps.first * P::channels;
          if (P::unrolled && lines.count * taps.count == kTaps) {
            pixel<P, P::unrolled ? kTaps : 0>(corner, P::y_window, P::x_window, output);
          } else {
            pixel<P, 0>(corner, lines.count, taps.count, output);
          }
        }
      }
    }
  }
};

}  // namespace tmbench
