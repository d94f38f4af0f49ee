// Operators that scale each row by a sum over it. Each may work in place.
//
// A row has P::depth elements. Arithmetic uses P::lanes lanes, and the search for a row's largest
// element uses P::compared lanes.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "combine.h"
#include "exponential.h"
#include "logarithm.h"

namespace tmbench {

template <typename P, typename T>
TMBENCH_INLINE auto largest_of(const T* row) {
  return combine_row<P, Picking<true>, P::compared, P::depth>(Lanes<1>::all(*row), row);
}

// Returns the sum of term(x) over a row. If an output is given, the terms are written there too.
template <typename P, typename Sum, typename T, typename Term, typename... Output>
TMBENCH_INLINE Sum sum_over(const T* row, const Term& term, Output*... output) {
  constexpr int kLanes = kLanesFor<P::lanes, T>;
  decltype(term(Lanes<kLanes>::next(row))) sums = {};
  each_block<kLanes, P::depth>([&](auto block) TMBENCH_LAMBDA {
    const auto terms = term(block.next(row));
    (block.put(output, terms), ...);
    sums = wrapping_add(sums, block.only(terms));
  });
  return total_with(Sum{}, sums);
}

template <typename P, typename T, typename Output, typename Function>
TMBENCH_INLINE void map_row(const T* row, Output* output, const Function& function) {
  each_block<kLanesFor<P::lanes, T>, P::depth>(
      [&](auto block) TMBENCH_LAMBDA { block.put(output, function(block.next(row))); });
}

// Looks up exp(x - largest) in Q0, for the elements of an int8 row.
struct Exponentials {
  int32_t largest;
  const int32_t* table;
  int32_t last;

  template <typename V>
  TMBENCH_INLINE V operator()(V x) const {
    return entry_at(table, capped(like(x, largest) - x, last));
  }

