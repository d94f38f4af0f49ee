// int8 engines for Helium (Cortex-M55, M85), whose vectors hold 16 bytes.
#pragma once

#include "assembly.h"
#include "portable.h"

// `rescale table, a, b, scale, spare, one` rescales the sums in one or two vectors, by the vector
// of multipliers and the vector of shifts at `table`, which it passes. kAnyShift has a vector of
// left shifts before them. VRSHL rounds halves up, so negative values first lose 1.
//
// `narrow a, b, zero` leaves the outputs of `a` and `b` in alternate 16-bit lanes of `a`.
#define TMBENCH_HELIUM_OUTPUT_MACROS                \
  ".macro each op, a, b, operand\n"                 \
  "  \\op \\a, \\a, \\operand\n"                    \
  "  .ifnb \\b\n"                                   \
  "    \\op \\b, \\b, \\operand\n"                  \
  "  .endif\n"                                      \
  ".endm\n"                                         \
  ".macro lower_if_shifted sums, shifts, spare\n"   \
  "  .ifnb \\sums\n"                                \
  "    vand \\spare, \\sums, \\shifts\n"            \
  "    vshr.s32 \\spare, \\spare, #31\n"            \
  "    vqadd.s32 \\sums, \\sums, \\spare\n"         \
  "  .endif\n"                                      \
  ".endm\n"                                         \
  ".macro rescale table, a, b, scale, spare, one\n" \
  "  .if %c[rounding] == 0\n"                       \
  "    vldrw.32 \\spare, [\\table], #16\n"          \
  "    each vshl.s32, \\a, \\b, \\spare\n"          \
  "  .endif\n"                                      \
  "  vldrw.32 \\scale, [\\table], #16\n"            \
  "  each vqrdmulh.s32, \\a, \\b, \\scale\n"        \
  "  vldrw.32 \\scale, [\\table], #16\n"            \
  "  .if %c[rounding] == 0\n"                       \
  "    lower_if_shifted \\a, \\scale, \\spare\n"    \
  "    lower_if_shifted \\b, \\scale, \\spare\n"    \
  "  .elseif %c[rounding] == 1\n"                   \
  "    each vqdmlah.s32, \\a, \\b, \\one\n"         \
  "  .endif\n"                                      \
  "  each vrshl.s32, \\a, \\b, \\scale\n"           \
  ".endm\n"                                         \
  ".macro narrow a, b, zero, spare, scalar\n"       \
  "  vqmovnb.s32 \\a, \\a\n"                        \
  "  .ifnb \\b\n"                                   \
  "    vqmovnt.s32 \\a, \\b\n"                      \
  "  .endif\n"                                      \
  "  .if %c[zero]\n"                                \
  "    vqadd.s16 \\a, \\a, \\zero\n"                \
  "  .endif\n"                                      \
  "  .if %c[clamps_low]\n"                          \
  "    movw \\scalar, #%c[low] & 0xFFFF\n"          \
  "    vdup.16 \\spare, \\scalar\n"                 \
  "    vmax.s16 \\a, \\a, \\spare\n"                \
  "  .endif\n"                                      \
  "  .if %c[clamps_high]\n"                         \
  "    movw \\scalar, #%c[high] & 0xFFFF\n"         \
  "    vdup.16 \\spare, \\scalar\n"                 \
  "    vmin.s16 \\a, \\a, \\spare\n"                \
  "  .endif\n"                                      \
  "  .if %c[size] == 1\n"                           \
  "    vqmovnb.s16 \\a, \\a\n"                      \
  "  .endif\n"                                      \
  ".endm\n"

#define TMBENCH_HELIUM_OUTPUT_END \
  ".purgem each\n .purgem lower_if_shifted\n .purgem rescale\n .purgem narrow\n"

#define TMBENCH_HELIUM_OUTPUT(P)                                                                  \
  [rounding] "n"(P::rounding), [zero] "n"(P::zero_point), [low] "n"(P::low), [high] "n"(P::high), \
      [size] "n"(sizeof(typename P::Output)),                                                     \
      [clamps_low] "n"(P::low > (sizeof(typename P::Output) == 1 ? INT8_MIN : INT16_MIN)),        \
      [clamps_high] "n"(P::high < (sizeof(typename P::Output) == 1 ? INT8_MAX : INT16_MAX))

namespace tmbench {

// A run that is not whole vectors ends with one that overlaps the one before.
template <int kBytes>
struct Vectors {
  static constexpr int kWhole = kBytes / 16;
  static constexpr int kLoops = kWhole < 8 ? 0 : kWhole / 4;

