// int8 products with the DSP extension, four rows at a time.
#pragma once

#include "../product.h"
#include "../simd/dsp.h"

namespace tmbench {

struct DspTile;

// Multiplies four int8 rows by two channels, in 15 instructions for 16 products.
//
// A step takes two positions, (0, 2) or (1, 3) of four. In the tile it is a word for each row. In
// the weights it is one word: both channels at the first position, then both at the second.
// The table holds, for each block, both biases and then each channel's multiplier and shift.
template <typename P>
struct Product<P, DspTile> : Staged<uint32_t> {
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
    constexpr int kLoops = kSteps <= 8 ? 0 : kSteps / 4;
    TMBENCH_ARGUMENTS(tile, weights, table, output);
    asm volatile(TMBENCH_BEGIN TMBENCH_DSP_OUTPUT_MACROS R"(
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
          ldr r10, [r12, #8]
          ldr r11, [r12, #12]
        .endif
        sxtb16 r8, r9
        sxtb16 r9, r9, ror #8
        row_step 3, r11, r6, r7, \a3, \b3
        row_step 2, r10, r4, r5, \a2, \b2
        ldr r11, [r12, #4]
        ldr r10, [r12], #16
        row_step 1, r11, r2, r3, \a1, \b1
        row_step 0, r10, r0, r1, r0, r1
      .endm
      .macro put lane, sums:vararg
        ldrd r8, r9, [r10], #8
        .set .Lrow, 0
        .irp sum, \sums
          .if .Lrow < %c[rows]
            to_output \sum, r8, r9, r12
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
      advance r1, (%c[loops] * 64)
      advance r3, (%c[blocks] * 2)
      push {r0, r1, r3}
      sub sp, #8
      .balign 4
    1:
      ldrd r0, r1, [r10], #8
      strd r10, r11, [sp]
      ldr r12, [sp, #8]
      .balign 4
      step r0, r1, r0, r1, r0, r1
      .if %c[loops]
        b.w 3f
      2:
        step
      3:
        .rept 3
          step
        .endr
        ldr r8, [sp, #12]
        cmp r12, r8
        bne 2b
        .balign 4
        .rept %c[steps] - 4 * %c[loops]
          step
        .endr
      .else
        .rept %c[steps] - 1
          step
        .endr
      .endif
      ldrd r10, r11, [sp]
      put 0, r0, r2, r4, r6
      .if %c[lanes] > 1
        put 1, r1, r3, r5, r7
      .endif
      ldr r8, [sp, #16]
      add r11, #2
      cmp r11, r8
      bne 1b
      add sp, #20
      pop {r4-r11, lr}
      .purgem row_step
      .purgem step
      .purgem put
    )" TMBENCH_DSP_OUTPUT_END TMBENCH_END
                 : TMBENCH_ARGUMENT_REGISTERS
                 : [rows] "n"(kRows), [lanes] "n"(kLanes), [blocks] "n"(kBlocks),
                   [steps] "n"(kSteps), [loops] "n"(kLoops), [step] "n"(P::output_step),
                   TMBENCH_DSP_OUTPUT(P)
                 : "r12", "cc", "memory");
  }
};

}  // namespace tmbench
