// int8 SOFTMAX of large tensors, for which a longer table and longer code pay.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "normalize.h"
#include "runs.h"

namespace tmbench {

template <typename P>
TMBENCH_KERNEL void copy_table(const int32_t* table, int32_t* copy) {
  copy_run<P::bytes, 4, false>(table, copy);
}

// The outputs of two classes depend only on the distance between their inputs. For each distance,
// the table has the output of the larger input, and then that of the smaller.
template <typename P>
TMBENCH_KERNEL void softmax_of_two(const int8_t* input, int8_t* output, int32_t rows,
                                   const int8_t* table) {
  for (; rows > 0; --rows, input += 2, output += 2) {
    const int32_t difference = input[0] - input[1];
    const int32_t place = 2 * magnitude(difference) + (difference < 0);
    const int8_t first = table[place], second = table[place ^ 1];
    output[0] = first;
    output[1] = second;
  }
}

// Calls body(block, exponentials) for each block of a row. A few are looked up together, because
// loads are quickest one after another, and a gather waits long for its indices.
template <typename P, typename Body>
TMBENCH_INLINE void each_exponential(const int8_t* row, const int32_t* table, int32_t largest,
                                     const Body& body) {
  using Block = Lanes<P::lanes>;
  constexpr int kBatch = kFewRegisters ? 1 : P::lanes > 1 ? 3 : 4;
  TMBENCH_UNROLL_BY(1)
  for (int32_t left = P::depth / (kBatch * P::lanes); left > 0; --left) {
    decltype(Block::next(row)) values[kBatch];
    TMBENCH_UNROLL
    for (auto& value : values) value = Block::next(row);
    asm volatile("" : : : "memory");
    TMBENCH_UNROLL
    for (auto& value : values) value = entry_at(table, value);
    asm volatile("" : : : "memory");
    TMBENCH_UNROLL
    for (const auto value : values) body(Block{}, value);
  }
  each_block<P::lanes, P::depth % (kBatch * P::lanes)>([&](auto block) TMBENCH_LAMBDA {
    const auto x = block.next(row);  // lanes that are not used hold 0, which may be off the table
    body(block, entry_at(table, P::lanes > 1 ? smaller(x, like(x, largest)) : x));
  });
}

// Gives the same as multiply_q31. Doubling one factor leaves the result in the high word.
TMBENCH_INLINE int32_t product_of_positives(int32_t a, int32_t b) {
  if (!kLongMultiply) return multiply_q31(a, b);
  const uint64_t product = uint64_t{static_cast<uint32_t>(a)} * (2 * static_cast<uint32_t>(b));
  return static_cast<int32_t>((product >> 32) + (static_cast<uint32_t>(product) >> 31));
}

template <typename V>
TMBENCH_INLINE V product_of_positives(V a, int32_t b) {
  return multiply_q31(a, b);
}

// The table holds exp(-distance) in Q0 for each distance from 255 down to 0.
template <typename P>
TMBENCH_KERNEL void large_softmax_int8(const int8_t* input, int8_t* output, int32_t rows,
                                       const int32_t* table) {
  for (; rows > 0; --rows, input += P::depth) {
    int32_t largest = largest_of<P>(input);
    // The address is computed as a number, because it may lie past the table's end.
    uintptr_t address =
        reinterpret_cast<uintptr_t>(table) + 4 * static_cast<uintptr_t>(255 - largest);
    const auto* by_input = reinterpret_cast<const int32_t*>(address);
    asm("" : "+r"(by_input));  // or the compiler would subtract from each input
    int32_t sum = 0;
    each_exponential<P>(input, by_input, largest, [&](auto block, auto value) TMBENCH_LAMBDA {
      sum = total_with(sum, block.only(shifted_half_up(value, 12)));
    });
    Factor inverse = reciprocal(static_cast<uint32_t>(sum));
    int shift = 3 - inverse.shift;  // it leaves one bit to round with
    if (shift > 30) inverse.multiplier = shift = 0;
    each_exponential<P>(input, by_input, largest, [&](auto block, auto value) TMBENCH_LAMBDA {
      value = product_of_positives(value, inverse.multiplier);
      if constexpr (P::lanes > 1) {
        block.put(output, plus(capped(shifted_half_up(value, shift + 1), 255), -128));
      } else {
        block.put(output, shifted_and_saturated<INT8_MIN, INT8_MAX, 1>((value >> shift) - 255));
      }
    });
  }
}

}  // namespace tmbench
