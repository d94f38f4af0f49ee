// Loops that apply one function to every element.
//
// A function is a struct with apply<P>(). Its members are the numbers that differ from layer to
// layer; they come from a table, so that those layers can share their code.
//
// A row is `count` batches of P::batch elements, and P::rest more. With P::lanes above 1, a batch
// is one vector. A batch of scalars is read completely before any of it is written, so that its
// loads can overlap.
#pragma once

#include "loops.h"
#include "values.h"

#define TMBENCH_FUNCTION(Name, result)  \
  struct Name {                         \
    template <typename P, typename V>   \
    TMBENCH_INLINE V apply(V x) const { \
      return result;                    \
    }                                   \
  }

namespace tmbench {

template <typename Function>
TMBENCH_INLINE Function with_numbers(const int32_t* numbers) {
  if constexpr (sizeof(Function) >= 4) {
    return *static_cast<const Function*>(static_cast<const void*>(numbers));
  } else {
    return {};
  }
}

// Clamps a result to a fused activation, or to the output's type.
template <typename P, typename V>
TMBENCH_INLINE V limit(V value) {
  if constexpr (kIsFloat<decltype(P::low)>) {
    return bounded(value, P::low, P::high);
  } else {
    return saturated<P::low, P::high>(value);
  }
}

// Adds a zero point. P::centred says that all of the layer's zero points are 0.
template <typename P, typename V>
TMBENCH_INLINE V offset(V value, int32_t zero) {
  return P::centred ? value : plus(value, zero);
}

// Rescales a value that lies within P::most of 0, adds the output's zero point and clamps.
template <typename P, typename V>
TMBENCH_INLINE V requantized(V value, int32_t multiplier, int32_t zero) {
  constexpr int64_t kMost = int64_t{P::most} + 1;
#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
  // The zero point lies between the bounds. Shifted left, it must leave room for the product.
  constexpr int64_t kFarthest = P::centred                   ? 0
                                : -int64_t{P::low} > P::high ? -int64_t{P::low}
                                                             : P::high;
  constexpr int kDown = (P::shift < 0) && (P::shift > -31) ? -P::shift : 0;
  if constexpr (sizeof(V) == 4 && kDown > 0 && kMost <= 1 << 30 && kFarthest < (1 << 29) >> kDown) {
    // The product's addend holds the zero point and a half, less 1 where halves must round down.
    const int32_t addend =
        offset<P>(int32_t{0}, zero * (1 << kDown)) + (1 << kDown) / 2 + (value >> 31);
    asm("smmlar %0, %1, %2, %3" : "=r"(value) : "r"(2 * value), "r"(multiplier), "r"(addend));
    return shifted_and_clamped<P::low, P::high, kDown>(value);
  }
#endif
  return limit<P>(offset<P>(rescale_within<P::shift, kMost>(value, multiplier), zero));
}

#if defined(__thumb__) && !defined(__thumb2__)
constexpr bool kFewRegisters = true;
#else
constexpr bool kFewRegisters = false;
#endif

// An input that either moves along a row, or stays on one element.
template <int kLanes, bool kMoves, typename T>
struct Operand {
  TMBENCH_INLINE explicit Operand(const T* first)
      : at(first), still(Lanes<kLanes>::all(kMoves ? T{} : *first)) {}

  template <int kCount>
  TMBENCH_INLINE auto next() {
    if constexpr (kMoves) {
      return Lanes<kLanes, kCount>::next(at);
    } else {
      return still;
    }
  }