  static TMBENCH_INLINE void copy(const void* source, void* destination) {
    auto* from = static_cast<const uint8_t*>(source);
    auto* to = static_cast<uint8_t*>(destination);
#pragma GCC unroll 1
    for (int i = 0; i < kLoops; ++i) {
      TMBENCH_UNROLL
      for (int j = 0; j < 4; ++j) {
        asm volatile("vldrb.8 q0, [%0], #16\n vstrb.8 q0, [%1], #16"
                     : "+r"(from), "+r"(to)
                     :
                     : "q0", "memory");
      }
    }
    copy_rest<0, kBytes - 64 * kLoops>(from, to);
  }

  template <int kAt, int kEnd>
  static TMBENCH_INLINE void copy_rest(const uint8_t* from, uint8_t* to) {
    constexpr int kSize = kBytes < 16 ? 8 : 16;
    if constexpr (kAt < kEnd) {
      constexpr int kOffset = kAt + kSize < kEnd ? kAt : kEnd - kSize;
      if constexpr (kSize == 16) {
        asm volatile("vldrb.8 q0, [%0, #%c2]\n vstrb.8 q0, [%1, #%c2]"
                     :
                     : "r"(from), "r"(to), "n"(kOffset)
                     : "q0", "memory");
      } else {
        asm volatile("vldrb.u16 q0, [%0, #%c2]\n vstrb.16 q0, [%1, #%c2]"
                     :
                     : "l"(from), "l"(to), "n"(kOffset)
                     : "q0", "memory");
      }
      copy_rest<kAt + kSize, kEnd>(from, to);
    }
  }

  template <int kByte>
  static TMBENCH_INLINE void fill(void* destination) {
    int count = kWhole;
    asm volatile(
        "vmov.i8 q0, #%c[byte]\n"
        "1: vstrb.8 q0, [%[to]], #16\n"
        "subs %[count], #1\n"
        "bne 1b\n"
        ".if %c[rest]\n vstrb.8 q0, [%[to], #%c[rest] - 16]\n .endif"
        : [to] "+r"(destination), [count] "+r"(count)
        : [byte] "n"(kByte), [rest] "n"(kBytes % 16)
        : "q0", "cc", "memory");
  }
};

// Two int8 rows, read where they are, by four channels: 14 instructions for 128 products.
//
// A step takes 16 positions, and in the weights is a vector for each channel. The table holds, for
// each block, a vector of biases and then what `rescale` reads. If all channels have one scale,
// that comes once, before all the biases.
template <typename P>
struct Product<P, kHelium> : Unstaged {
  template <int kRows, int kLanes, int kBlocks>
  static TMBENCH_INLINE void run(const int8_t* const* rows, const int8_t* weights, const int32_t*,
                                 const int32_t* table, typename P::Output* output) {
    blocks<kRows, kLanes, kBlocks>(rows, weights, table, output);
  }

