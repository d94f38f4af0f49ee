// UNIDIRECTIONAL_SEQUENCE_LSTM. Gates are in the model's order: input, forget, cell, output.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "gate_curves.h"
#include "loops.h"
#include "product.h"
#include "sigmoid.h"

namespace tmbench {

template <typename V>
TMBENCH_INLINE V narrowed(V x) {
  if constexpr (sizeof(V) == 4) {
    return clamp<INT16_MIN, INT16_MAX>(x);
  } else {
    return smaller(larger(x, like(x, INT16_MIN)), like(x, INT16_MAX));
  }
}

// Advances a block of float units by one step. gate(n) returns the sum of gate n's two parts.
// Dividing is slow, so the five curves share two divisions.
template <typename P, typename Gate, typename V>
TMBENCH_INLINE V next_hidden(const Gate& gate, V& cell) {
  const Fraction<V> added = logistic_fraction(gate(0)) * tanh_fraction(gate(2));
  const Fraction<V> kept = logistic_fraction(gate(1));
  cell = (kept.numerator * cell * added.denominator + added.numerator * kept.denominator) *
         one_over(kept.denominator * added.denominator);
  if (P::clips) cell = bounded(cell, -P::clip, P::clip);
  return (tanh_fraction(cell) * logistic_fraction(gate(3))).value();
}

// Does the same in fixed point. Gates have 12 fractional bits, so multiplying one by 3 gives the
// steps of 1/12288 that sigmoid.h takes.
template <typename P, typename Gate, typename V>
TMBENCH_INLINE V next_hidden(const Gate& gate, V& cell, const uint16_t* table) {
  constexpr int32_t kProduct = 1 << 30;
  const auto steps = [&](int which) TMBENCH_LAMBDA { return times(narrowed(gate(which)), 3); };
  // Neither the logistic function nor the cell exceeds 2^15, so the kept part fits 16 bits again.
  const V kept = shifted_half_away<14>(plus(logistic_q15(steps(1), table) * cell, 1) >> 1);
  const V added = logistic_q15(steps(0), table) * tanh_q15(steps(2), table);
  cell = kept + narrowed(rescale_within<P::added_shift, kProduct>(added, P::added_multiplier));
  cell =
      P::clips ? smaller(larger(cell, like(cell, -P::clip)), like(cell, P::clip)) : narrowed(cell);
  V value = plus(times(cell, P::cell_multiplier), (1 << P::cell_shift) >> 1) >> P::cell_shift;
  value = tanh_q15(value, table) * logistic_q15(steps(3), table);
  value = rescale_within<P::hidden_shift, kProduct>(value, P::hidden_multiplier);
  return saturated<P::low, P::high>(plus(value, P::hidden_zero));
}

// Runs one step for each row from `start` to `end`. `sums` holds what the rows' inputs add to the
// gates. After P::chunk rows, it has room for what the hidden state adds. P::FromHidden has the
// parameters of that product, whose weights are one matrix, or one for each gate.
template <typename P, typename T, typename Cell, typename... Matrix>
TMBENCH_KERNEL void lstm(int32_t start, int32_t end, Cell* sums, T* hidden, Cell* cell, T* output,
                         const uint16_t* table, const typename P::FromHidden::Sum* bias,
                         const int32_t* scales, const Matrix*... matrices) {
  using Q = typename P::FromHidden;
  const typename Q::Weight* const weights[] = {matrices...};
  Cell* const hidden_sums = sums + P::chunk * 4 * P::units;
  output += start * P::units;
  for (int32_t row = start; row < end; ++row, sums += 4 * P::units) {
    const int32_t first = (P::time_major ? row % P::batches : row / P::steps) * P::units;
    TMBENCH_UNROLL_BY(1)
    for (int part = 0; part < static_cast<int>(sizeof...(Matrix)); ++part) {
      multiply_row<Q>(hidden + first, weights[part], bias + (Q::has_bias ? part * Q::channels : 0),
                      scales + part * Q::group_scales, hidden_sums + part * Q::channels);
    }
    const Cell* cell_at = cell + first;
    int32_t unit = 0;
    Cell* next_cell = cell + first;
    T* next = hidden + first;
    each_block<kLanesFor<P::lanes, T>, P::units>([&](auto block) TMBENCH_LAMBDA {
      const auto gate = [&](int which) TMBENCH_LAMBDA {
        const Cell *a = sums + which * P::units + unit, *b = hidden_sums + which * P::units + unit;
        return block.next(a) + block.next(b);
      };
      auto state = block.next(cell_at);
      decltype(state) value;
      if constexpr (sizeof(Cell) == 4) {
        value = next_hidden<P>(gate, state);
      } else {
        value = next_hidden<P>(gate, state, table);
      }
      block.put(next_cell, state);
      block.put(next, value);
      block.put(output, value);
      unit += kLanesFor<P::lanes, T>;
    });
  }
}

}  // namespace tmbench
