// Computes input * weight + bias for an int8 tensor, with a weight and a bias for each channel. For
// every P::lanes channels, the table has their weights and then their biases. tmbench has chosen
// those so that the results equal TFLM's.
#pragma once

#include "elementwise.h"

namespace tmbench {

template <typename P, typename V>
TMBENCH_INLINE auto line_output(V sum) {
  if constexpr (P::fine_bits == 0) {
    return shifted_and_saturated<P::low, P::high, P::shift>(sum);
  } else {
    constexpr int32_t kRounder = (2 * P::zero_point + 1) * (1 << (P::fine_bits - 1));
    const V fine = plus(sum >> 31, kRounder) + (sum >> (P::shift - P::fine_bits));
    return shifted_and_saturated<P::low, P::high, P::fine_bits>(fine);
  }
}

// Does one channel of all kRows rows before the next, so that its constants are loaded only once.
template <typename P, int kRows>
TMBENCH_KERNEL void lines_of_rows(const int8_t* input, int8_t* output, const int32_t* table) {
  constexpr int kBatch = kFewRegisters ? 1 : kRows < 4 ? kRows : 4;
  each_block<P::lanes, P::channels>([&](auto block) TMBENCH_LAMBDA {
    const auto weights = Lanes<P::lanes>::next(table), biases = Lanes<P::lanes>::next(table);
    TMBENCH_UNROLL
    for (int first = 0; first < kRows; first += kBatch) {
      decltype(block.next(input)) values[kBatch];
      TMBENCH_UNROLL
      for (int row = 0; row < kBatch; ++row) {
        const int8_t* from = input + (first + row) * P::channels;
        values[row] = block.next(from);
      }
      asm volatile("" : : : "memory");  // loads are quickest one after another
      TMBENCH_UNROLL
      for (auto& value : values) value = wrapping_add(value * weights, biases);
      TMBENCH_UNROLL
      for (int row = 0; row < kBatch; ++row) {
        int8_t* to = output + (first + row) * P::channels;
        block.put(to, line_output<P>(values[row]));
      }
    }
    input += P::lanes;
    output += P::lanes;
  });
}

template <typename P>
TMBENCH_KERNEL void lines_by_channel(const int8_t* input, int8_t* output, int32_t rows,
                                     const int32_t* table) {
  constexpr int kRows = 8, kBytes = kRows * P::channels;
  // If the output starts just before the input, doing several rows at once would overwrite channels
  // that have not been read yet.
  const uintptr_t lead = reinterpret_cast<uintptr_t>(input) - reinterpret_cast<uintptr_t>(output);
  if (lead == 0 || lead >= kBytes) {
    for (; rows >= kRows; rows -= kRows, input += kBytes, output += kBytes) {
      lines_of_rows<P, kRows>(input, output, table);
    }
  }
  for (; rows > 0; --rows, input += P::channels, output += P::channels) {
    lines_of_rows<P, 1>(input, output, table);
  }
}

}  // namespace tmbench