  // Returns the row's sum in Q12, halved `halvings` times so that it fits. TFLM's own sum overflows
  // at 4,096.
  template <typename P>
  TMBENCH_INLINE int32_t sum(const int8_t* row, int& halvings) const {
    const auto term = [this](auto x) TMBENCH_LAMBDA { return shifted_half_up((*this)(x), 12); };
    halvings = 0;
    if constexpr (P::depth < 4096) {
      return sum_over<P, int32_t>(row, term);
    } else {
      int64_t wide = 0;
      for (int32_t i = 0; i < P::depth; ++i) wide += term(int32_t{row[i]});
      for (; wide > INT32_MAX; wide >>= 1) ++halvings;
      return static_cast<int32_t>(wide);
    }
  }
};

template <typename P, typename Output>
TMBENCH_KERNEL void softmax_int8(const int8_t* input, Output* output, int32_t rows,
                                 const int32_t* table, int32_t last) {
  constexpr int kBits = 8 * sizeof(Output);
  for (; rows > 0; --rows, input += P::depth, output += P::depth) {
    const Exponentials exps = {largest_of<P>(input), table, last};
    int halvings;
    const Factor inverse = reciprocal(static_cast<uint32_t>(exps.sum<P>(input, halvings)));
    const int shift = 12 - inverse.shift - kBits + halvings;
    const int32_t multiplier = shift > 31 ? 0 : inverse.multiplier;
    map_row<P>(input, output, [&](auto x) TMBENCH_LAMBDA {
      const auto steps = shifted_half_up(multiply_q31(exps(x), multiplier), smaller(shift, 31));
      return plus(capped(steps, (1 << kBits) - 1), -(1 << (kBits - 1)));
    });
  }
}

// Clamps to the range of uint16.
template <typename V>
TMBENCH_INLINE V unsigned_half(V x) {
#ifdef __ARM_FEATURE_SAT
  if constexpr (sizeof(V) == 4) {
    asm("usat %0, #16, %1" : "=r"(x) : "r"(x) : "cc");
    return x;
  }
#endif
  return capped(larger(x, like(x, 0)), 65535);
}

// Interpolates in a table of 513 points that covers 65,536 places. A place outside those counts as
// the nearest end.
template <typename V>
TMBENCH_INLINE V along_table(const int16_t* table, V place) {
  place = unsigned_half(place);
  const V index = place >> 7, left = entry_at(table, index), right = entry_at(table + 1, index);
  return left + (times_plus(right - left, place & 127, 64) >> 7);
}

// Returns the inverse of a row's sum of exponentials, as multiplier / 2^shift.
TMBENCH_INLINE Factor inverse_of_sum(int32_t sum, const int16_t* one_over_one_plus) {
  const auto bits = static_cast<uint32_t>(sum);
  const int zeros = __builtin_clz(bits | 2);
  const auto mantissa = static_cast<int32_t>((((bits << zeros) >> 14) + 1) >> 1);  // from 1 to 2
  return {along_table(one_over_one_plus, mantissa - 65536), 31 - zeros};
}

template <typename P>
TMBENCH_KERNEL void softmax_int16(const int16_t* input, int16_t* output, int32_t rows,
                                  int32_t multiplier, const int16_t* exp,
                                  const int16_t* one_over_one_plus) {
  for (; rows > 0; --rows, input += P::depth, output += P::depth) {
    // Some variables here are not const, because GCC 7 would crash on the lambdas that use them.
    int32_t largest = largest_of<P>(input);
    const auto term = [&](auto x) TMBENCH_LAMBDA {
      const auto scaled = rescale_within<P::shift, 65536>(plus(x, -largest), multiplier);
      return along_table(exp, plus(scaled, 65535));
    };
    Factor inverse = inverse_of_sum(sum_over<P, int32_t>(input, term, output), one_over_one_plus);
    map_row<P>(output, output, [&](auto x) TMBENCH_LAMBDA {
      return capped(shifted_half_up(times(x, inverse.multiplier), inverse.shift), INT16_MAX);
    });
  }
}

template <typename P>
TMBENCH_KERNEL void softmax_float(const float* input, float* output, int32_t rows, float beta) {
  for (; rows > 0; --rows, input += P::depth, output += P::depth) {
    const float largest = largest_of<P>(input);
    const auto term = [&](auto x) TMBENCH_LAMBDA {
      x = times(plus(x, -largest), beta);
      return P::falls ? falling(x).whole() : exponential(x);
    };
    const float inverse = 1 / sum_over<P, float>(input, term, output);
    map_row<P>(output, output, [&](auto x) TMBENCH_LAMBDA { return times(x, inverse); });
  }
}

// `multiplier` turns a distance from the row's largest into Q5, and `back` does the reverse.
template <typename P>
TMBENCH_KERNEL void log_softmax_int8(const int8_t* input, int8_t* output, int32_t rows,
                                     const int32_t* table, int32_t last, int32_t multiplier,
                                     int32_t back, int back_shift, int32_t radius) {
  for (; rows > 0; --rows, input += P::depth, output += P::depth) {
    const Exponentials exps = {largest_of<P>(input), table, last};
    int halvings;
    int32_t log_sum = logarithm(exps.sum<P>(input, halvings));
    log_sum += halvings * q31(0.69314718055994531 / 32);
    // From this distance on, the difference below would not fit into Q5.
    const int32_t too_far = -rescale(wrapping_add(log_sum, INT32_MIN), back, back_shift);
    const int32_t lowest = exps.largest - smaller(radius, too_far - 1);
    map_row<P>(input, output, [&](auto x) TMBENCH_LAMBDA {
      const auto loss =
          plus(times(rescale<P::shift>(plus(x, -exps.largest), multiplier), -1), log_sum);
      const auto steps = like(x, INT8_MAX) - shifted_half_up(loss, 22);
      return saturated<INT8_MIN, INT8_MAX>(if_negative(plus(x, -lowest), like(x, INT8_MIN), steps));
    });
  }
}

template <typename P>
TMBENCH_KERNEL void log_softmax_float(const float* input, float* output, int32_t rows) {
  for (; rows > 0; --rows, input += P::depth, output += P::depth) {
    const float largest = largest_of<P>(input);
    const auto term = [&](auto x) TMBENCH_LAMBDA { return falling(plus(x, -largest)).whole(); };
    const float log_sum = __builtin_logf(sum_over<P, float>(input, term));
    map_row<P>(input, output,
               [&](auto x) TMBENCH_LAMBDA { return plus(plus(x, -largest), -log_sum); });
  }
}

// The output has a scale of 1/128.
template <typename P>
TMBENCH_KERNEL void l2_normalize_int8(const int8_t* input, int8_t* output, int32_t rows,
                                      int32_t zero) {
  const auto square = [=](auto x) TMBENCH_LAMBDA { return plus(x, -zero) * plus(x, -zero); };
  for (; rows > 0; --rows, input += P::depth, output += P::depth) {
    const Factor root = inverse_root(sum_over<P, int32_t>(input, square));
    const int up = larger(root.shift + 7, 0), down = up - (root.shift + 7);
    map_row<P>(input, output, [&](auto x) TMBENCH_LAMBDA {
      x = multiply_q31(times(plus(x, -zero), 1 << up), root.multiplier);
      const auto size = down > 0 ? shifted_half_up(magnitude(x), down) : magnitude(x);
      return saturated<INT8_MIN, INT8_MAX>(if_negative(x, -size, size));
    });
  }
}

template <typename P>
TMBENCH_KERNEL void l2_normalize_float(const float* input, float* output, int32_t rows) {
  constexpr float kShortest = 1e-6f;
  for (; rows > 0; --rows, input += P::depth, output += P::depth) {
    const float sum = sum_over<P, float>(input, [](auto x) TMBENCH_LAMBDA { return x * x; });
    const float length = __builtin_sqrtf(sum),
                inverse = 1 / (length < kShortest ? kShortest : length);
    map_row<P>(input, output, [&](auto x) TMBENCH_LAMBDA { return times(x, inverse); });
  }
}

}  // namespace tmbench