  const T* at;
  decltype(Lanes<kLanes>::all(T{})) still;
};

template <int kLanes, int kCount, typename Apply, typename Output, typename... Operands>
TMBENCH_INLINE void apply_to_batch(const Apply& apply, Output*& output, Operands&... operands) {
  if constexpr (kCount > 0 && kLanes > 1) {
    Lanes<kLanes, kCount>::put(output, apply(operands.template next<kCount>()...));
  } else if constexpr (kCount == 1 || (kCount > 0 && kFewRegisters)) {
    TMBENCH_UNROLL
    for (int i = 0; i < kCount; ++i) Lanes<1>::put(output, apply(operands.template next<1>()...));
  } else if constexpr (kCount > 0) {
    decltype(apply(operands.template next<1>()...)) results[static_cast<size_t>(kCount)];
    TMBENCH_UNROLL
    for (auto& result : results) result = apply(operands.template next<1>()...);
    // The output may overlap an input of another type, which the compiler assumes cannot happen.
    asm volatile("" : : : "memory");
    TMBENCH_UNROLL
    for (const auto result : results) {
      *output++ = static_cast<Output>(result);
      asm volatile("" : : : "memory");  // merging the stores is slower
    }
  }
}

template <typename P, int kLanes, typename Apply, typename Output, typename... Operands>
TMBENCH_INLINE void apply_to_row(int32_t count, const Apply& apply, Output*& output,
                                 Operands... operands) {
  if constexpr (P::count > 0 && P::count <= 2 && kLanes > 1) {
    TMBENCH_UNROLL
    for (int i = 0; i < P::count; ++i) apply_to_batch<kLanes, P::batch>(apply, output, operands...);
  } else if constexpr (P::count != 0) {
    if (P::count > 0) count = P::count;
    if (count <= 0) __builtin_unreachable();
    TMBENCH_UNROLL_BY(1)
    for (; count > 0; --count) apply_to_batch<kLanes, P::batch>(apply, output, operands...);
  }
  apply_to_batch<kLanes, P::rest>(apply, output, operands...);
}

// P::count is the number of batches. It is -1 if the argument `count` gives that, so that layers of
// different lengths can share the code.
template <typename Function>
struct Unary {
  template <typename P, typename T, typename Output, typename... Entry>
  static TMBENCH_KERNEL void run(const T* input, Output* output, int32_t count,
                                 const int32_t* numbers, const Entry*... tables) {
    constexpr int kLanes = kLanesFor<P::lanes, T, Output>;
    const auto function = with_numbers<Function>(numbers);
    const auto apply = [=](auto x)
                           TMBENCH_LAMBDA { return function.template apply<P>(x, tables...); };
    apply_to_row<P, kLanes>(count, apply, output, Operand<kLanes, true, T>(input));
  }
};

template <typename Function>
struct Binary {
  template <typename P, typename A, typename B, typename Output>
  static TMBENCH_KERNEL void run(const A* a, const B* b, Output* output, int32_t count,
                                 const int32_t* numbers) {
    constexpr int kLanes = kLanesFor<P::lanes, A>;
    const auto function = with_numbers<Function>(numbers);
    const auto apply = [=](auto x, auto y)
                           TMBENCH_LAMBDA { return function.template apply<P>(x, y); };
    const auto row = [&](const A* a_row, const B* b_row) TMBENCH_LAMBDA {
      apply_to_row<P, kLanes>(count, apply, output, Operand<kLanes, P::a_moves, A>(a_row),
                              Operand<kLanes, P::b_moves, B>(b_row));
    };
    Nest<decltype(P::rows), P::rows, P::a_steps, P::b_steps>::run(row, a, b);
  }
};

// Applies any function of one byte, given as a table, to `count` groups of eight bytes.
template <typename P>
TMBENCH_KERNEL void look_up(const void* input, void* output, int32_t count, const void* table) {
  constexpr int kBatch = P::lanes > 1 ? P::lanes : 4;
  Operand<P::lanes, true, uint8_t> bytes(static_cast<const uint8_t*>(input));
  auto* to = static_cast<uint8_t*>(output);
  const auto entry = [=](auto x)
                         TMBENCH_LAMBDA { return entry_at(static_cast<const uint8_t*>(table), x); };
  for (; count > 0; --count) {
    TMBENCH_UNROLL
    for (int i = 0; i < 8; i += kBatch) apply_to_batch<P::lanes, kBatch>(entry, to, bytes);
  }
}

template <typename T>
TMBENCH_KERNEL bool none_between(const T* values, int32_t count, int32_t low, int32_t high) {
  const auto least = static_cast<T>(low), most = static_cast<T>(high);
  for (int32_t i = 0; i < count; ++i) {
    if (values[i] >= least && values[i] <= most) return false;
  }
  return true;
}

}  // namespace tmbench
