// Decodes compressed constants.
//
// With look-up tables, each row has its own table and starts on a byte; its indices are packed
// least significant bit first. Row r is written from output[starts[r]] on.
#pragma once

#include "fixed_point.h"

namespace tmbench {

template <int kBits>
TMBENCH_INLINE uint32_t index_at(const uint8_t* indices, uint32_t position) {
  const uint32_t byte = position * kBits / 8;
  const uint32_t shift = position * kBits % 8;
  uint32_t word = indices[byte];
  if (8 % kBits != 0 && shift + kBits > 8) word |= indices[byte + 1] << 8;
  return (word >> shift) & ((1u << kBits) - 1);
}

// Whether the elements that end a row are decoded from the last to the first. For Helium, GCC's
// vectoriser is off, and it then divides twice for each element of a loop that starts at 0.
#ifdef __ARM_FEATURE_MVE
template <int kRun>
constexpr bool kEndsBackwards = (kRun & (kRun - 1)) != 0;
#else
template <int kRun>
constexpr bool kEndsBackwards = false;
#endif

// A row's elements lie in runs of P::run. The runs start P::pitch apart, and P::places says where
// each element goes in its run. P::unit elements are a whole number of bytes and of runs, so every
// shift and offset in the unrolled loop is a constant.
template <typename P, typename T, typename Offset>
TMBENCH_KERNEL void decode_runs(const uint8_t* indices, const T* table, int table_stride,
                                const Offset* starts, int rows, uint32_t count, T* output) {
  constexpr int kUnitBytes = P::unit * P::bits / 8;
  const uint32_t rest = count % P::unit;
  for (int row = 0; row < rows; ++row, table += table_stride) {
    size_t start = starts[row];
    for (uint32_t units = count / P::unit; units != 0; --units) {
      uint8_t bytes[kUnitBytes];  // read first: the compiler must assume that stores change them
      TMBENCH_UNROLL_BY(32)
      for (int i = 0; i < kUnitBytes; ++i) bytes[i] = indices[i];
      T* out = output + start;
      TMBENCH_UNROLL_BY(32)
      for (int i = 0; i < P::unit; ++i) {
        out[i / P::run * P::pitch + P::places[i % P::run]] = table[index_at<P::bits>(bytes, i)];
      }
      indices += kUnitBytes;
      start += P::unit / P::run * P::pitch;
    }
    for (uint32_t done = 0; done < rest; ++done) {
      const uint32_t i = kEndsBackwards<P::run> ? rest - 1 - done : done;
      output[start + i / P::run * P::pitch + P::places[i % P::run]] =
          table[index_at<P::bits>(indices, i)];
    }
    indices += (rest * P::bits + 7) / 8;
  }
}

// A row's elements lie at any `offsets` from its start.
template <typename P, typename T, typename Offset>
TMBENCH_KERNEL void decode_scattered(const uint8_t* indices, const T* table, int table_stride,
                                     const Offset* starts, int rows, uint32_t count, T* output,
                                     const Offset* offsets) {
  for (int row = 0; row < rows; ++row, table += table_stride) {
    T* out = output + starts[row];
    for (uint32_t i = 0; i < count; ++i) out[offsets[i]] = table[index_at<P::bits>(indices, i)];
    indices += (count * P::bits + 7) / 8;
  }
}

// `values` starts with the element that was pruned away, and then has one for each set bit of
// `mask`.
template <typename T>
TMBENCH_KERNEL void decode_pruned(const uint8_t* mask, const T* values, uint32_t count, T* output) {
  const T filler = *values++;
  for (; count >= 8; count -= 8, output += 8) {
    const uint32_t bits = *mask++;
    TMBENCH_UNROLL
    for (int i = 0; i < 8; ++i) output[i] = (bits >> i) & 1 ? *values++ : filler;
  }
  for (uint32_t i = 0; i < count; ++i) output[i] = (*mask >> i) & 1 ? *values++ : filler;
}

// Decodes a canonical Huffman code, most significant bit first, through a window of 24 bits.
// `lengths` has three numbers for each length of code: the value of the window below which that
// length applies, the window's bits that are not part of the code, and what to add to the code to
// get its place in `symbols`.
template <typename T>
TMBENCH_KERNEL void decode_huffman(const uint8_t* stream, const int32_t* lengths, const T* symbols,
                                   uint32_t count, T* output) {
  uint32_t bits = 0;
  for (int held = 0; count > 0; --count) {
    for (; held < 24; held += 8) bits |= uint32_t{*stream++} << (24 - held);
    const auto window = static_cast<int32_t>(bits >> 8);
    const int32_t* length = lengths;
    while (window >= length[0]) length += 3;
    const int used = 24 - length[1];
    *output++ = symbols[(window >> length[1]) + length[2]];
    bits <<= used;
    held -= used;
  }
}

}  // namespace tmbench
