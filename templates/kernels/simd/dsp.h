// Engines for the DSP extension (Cortex-M4, M7, M33), which multiplies two pairs of 16-bit values
// in one instruction. SXTB16 widens bytes 0 and 2 of a word, or rotated, bytes 1 and 3.
#pragma once

#include "assembly.h"
#include "wide.h"

// `to_int8 sum, multiplier, shift` for the roundings that shift right. The table holds the
// multiplier doubled, less 2^32, so SMMLAR adds the sum back. The shift leaves the last bit that
// it drops in the carry flag, which ADC then rounds with.
#define TMBENCH_DSP_TO_INT8                      \
  ".macro to_int8 sum, multiplier, shift\n"      \
  "  smmlar \\sum, \\sum, \\multiplier, \\sum\n" \
  "  .if %c[rectified] == 0\n"                   \
  "    add \\sum, \\sum, \\sum, asr #31\n"       \
  "  .endif\n"                                   \
  "  asrs \\sum, \\sum, \\shift\n"               \
  "  adc \\sum, \\sum, #%c[zero]\n"              \
  "  ssat \\sum, #8, \\sum\n"                    \
  "  .if %c[low] > -128\n"                       \
  "    cmp \\sum, #%c[low]\n"                    \
  "    it lt\n"                                  \
  "    movlt \\sum, #%c[low]\n"                  \
  "  .endif\n"                                   \
  "  .if %c[high] < 127\n"                       \
  "    cmp \\sum, #%c[high]\n"                   \
  "    it gt\n"                                  \
  "    movgt \\sum, #%c[high]\n"                 \
  "  .endif\n"                                   \
  ".endm\n"

#define TMBENCH_DSP_OUTPUT(P)                                                               \
  [rectified] "n"(P::rounding == kRectified), [zero] "n"(P::zero_point), [low] "n"(P::low), \
      [high] "n"(P::high)

