// int8 depthwise convolution on the ESP32-S3's vector unit. For each part of the output and each
// block of 16 channels, the inputs are copied to a strip that has a vector for each pixel, padding
// included. The weights are [block][tap][lane], with zeros in the lanes that have no channel.
#pragma once

#include "../simd/pie.h"

namespace tmbench {

template <int kByte>
TMBENCH_INLINE void fill_vectors(int8_t* to, int count) {
  const int32_t byte = kByte;
  if (count <= 0) return;
  asm volatile(
      "ee.vldbc.8 q0, %[byte]\n"
      "loop %[count], 1f\n"
      "  ee.vst.128.ip q0, %[to], 16\n"
      "1:"
      : [to] "+&r"(to), [count] "+&r"(count)
      : [byte] "r"(&byte), "m"(byte)
      : "memory");
}

// `first` is the block's first channel, and `pixels` is the start of the first of `count` pixels.
template <typename P>
TMBENCH_INLINE void copy_block(const int8_t* pixels, int first, int8_t* to, int count) {
  constexpr int kStep = P::channels / P::multiplier;
  const bool whole = P::channels % 16 == 0 || first + 16 <= P::channels;
  if constexpr (P::copies_vectors) {
    if (whole) return copy_to_vectors<16, kStep>(pixels + first, to, count);
    copy_to_vectors<8, kStep>(pixels + first, to, count);
  } else {
    const int lanes = whole ? 16 : P::channels % 16;
    TMBENCH_UNROLL_BY(1)
    for (int lane = 0; lane < lanes; ++lane) {
      const int8_t* from = pixels + (first + lane) / P::multiplier;
      TMBENCH_UNROLL_BY(4)
      for (int x = 0; x < count; ++x) to[16 * x + lane] = from[x * kStep];
    }
  }
}

// Padding that is the same for every part of the output is not written again: that beside whole
// lines, and that around a whole image.
template <typename P>
TMBENCH_INLINE void fill_strip(const int8_t* image, int top, int left, int first, int8_t* strip) {
  constexpr bool kWholeLines = P::part_width == P::output_width;
  constexpr bool kWholeImage = kWholeLines && P::part_lines == P::output_height;
  constexpr int kPixel = P::channels / P::multiplier;
  if (kWholeLines) left = -P::pad_x;
  const int before = P::padded_x ? clamp(-left, 0, P::strip_width) : 0;
  const int end = P::padded_x ? clamp(P::width - left, before, P::strip_width) : P::strip_width;
  TMBENCH_UNROLL_BY(1)
  for (int y = top; y < top + P::strip_lines; ++y, strip += 16 * P::strip_width) {
    const bool inside = (!P::padded_y || (y >= 0 && y < P::height)) && end > before;
    const bool has_padding = !inside || (!kWholeLines && end - before < P::strip_width);
    if (has_padding && !kWholeImage) fill_vectors<P::padding>(strip, P::strip_width);
    if (!inside) continue;
    const int8_t* pixels = image + (y * P::width + left + before) * kPixel;
    copy_block<P>(pixels, first, strip + 16 * before, end - before);
  }
}

// Returns one of the eight 20-bit sums of a half, from whichever stored word holds all of it.
TMBENCH_INLINE int32_t separated_sum(const int8_t* half, int lane) {
  const bool copied = 20 * lane % 32 > 12;
  const int bit = 20 * lane - 16 * copied;
  int32_t word;
  __builtin_memcpy(&word, __builtin_assume_aligned(half + 32 * copied + bit / 32 * 4, 4), 4);
  return wrapping_shift_left(word, 12 - bit % 32) >> 12;
}

// `output` points to the block's first channel.
template <typename P>
TMBENCH_KERNEL void redo_unusual_lanes(const int8_t* sums, const int32_t* unusual, int first,
                                       int8_t* output) {
  constexpr int kHalfBytes = 48, kPixelBytes = P::channels > 8 ? 2 * kHalfBytes : kHalfBytes;
  for (int index = 0; index < P::unusual_channels; ++index) {
    const UnusualChannel channel = unusual_channel(unusual, index);
    const int lane = channel.number - first;
    for (int at = 0; at < P::part_lines * P::part_width && lane >= 0 && lane < 16; ++at) {
      const int32_t sum = separated_sum(sums + at * kPixelBytes + lane / 8 * kHalfBytes, lane % 8);
      output[at * P::channels + lane] = channel.output<P>(sum);
    }
  }
}

// The sums are stored after the strip. If this were inlined, each block would get a copy of it.
template <typename P>
TMBENCH_KERNEL void filter_strip(int8_t* strip, const int8_t* weights, const int32_t* masks,
                                 const int16_t* lanes, const int32_t* table, int8_t* output) {
  int8_t* const sums = strip + 16 * P::strip_lines * P::strip_width;
  P::add_up(strip, weights, sums);
  P::separate(sums, masks);
  P::rescale(sums, lanes, table, output);
}

template <typename P>
TMBENCH_KERNEL void pie_depthwise(const int8_t* input, const int8_t* weights, const int32_t* table,
                                  const int32_t* unusual, const int16_t* lanes,
                                  const int16_t* last_lanes, const int32_t* masks, int8_t* scratch,
                                  int8_t* output) {
  constexpr int kStripVectors = P::strip_lines * P::strip_width;
  constexpr int kPart = P::part_lines * P::part_width * P::channels;
  int8_t* const strip = for_vectors(scratch);
  if (P::padded_x || P::padded_y) fill_vectors<P::padding>(strip, kStripVectors);
  for (int batch = 0; batch < P::batches; ++batch) {
    TMBENCH_UNROLL_BY(1)
    for (int y = 0; y < P::output_height; y += P::part_lines) {
      TMBENCH_UNROLL_BY(1)
      for (int x = 0; x < P::output_width; x += P::part_width, output += kPart) {
        TMBENCH_UNROLL_BY(1)
        for (int first = 0; first < P::channels; first += 16) {
          fill_strip<P>(input, y * P::stride_y - P::pad_y, x * P::stride_x - P::pad_x, first,
                        strip);
          const bool whole = P::channels % 16 == 0 || first + 16 <= P::channels;
          filter_strip<P>(strip, weights + first * P::taps_y * P::taps_x, masks,
                          whole ? lanes : last_lanes, table + 2 * first, output + first);
          if constexpr (P::unusual_channels > 0) {
            redo_unusual_lanes<P>(strip + 16 * kStripVectors, unusual, first, output + first);
          }
        }
      }
    }
    input += P::height * P::width * P::channels / P::multiplier;
  }
}

}  // namespace tmbench