  // Even registers: sums, as VMLADAV demands. r1, r3: rows. r5: output. r7: count. r9: weights.
  // r11: table. On the stack: both rows, the table's start, and r7 during a long row.
  template <int kRows, int kLanes, int kBlocks>
  static TMBENCH_KERNEL void blocks(const void* rows, const void* weights, const void* table,
                                    void* output) {
    constexpr int kSteps = P::depth / 16;
    constexpr int kLoops = kSteps <= 9 ? 0 : kSteps / 4;
    TMBENCH_ARGUMENTS(rows, weights, table, output);
    asm volatile(TMBENCH_BEGIN TMBENCH_HELIUM_OUTPUT_MACROS R"(
      .macro load_row vector, pointer, partial
        .if \partial
          vpst
          vldrbt.8 \vector, [\pointer]
        .else
          vldrb.8 \vector, [\pointer], #16
        .endif
      .endm
      .macro channel op, lane, weights, a, b, partial
        .if %c[lanes] > \lane
          vldrb.8 \weights, [r9], #16
          \op \a, q0, \weights
          .if %c[rows] > 1
            .if \lane == 0
              load_row q1, r3, \partial
            .endif
            \op \b, q1, \weights
          .endif
        .endif
      .endm
      .macro step op=vmladava.s8, partial=0
        load_row q0, r1, \partial
        channel \op, 0, q2, r0, r8, \partial
        channel \op, 1, q3, r2, r10
        channel \op, 2, q2, r4, r12
        channel \op, 3, q3, r6, lr
      .endm
      .macro predicate bits, count
        movs r0, #\count
        vctp.\bits r0
      .endm
      .macro store_as op, pointer, offset
        .if %c[lanes] < 4
          vpst
          \op\()t.32 q0, [\pointer, #\offset]
        .else
          \op\().32 q0, [\pointer, #\offset]
        .endif
      .endm
      .macro store pointer, offset
        .if %c[size] == 1
          store_as vstrb, \pointer, \offset
        .else
          store_as vstrh, \pointer, \offset
        .endif
      .endm
      .macro outputs second
        vldrw.32 q2, [r11], #16
        each vadd.i32, q0, \second, q2
        .if %c[rounding] == 1
          movs r2, #1
        .endif
        .if %c[uniform]
          ldr r4, [sp, #8]
          rescale r4, q0, \second, q3, q2, r2
        .else
          rescale r11, q0, \second, q3, q2, r2
        .endif
        .if %c[zero]
          movw r4, #%c[zero] & 0xFFFF
        .endif
        narrow q0, \second, r4, q2, r2
      .endm

      push {r4-r11, lr}
      mov r9, r1
      mov r11, r2
      mov r5, r3
      .if %c[rows] > 1
        ldr r1, [r0, #4]
      .endif
      ldr r0, [r0]
      push {r0-r3}
      .if %c[uniform]
        add r11, #32 + 16 * (1 & (%c[rounding] == 0))
      .endif
      .if %c[rest]
        predicate 8, %c[rest]
      .endif
      set_to r7, %c[blocks]
    1:
      ldrd r1, r3, [sp]
      .if %c[steps] == 0
        step vmladav.s8, 1
      .else
        step vmladav.s8
        .if %c[loops]
          str r7, [sp, #12]
          set_to r7, %c[loops]
          b 3f
        2:
          step
        3:
          .rept 3
            step
          .endr
          subs r7, #1
          bne 2b
          ldr r7, [sp, #12]
          .rept %c[steps] - 4 * %c[loops]
            step
          .endr
        .else
          .rept %c[steps] - 1
            step
          .endr
        .endif
        .if %c[rest]
          step vmladava.s8, 1
        .endif
      .endif
      vmov q0[2], q0[0], r0, r4
      vmov q0[3], q0[1], r2, r6
      .if %c[rows] > 1
        vmov q1[2], q1[0], r8, r12
        vmov q1[3], q1[1], r10, lr
        outputs q1
      .else
        outputs
      .endif
      .if %c[lanes] < 4
        predicate 32, %c[lanes]
      .endif
      store r5, 0
      .if %c[rows] > 1
        vrev32.16 q0, q0
        .if %c[step] < 128
          store r5, %c[step]
        .else
          mov r0, r5
          advance r0, %c[step]
          store r0, 0
        .endif
      .endif
      adds r5, #4 * %c[size]
      subs r7, #1
      bne 1b
      add sp, #16
      pop {r4-r11, lr}
      .irp name, load_row, channel, step, predicate, store_as, store, outputs
        .purgem \name
      .endr
    )" TMBENCH_HELIUM_OUTPUT_END TMBENCH_END
                 : TMBENCH_ARGUMENT_REGISTERS
                 : [rows] "n"(kRows), [lanes] "n"(kLanes), [blocks] "n"(kBlocks),
                   [steps] "n"(kSteps), [loops] "n"(kLoops), [rest] "n"(P::depth % 16),
                   [step] "n"(P::output_step * sizeof(typename P::Output)),
                   [uniform] "n"(P::scale_words == 1), TMBENCH_HELIUM_OUTPUT(P)
                 : "r12", "q0", "q1", "q2", "q3", "cc", "memory");
  }
};

// Eight channels of two pixels at a time: 9 instructions for 16 products.
//
// Products are made in 16-bit lanes, with 16256 added so that none is negative. Read as 32 bits,
// a pair of lanes is even + 65536 * odd. One vector adds up these pairs and another their upper
// halves, which are the odd channels' sums, and the even ones' follow by subtraction.
//
// Weights are a block's eight for each tap. The table holds the first values of both vectors, then
// what `rescale` reads for the even channels and for the odd. If the channels do not divide by
// eight, the last block overlaps the one before.
template <typename P>
struct DepthwiseLine<P, kHelium> {
  static TMBENCH_INLINE void run(const int8_t* input, const int8_t* weights, const int32_t*,
                                 const int32_t* table, int8_t* output) {
    constexpr int kPaired = P::output_width / 2 * 2;
    if constexpr (kPaired > 0) line<2, kPaired / 2>(input, weights, table, output);
    if constexpr (kPaired < P::output_width) {
      line<1, 1>(input + kPaired * P::stride_x * P::channels, weights, table,
                 output + kPaired * P::channels);
    }
  }

  // q0, q1 and q2, q3: the sums of each pixel. r0, r4: their inputs, .Lat bytes past the block's
  // first tap. r3, r5: their outputs. r6: pixels left. r7 to r12: constants. lr: blocks left.
  template <int kPixels, int kCount>
  static TMBENCH_KERNEL void line(const void* input, const void* weights, const void* table,
                                  void* output) {
    constexpr int kBlocks = (P::channels + 7) / 8;
    TMBENCH_ARGUMENTS(input, weights, table, output);
    asm volatile(TMBENCH_BEGIN TMBENCH_HELIUM_OUTPUT_MACROS R"(
      .macro advance_both a, b, n
        advance \a, \n
        .if %c[pixels] > 1
          advance \b, \n
        .endif
      .endm
      .macro products input, pairs, odd
        vldrb.s16 q5, [\input, #.Loffset - .Lat]
        vmlas.s16 q5, q4, r7
        vadd.i32 \pairs, \pairs, q5
        vqdmlah.s32 \odd, q5, r8
      .endm
      .macro store output, even, odd
        narrow \even, \odd, r10, q4, r12
        vstrb.16 \even, [\output], #8
      .endm

      push {r4-r11, lr}
      movw r7, #16256
      mov r8, #32768
      set_to r9, -65536
      movw r10, #%c[zero] & 0xFFFF
      mov r11, #1
      add r0, #127
      mov r4, r0
      advance r4, %c[stride]
      mov r5, r3
      advance r5, %c[channels]
      set_to r6, %c[count]
    1:
      set_to lr, %c[blocks]
    2:
      .if %c[overlap]
        cmp lr, #1
        bne 3f
        advance_both r0, r4, -%c[overlap]
        advance_both r3, r5, -%c[overlap]
      3:
      .endif
      vldrw.32 q0, [r2], #16
      vldrw.32 q1, [r2], #16
      .if %c[pixels] > 1
        vmov q2, q0
        vmov q3, q1
      .endif
      .set .Lat, 127
      .set .Ltap, 0
      .rept %c[taps]
        .set .Ly, .Ltap / %c[taps_x]
        .set .Loffset, .Ly * %c[down] + (.Ltap - .Ly * %c[taps_x]) * %c[across]
        .if .Loffset - .Lat > 127
          advance_both r0, r4, (.Loffset + 127 - .Lat)
          .set .Lat, .Loffset + 127
        .endif
        vldrb.s16 q4, [r1], #8
        products r0, q0, q1
        .if %c[pixels] > 1
          products r4, q2, q3
        .endif
        .set .Ltap, .Ltap + 1
      .endr
      vmla.s32 q0, q1, r9
      .if %c[pixels] > 1
        vmla.s32 q2, q3, r9
        rescale r2, q0, q2, q4, q5, r11
        rescale r2, q1, q3, q4, q5, r11
        store r5, q2, q3
      .else
        rescale r2, q0, , q4, q5, r11
        rescale r2, q1, , q4, q5, r11
      .endif
      store r3, q0, q1
      advance_both r0, r4, (8 + 127 - .Lat)
      .if %c[taps] <= 64
        le lr, 2b
      .else
        subs lr, #1
        bne 2b
      .endif
      .if %c[count] > 1
        advance_both r0, r4, (2 * %c[stride] - %c[channels])
        advance_both r3, r5, %c[channels]
        advance r1, (-8 * %c[blocks] * %c[taps])
        advance r2, (-32 * %c[blocks] * %c[words])
        subs r6, #1
        bne 1b
      .endif
      pop {r4-r11, lr}
      .irp name, advance_both, products, store
        .purgem \name
      .endr
    )" TMBENCH_HELIUM_OUTPUT_END TMBENCH_END
                 : TMBENCH_ARGUMENT_REGISTERS
                 : [pixels] "n"(kPixels), [count] "n"(kCount), [blocks] "n"(kBlocks),
                   [channels] "n"(P::channels), [overlap] "n"(8 * kBlocks - P::channels),
                   [taps] "n"(P::taps_y * P::taps_x), [taps_x] "n"(P::taps_x),
                   [down] "n"(P::tap_step_y), [across] "n"(P::tap_step_x),
                   [stride] "n"(P::stride_x * P::channels), [words] "n"(P::scale_words),
                   TMBENCH_HELIUM_OUTPUT(P)
                 : "r12", "q0", "q1", "q2", "q3", "q4", "q5", "cc", "memory");
  }
};

}  // namespace tmbench