namespace tmbench {

template <int kBytes = 4>
TMBENCH_INLINE uint32_t load_word(const void* from) {
  uint32_t word = 0;
  __builtin_memcpy(&word, from, kBytes);
  return word;
}

TMBENCH_INLINE uint32_t even_bytes(uint32_t word) {
  asm("sxtb16 %0, %1" : "=r"(word) : "r"(word));
  return word;
}

TMBENCH_INLINE uint32_t odd_bytes(uint32_t word) {
  asm("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
  return word;
}

// Four int8 rows by two channels: 13 instructions for 16 products.
//
// A step takes two positions, (0, 2) or (1, 3) of four. In the tile it is a word for each row. In
// the weights it is one word: both channels at the first position, then both at the second.
// The table holds, for each block, both biases and then each channel's multiplier and shift.
template <typename P>
struct Product<P, kDspTile> : Staged<uint32_t> {
  static TMBENCH_INLINE void stage(const int8_t* row, int index, void* tile) {
    constexpr int kWords = P::depth / 4;
    constexpr int kUnrolled = kWords <= 10 ? kWords : 8;
    uint32_t* to = static_cast<uint32_t*>(tile) + index;
    if constexpr (kWords > 0) {
      const int8_t* const end = row + kWords / kUnrolled * kUnrolled * 4;
      do {
        widen<kUnrolled>(row, to);
      } while (row != end);
      widen<kWords % kUnrolled>(row, to);
    }
    if constexpr (P::depth % 4 > 0) {
      // Up to two last positions make one step.
      uint32_t word = load_word<1>(row);
      if (P::depth % 4 == 2) word |= load_word<1>(row + 1) << 16;
      if (P::depth % 4 == 3) word = load_word<2>(row) | load_word<1>(row + 2) << 16;
      to[0] = even_bytes(word);
      if (P::depth % 4 == 3) to[4] = odd_bytes(word);
    }
  }

  template <int kWords>
  static TMBENCH_INLINE void widen(const int8_t*& row, uint32_t*& to) {
    TMBENCH_UNROLL
    for (int i = 0; i < kWords; ++i) {
      const uint32_t word = load_word(row + 4 * i);
      to[8 * i] = even_bytes(word);
      to[8 * i + 4] = odd_bytes(word);
    }
    row += 4 * kWords;
    to += 8 * kWords;
  }

  template <int kRows, int kLanes, int kBlocks>
  static TMBENCH_INLINE void run(const uint32_t* tile, const int8_t* weights, const int32_t*,
                                 const int32_t* table, int8_t* output) {
    blocks<kRows, kLanes, kBlocks>(tile, weights, table, output);
  }

  // r0 to r7: sums, two to a row. r8, r9: weights. r10, r11: inputs. r12: tile. lr: weights.
  // On the stack: table, output, tile, end of the tile's loop, end of the output.
  template <int kRows, int kLanes, int kBlocks>
  static TMBENCH_KERNEL void blocks(const void* tile, const void* weights, const void* table,
                                    void* output) {
    constexpr int kSteps = P::stored_depth / 2;
    constexpr int kLoops = kSteps <= 20 ? 0 : kSteps / 8;
    TMBENCH_ARGUMENTS(tile, weights, table, output);
    asm volatile(TMBENCH_BEGIN TMBENCH_DSP_TO_INT8 R"(
      .macro row_step row, input, a, b, from_a, from_b
        .if %c[rows] > \row
          smlad \a, \input, r8, \from_a
          .if %c[lanes] > 1
            smlad \b, \input, r9, \from_b
          .endif
        .endif
      .endm
      .macro step a1=r2, b1=r3, a2=r4, b2=r5, a3=r6, b3=r7
        ldr r9, [lr], #4
        .if %c[rows] > 2
          ldrd r10, r11, [r12, #8]
        .endif
        sxtb16 r8, r9
        sxtb16 r9, r9, ror #8
        row_step 3, r11, r6, r7, \a3, \b3
        row_step 2, r10, r4, r5, \a2, \b2
        ldrd r10, r11, [r12], #16
        row_step 1, r11, r2, r3, \a1, \b1
        row_step 0, r10, r0, r1, r0, r1
      .endm
      .macro store lane, sums:vararg
        ldrd r8, r9, [r10], #8
        .set .Lrow, 0
        .irp sum, \sums
          .if .Lrow < %c[rows]
            to_int8 \sum, r8, r9
            strb \sum, [r11, #.Lrow * %c[step] + \lane]
          .endif
          .set .Lrow, .Lrow + 1
        .endr
      .endm

      push {r4-r11, lr}
      mov lr, r1
      mov r10, r2
      mov r11, r3
      mov r1, r0
      advance r1, (%c[loops] * 128)
      advance r3, (%c[blocks] * 2)
      push {r0, r1, r3}
      sub sp, #8
    1:
      ldrd r0, r1, [r10], #8
      strd r10, r11, [sp]
      ldr r12, [sp, #8]
      step r0, r1, r0, r1, r0, r1
      .if %c[loops]
        b 3f
      2:
        step
      3:
        .rept 7
          step
        .endr
        ldr r8, [sp, #12]
        cmp r12, r8
        bne 2b
        .rept %c[steps] - 8 * %c[loops]
          step
        .endr
      .else
        .rept %c[steps] - 1
          step
        .endr
      .endif
      ldrd r10, r11, [sp]
      store 0, r0, r2, r4, r6
      .if %c[lanes] > 1
        store 1, r1, r3, r5, r7
      .endif
      ldr r8, [sp, #16]
      add r11, #2
      cmp r11, r8
      bne 1b
      add sp, #20
      pop {r4-r11, lr}
      .purgem row_step
      .purgem step
      .purgem store
      .purgem to_int8
    )" TMBENCH_END
                 : TMBENCH_ARGUMENT_REGISTERS
                 : [rows] "n"(kRows), [lanes] "n"(kLanes), [blocks] "n"(kBlocks),
                   [steps] "n"(kSteps), [loops] "n"(kLoops), [step] "n"(P::output_step),
                   TMBENCH_DSP_OUTPUT(P)
                 : "r12", "cc", "memory");
  }
};

// One int8 row, read where it is, by four channels: 21 instructions for 16 products.
// A step takes four positions, and in the weights is a word for each channel.
template <typename P>
struct Sums<P, kDspRow> : Unstaged {
  template <int kLanes>
  static TMBENCH_INLINE void add(const int8_t* const* rows, const int8_t* weights,
                                 int32_t (&sums)[1][kLanes]) {
    constexpr int kWords = P::depth / 4;
    constexpr int kUnrolled = kWords < 8 ? kWords : 8;
    const int8_t* row = rows[0];
    if constexpr (kWords > 0) {
      const int8_t* const end = row + kWords / kUnrolled * kUnrolled * 4;
      do {
        steps<kUnrolled>(row, weights, sums[0]);
      } while (row != end);
      steps<kWords % kUnrolled>(row, weights, sums[0]);
    }
    if constexpr (P::depth % 4 > 0) step(load_word<P::depth % 4>(row), weights, sums[0]);
  }

  template <int kWords, int kLanes>
  static TMBENCH_INLINE void steps(const int8_t*& row, const int8_t*& weights,
                                   int32_t (&sums)[kLanes]) {
    TMBENCH_UNROLL
    for (int i = 0; i < kWords; ++i) {
      uint32_t word;
      asm volatile("ldr %0, [%1], #4" : "=&r"(word), "+r"(row) : : "memory");
      step(word, weights, sums);
    }
  }

  template <int kLanes>
  static TMBENCH_INLINE void step(uint32_t word, const int8_t*& weights, int32_t (&sums)[kLanes]) {
    const uint32_t even = even_bytes(word), odd = odd_bytes(word);
    uint32_t first, second;
    TMBENCH_UNROLL
    for (int lane = 0; lane < kLanes; lane += 2) {
      if (lane + 1 < kLanes) {
        asm volatile("ldrd %0, %1, [%2], #8"
                     : "=&r"(first), "=&r"(second), "+r"(weights)
                     :
                     : "memory");
        dot(even, odd, first, sums[lane]);
        dot(even, odd, second, sums[lane + 1]);
      } else {
        asm volatile("ldr %0, [%1], #4" : "=&r"(first), "+r"(weights) : : "memory");
        dot(even, odd, first, sums[lane]);
      }
    }
  }

  static TMBENCH_INLINE void dot(uint32_t even, uint32_t odd, uint32_t weights, int32_t& sum) {
    uint32_t pair;
    asm volatile(
        "sxtb16 %1, %2\n"
        "smlad %0, %1, %3, %0\n"
        "sxtb16 %1, %2, ror #8\n"
        "smlad %0, %1, %4, %0"
        : "+r"(sum), "=&r"(pair)
        : "r"(weights), "r"(even), "r"(odd));
  }
};

// A run's weights are in the order 0, 2, 1, 3, so that widening pairs them as the inputs are.
struct DspStep {
  static constexpr int kRun = 4;
  struct Pairs {
    uint32_t first, second;
  };

  static constexpr int place(int position) { return position / 2 + position % 2 * 2; }

  static TMBENCH_INLINE Pairs inputs(const int16_t*& row) {
    Pairs pairs;
    asm volatile("ldr %1, [%2, #4]\n ldr %0, [%2], #8"
                 : "=&r"(pairs.first), "=&r"(pairs.second), "+r"(row)
                 :
                 : "memory");
    return pairs;
  }

  static TMBENCH_INLINE Pairs weights(const int8_t*& from) {
    uint32_t word;
    asm volatile("ldr %0, [%1], #4" : "=&r"(word), "+r"(from) : : "memory");
    return {even_bytes(word), odd_bytes(word)};
  }

  static TMBENCH_INLINE void dot(int32_t& sum, Pairs a, Pairs b) {
    asm volatile("smlad %0, %1, %2, %0\n smlad %0, %3, %4, %0"
                 : "+&r"(sum)
                 : "r"(a.first), "r"(b.first), "r"(a.second), "r"(b.second));
  }
};

template <typename P>
struct Sums<P, kDspWide> : WideSums<P, DspStep> {};

// Four channels of a pixel at a time, and two taps in each step: 18 instructions for 8 products.
//
// A step's weights are two channels at one tap and at the next, then the other two likewise. An
// odd last tap has one word. The table holds a block's biases, then each multiplier and shift.
// If the channels do not divide by four, the last block overlaps the one before.
template <typename P>
struct DepthwiseLine<P, kDspTile> {
  static TMBENCH_INLINE void run(const int8_t* input, const int8_t* weights, const int32_t*,
                                 const int32_t* table, int8_t* output) {
    line(input, weights, table, output);
  }

  // r4 to r7: sums. r8 to r12: operands. lr: blocks left. On the stack: pixels left.
  // r0 is .Lat bytes past the block's first tap.
  static TMBENCH_KERNEL void line(const void* input, const void* weights, const void* table,
                                  void* output) {
    constexpr int kBlocks = (P::channels + 3) / 4;
    TMBENCH_ARGUMENTS(input, weights, table, output);
    asm volatile(TMBENCH_BEGIN TMBENCH_DSP_TO_INT8 R"(
      .macro load_tap to
        .set .Ly, .Ltap / %c[taps_x]
        .set .Loffset, .Ly * %c[down] + (.Ltap - .Ly * %c[taps_x]) * %c[across]
        .if .Loffset - .Lat > 4095
          advance r0, (.Loffset - .Lat)
          .set .Lat, .Loffset
        .endif
        ldr \to, [r0, #.Loffset - .Lat]
        .set .Ltap, .Ltap + 1
      .endm
      .macro two_channels values, weights, a, b
        sxtb16 r12, \values
        sxtb16 \values, \values, ror #8
        sxtb16 r11, \weights
        sxtb16 \weights, \weights, ror #8
        smlad \a, r12, r11, \a
        smlad \b, \values, \weights, \b
      .endm

      push {r4-r11, lr}
      set_to r4, %c[pixels]
    1:
      push {r4}
      set_to lr, %c[blocks]
    2:
      .if %c[overlap]
        cmp lr, #1
        itt eq
        subeq r0, #%c[overlap]
        subeq r3, #%c[overlap]
      .endif
      ldrd r4, r5, [r2], #8
      ldrd r6, r7, [r2], #8
      .set .Lat, 0
      .set .Ltap, 0
      .rept %c[taps] / 2
        load_tap r10
        load_tap r11
        ldr r9, [r1], #4
        pkhbt r8, r10, r11, lsl #16
        pkhtb r10, r11, r10, asr #16
        two_channels r8, r9, r4, r5
        ldr r9, [r1], #4
        two_channels r10, r9, r6, r7
      .endr
      .if %c[taps] & 1
        load_tap r8
        ldr r9, [r1], #4
        sxtb16 r10, r8
        sxtb16 r11, r9
        sxtb16 r8, r8, ror #8
        sxtb16 r9, r9, ror #8
        smlabb r4, r10, r11, r4
        smlabb r5, r8, r9, r5
        smlatt r6, r10, r11, r6
        smlatt r7, r8, r9, r7
      .endif
      .irp sum, r4, r5, r6, r7
        ldrd r8, r9, [r2], #8
        to_int8 \sum, r8, r9
        strb \sum, [r3], #1
      .endr
      advance r0, (4 - .Lat)
      subs lr, #1
      bne 2b
      advance r0, %c[gap]
      advance r1, (-4 * %c[blocks] * %c[taps])
      advance r2, (-48 * %c[blocks])
      pop {r4}
      subs r4, #1
      bne 1b
      pop {r4-r11, lr}
      .purgem load_tap
      .purgem two_channels
      .purgem to_int8
    )" TMBENCH_END
                 : TMBENCH_ARGUMENT_REGISTERS
                 : [pixels] "n"(P::output_width), [blocks] "n"(kBlocks),
                   [overlap] "n"(4 * kBlocks - P::channels), [taps] "n"(P::taps_y * P::taps_x),
                   [taps_x] "n"(P::taps_x), [down] "n"(P::tap_step_y), [across] "n"(P::tap_step_x),
                   [gap] "n"((P::stride_x - 1) * P::channels), TMBENCH_DSP_OUTPUT(P)
                 : "r12", "cc", "memory");
  }
};

}  // namespace tmbench
