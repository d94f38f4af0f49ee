// Quick and exact ways to turn a 32-bit sum into an int8 output, for cores without SIMD.
//
// Without a 64-bit product, the output is estimated from one 32-bit product with 23 bits of
// fraction. The multiplier loses its low bits, so the estimate is too small by at most the sum
// itself. Where that could change the output, about once in a hundred, to_output() decides.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "runs.h"
#include "sums.h"

namespace tmbench {

// Hides where a pointer came from. The compiler then neither works it out again for each use, nor
// counts the turns of its loop so as to unroll them.
template <typename T>
TMBENCH_INLINE void hide(T*& pointer) {
  asm("" : "+r"(pointer));
}

template <typename P>
constexpr bool kEstimates = !kLongMultiply && P::shifts_right && sizeof(typename P::Output) == 1;

template <typename P>
TMBENCH_KERNEL int32_t exact_output(int32_t sum, const int32_t* scale) {
  return to_output<P>(sum, scale);
}

// Makes the outputs of one channel.
template <typename P>
class ChannelOutputs {
  static constexpr bool kUnsigned = kLongMultiply && P::rectified && P::low == P::zero_point;

 public:
  explicit TMBENCH_INLINE ChannelOutputs(const int32_t* scale)
      : scale_(scale), multiplier_(scale[0]), shift_(scale[1]) {
    if constexpr (kEstimates<P>) {
      multiplier_ = settled(multiplier_ >> 8 >> shift_);
      // This is a half, plus what TFLM's first rounding adds, less 1 for the ties of negative sums.
      rounding_ = settled((1 << 22) + (((1 << 22) - 1) >> shift_));
      limit_ = settled(wrapping_shift_left(510, shift_));
    } else if constexpr (kUnsigned) {
      multiplier_ = settled(wrapping_shift_left(multiplier_, 1));
    }
  }

  TMBENCH_INLINE typename P::Output operator()(int32_t sum) const {
    if constexpr (kEstimates<P> || kUnsigned) {
      return static_cast<typename P::Output>(settled(kUnsigned ? multiplied(sum) : estimated(sum)));
    } else {
      const int32_t scale[] = {multiplier_, shift_};
      return to_output<P>(sum, scale);
    }
  }

  TMBENCH_INLINE void write(int32_t sum, typename P::Output* to) const { *to = (*this)(sum); }

  template <int kCount, int kAlignment>
  static TMBENCH_INLINE void clear(typename P::Output*) {}

  TMBENCH_INLINE void write_cleared(int32_t sum, typename P::Output* to) const { write(sum, to); }

 private:
  // Without this, the compiler repeats the channel's set-up and the narrowing in every branch.
  static TMBENCH_INLINE int32_t settled(int32_t value) {
    settle(value);
    return value;
  }

  // Both factors are positive, so they can be doubled, and the product's high word is enough.
  TMBENCH_INLINE int32_t multiplied(int32_t sum) const {
    if (sum <= 0) return P::low;
    const uint64_t product =
        uint64_t{2 * static_cast<uint32_t>(sum)} * static_cast<uint32_t>(multiplier_);
    const uint32_t halves = (static_cast<uint32_t>(product >> 32) + 1) >> shift_;
    if (halves > 2 * (P::high - P::low)) return P::high;
    return (static_cast<int32_t>(halves) + 2 * P::zero_point + 1) >> 1;
  }

  TMBENCH_INLINE int32_t estimated(int32_t sum) const {
    if (P::rectified && sum < 0) return P::low;
    const bool negative = !P::rectified && sum < 0;
    const uint32_t size = negative ? 0 - static_cast<uint32_t>(sum) : static_cast<uint32_t>(sum);
    const uint32_t least =
        size * static_cast<uint32_t>(multiplier_) + static_cast<uint32_t>(rounding_);
    if (size >= static_cast<uint32_t>(limit_) || (least + size) >> 23 != least >> 23) {
      return exact_output<P>(sum, scale_);
    }
    const auto steps = static_cast<int32_t>(least >> 23);
    return clamp<P::low, P::high>((negative ? -steps : steps) + P::zero_point);
  }

  const int32_t* scale_;
  int32_t multiplier_, shift_, rounding_ = 0, limit_ = 0;
};

// Makes the same outputs from two 32-bit products. As its sum grows, an output stays at kLow, rises
// along a ramp, and then stays at kHigh. tmbench has fitted the ramp's constants to TFLM's results,
// and has changed the bias so that each sum is a distance from the foot of the ramp.
template <int kLow, int kHigh, int kBits>
class RampOutputs {
 public:
  explicit TMBENCH_INLINE RampOutputs(const int32_t* ramp)
      : whole_(static_cast<uint32_t>(ramp[0])),
        fraction_(static_cast<uint32_t>(ramp[1])),
        start_(static_cast<uint32_t>(ramp[2])),
        end_(ramp[3]) {}

  TMBENCH_INLINE void write(int32_t distance, int8_t* to) const {
    *to = kLow;
    write_cleared(distance, to);
  }

  // About half of the outputs are the lowest. It is quickest to write that everywhere first, a word
  // at a time, and then only the others.
  template <int kCount, int kAlignment>
  static TMBENCH_INLINE void clear(int8_t* to) {
    fill_run<kCount, kAlignment, false, kLow>(to);
  }

  TMBENCH_INLINE void write_cleared(int32_t distance, int8_t* to) const {
#ifdef TMBENCH_WORST_CASE  // this build only times the slowest case: every sum is on its ramp
    distance = 0;
    settle(distance);
#endif
    if (__builtin_expect(distance >= 0, 1)) {
      const auto d = static_cast<uint32_t>(distance);
      int32_t value = kHigh;
      if (__builtin_expect(distance < end_, 1)) {
        value = static_cast<int32_t>((d * whole_ + (d * fraction_ >> kBits) + start_) >> 24);
      }
      *to = static_cast<int8_t>(value);
    }
  }

 private:
  uint32_t whole_, fraction_, start_;
  int32_t end_;
};

// Picks the one of these two classes that the layer's table was made for.
template <typename P, bool kRamps = (P::ramp_bits > 0)>
struct OutputsFor {
  using Type = ChannelOutputs<P>;
};

template <typename P>
struct OutputsFor<P, true> {
  using Type = RampOutputs<P::low, P::high, P::ramp_bits>;
};

template <typename P>
using ScalarOutputs = typename OutputsFor<P>::Type;

// Prepares kChannels outputs of each of kPixels pixels, kStep apart, for write_cleared().
template <typename Outputs, int kPixels, int kChannels, int kStep, typename Output>
TMBENCH_INLINE void clear_pixels(Output* output) {
  constexpr int kTogether = kChannels == kStep ? kPixels : 1;
  TMBENCH_UNROLL_BY(1)
  for (int pixel = 0; pixel < kPixels; pixel += kTogether) {
    Outputs::template clear<kTogether * kChannels, alignment_of(kChannels | kStep)>(output +
                                                                                    pixel * kStep);
  }
}

}  // namespace tmbench
