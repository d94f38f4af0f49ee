// float32 products with Helium: a vector of four channels' weights, times one input at a time.
#pragma once

#include "../product.h"
#include "../simd/helium_float_sums.h"

namespace tmbench {

struct HeliumFloat;

// A block holds each position's weights for all of its channels.
template <typename P>
struct Product<P, HeliumFloat> : Unstaged {
  template <int kRows, int kLanes, int kBlocks>
  static TMBENCH_KERNEL void run(const float* const* rows, const float* weights, const float* bias,
                                 const int32_t*, float* output) {
    using Channels = FloatChannels<kLanes>;
    TMBENCH_UNROLL_BY(1)
    for (int first = 0; first < kBlocks * kLanes; first += kLanes) {
      typename Channels::Vector sums[kRows][Channels::kVectors] = {};
      const float* at[kRows];
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) at[row] = rows[row];
      uint32_t values[kRows];
      TMBENCH_UNROLL
      for (int row = 0; row < kAhead<kRows>; ++row) values[row] = next_value(at[row]);
      TMBENCH_UNROLL_BY(8)
      for (int k = kAhead<kRows> > 0; k < P::depth; ++k) {
        add_position<Channels, true>(sums, values, at, weights);
      }
      if (kAhead<kRows> > 0) add_position<Channels, false>(sums, values, at, weights);
      Channels::template put<P>(sums, bias + (P::has_bias ? first : 0), output + first,
                                P::output_step);
    }
  }

  // A multiplication takes two cycles, and a load can start in the second. So this many rows load
  // their inputs between the multiplications of the position before.
  template <int kRows>
  static constexpr int kAhead = kRows > 1 ? 2 : 0;

  template <typename Channels, bool kMoreFollow, int kRows>
  static TMBENCH_INLINE void add_position(
      typename Channels::Vector (&sums)[kRows][Channels::kVectors], uint32_t (&values)[kRows],
      const float* (&at)[kRows], const float*& weights) {
    if constexpr (kRows == 1) values[0] = next_value(at[0]);
    TMBENCH_UNROLL
    for (int vector = 0; vector < Channels::kVectors; ++vector) {
      const auto factors = Channels::next(vector, weights);
      const bool loads_ahead = kMoreFollow && vector + 1 == Channels::kVectors;
      TMBENCH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        add_product(sums[row][vector], factors, values[row]);
        if constexpr (kRows == 3) {
          if (vector == 0 && row == 0) values[2] = next_value(at[2]);
        }
        if (loads_ahead && row < kAhead<kRows>) values[row] = next_value(at[row]);
      }
    }
  }

  // The bits of a float, in a core register, which is where a vector instruction takes a scalar.
  static TMBENCH_INLINE uint32_t next_value(const float*& from) {
    uint32_t bits;
    asm volatile("ldr %0, [%1], #4" : "=&r"(bits), "+r"(from) : : "memory");
    return bits;
  }
};

}  // namespace tmbench
