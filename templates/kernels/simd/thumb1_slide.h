// The inner loop of engines/scalar_slide.h, for the Cortex-M0 and M0+.
#pragma once

#include "thumb1.h"

#ifdef TMBENCH_THUMB1

namespace tmbench {

constexpr int kMostSlidingSums = 5;

// What the loop keeps on its stack, in this order.
struct SlidingFrame {
  const int8_t* lines[3];
  const int32_t* bias;
  const int32_t* ramps;
  void* to;
  const void* end;  // of the first pixel's outputs, or of the sums
};

// Computes kPixels pixels of one channel after another. With ramps (kBits > 0), it writes the
// outputs, which must have been cleared. Otherwise it writes the sums, without the bias. Inputs and
// outputs are kAcross apart. Lines are kDown apart, unless kRing, when the frame points to each.
//
// r0: input, less r1. r1: kAcross. r2: weights. r3 to r5: three of them. r6: an input. r7: spare.
// r8, r10 to r12, lr: sums. On the stack: lines to go or weights, the frame, channel.
template <int kPixels, int kTapsY, int kTapsX, int kStride, int kAcross, int kDown, bool kRing,
          int kScaleWords, int kHigh, int kBits>
TMBENCH_KERNEL void sum_sliding(const SlidingFrame* frame, const int8_t* weights) {
  TMBENCH_THUMB1_ARGUMENTS(frame, weights, nullptr, nullptr);
  asm volatile(
      TMBENCH_THUMB1_BEGIN TMBENCH_THUMB1_RAMP R"(
      @ Adds the product of r6 and a tap to the sum of the pixel that they belong to, if any.
      .macro product tap, weight
        .set .Lpixel, 0
        .irp sum, r8, r10, r11, r12, lr
          .if (\tap < .Lcount) && (.Lpixel < %c[pixels]) && (.Lpixel * %c[stride] + \tap == .Lcolumn)
            @ The last product may overwrite the input.
            .if (\tap < %c[stride]) || (.Lpixel == %c[pixels] - 1)
              muls r6, \weight, r6
              take \tap, \sum, r6
            .else
              movs r7, r6
              muls r7, \weight, r7
              take \tap, \sum, r7
            .endif
          .endif
          .set .Lpixel, .Lpixel + 1
        .endr
      .endm
      .macro take tap, sum, product
        .if .Lfresh && (.Lfirst + \tap == 0)
          mov \sum, \product
        .else
          add \sum, \product
        .endif
      .endm
      .macro load tap, weight
        .if \tap < .Lcount
          movs r7, #.Lweight + .Lfirst + \tap
          ldrsb \weight, [r2, r7]
        .endif
      .endm
      @ .Lat is the column that r0 points to.
      .macro line
        .set .Lfirst, 0
        .set .Lat, 0
        .rept (%c[taps_x] + 2) / 3
          .set .Lcount, %c[taps_x] - .Lfirst
          .if .Lcount > 3
            .set .Lcount, 3
          .endif
          load 0, r3
          load 1, r4
          load 2, r5
          .set .Lcolumn, 0
          .rept (%c[pixels] - 1) * %c[stride] + .Lcount
            .if .Lfirst + .Lcolumn - .Lat == 1
              adds r0, r0, r1
            .else
              advance r0, ((.Lfirst+.Lcolumn-.Lat)*%c[across]), r7
            .endif
            .set .Lat, .Lfirst + .Lcolumn
            ldrsb r6, [r0, r1]
            product 2, r5
            product 1, r4
            product 0, r3
            .set .Lcolumn, .Lcolumn + 1
          .endr
          .set .Lfirst, .Lfirst + 3
        .endr
      .endm

      .macro each_sum do
        .set .Lpixel, 0
        .irp sum, r8, r10, r11, r12, lr
          .if .Lpixel < %c[pixels]
            \do \sum
          .endif
          .set .Lpixel, .Lpixel + 1
        .endr
      .endm
      .macro begin sum
        mov \sum, r7
      .endm
      .macro output sum
        .if .Lpixel > 0
          adds r0, r0, r1
        .endif
        mov r2, \sum
        ramp r2, r7, r3, r4, r5, r6
      .endm

      sub sp, #36
      add r2, sp, #4
      ldm r0!, {r3-r6}
      stm r2!, {r3-r6}
      ldm r0!, {r3-r5}
      set_to r7, -%c[across]
      stm r2!, {r3-r5, r7}
      movs r2, r1
      rsbs r1, r7, #0
    1:
      .if %c[bits]
        ldr r0, [sp, #16]
        ldm r0!, {r7}
        str r0, [sp, #16]
        each_sum begin
      .elseif %c[taps_y] > 3
        movs r7, #0
        each_sum begin
      .endif
      .set .Lweight, 0
      .if %c[taps_y] <= 3
        .set .Lline, 0
        .rept %c[taps_y]
          .if %c[ring] || (.Lline == 0)
            ldr r0, [sp, #4 + 4 * .Lline]
            ldr r7, [sp, #32]
            adds r0, r0, r7
          .else
            advance r0, (%c[down]-.Lat*%c[across]), r7
          .endif
          .set .Lfresh, (.Lline == 0) && (%c[bits] == 0)
          line
          .set .Lweight, .Lweight + %c[taps_x]
          .set .Lline, .Lline + 1
        .endr
        adds r2, #.Lweight
      .else
        ldr r0, [sp, #4]
        ldr r7, [sp, #32]
        adds r0, r0, r7
        set_to r7, %c[taps_y]
      2:
        str r7, [sp]
        .set .Lfresh, 0
        line
        adds r2, #%c[taps_x]
        advance r0, (%c[down]-.Lat*%c[across]), r7
        ldr r7, [sp]
        subs r7, #1
        beq 3f
        b 2b
      3:
      .endif
      .if %c[bits]
        str r2, [sp]
        ldr r0, [sp, #20]
        ldm r0!, {r3-r6}
        .if %c[scale_words]
          str r0, [sp, #20]
        .endif
        ldr r0, [sp, #24]
        each_sum output
        ldr r2, [sp]
        ldr r0, [sp, #24]
        adds r0, #1
      .else
        ldr r0, [sp, #24]
        .set .Lpixel, 0
        .irp move, "r3, r8", "r4, r10", "r5, r11", "r6, r12", "r7, lr"
          .if .Lpixel < %c[pixels]
            mov \move
          .endif
          .set .Lpixel, .Lpixel + 1
        .endr
        .if %c[pixels] == 1
          stm r0!, {r3}
        .else
          stm r0!, {r3-r%c[last]}
        .endif
      .endif
      ldr r7, [sp, #28]
      cmp r0, r7
      beq 4f
      str r0, [sp, #24]
      ldr r7, [sp, #32]
      adds r7, #1
      str r7, [sp, #32]
      b 1b
    4:
      add sp, #36
      .irp name, ramp, product, take, load, line, each_sum, begin, output
        .purgem \name
      .endr
    )" TMBENCH_THUMB1_END
      : TMBENCH_THUMB1_REGISTERS
      : [pixels] "n"(kPixels), [last] "n"(kPixels + 2), [taps_y] "n"(kTapsY), [taps_x] "n"(kTapsX),
        [stride] "n"(kStride), [across] "n"(kAcross), [down] "n"(kDown), [ring] "n"(kRing ? 1 : 0),
        [scale_words] "n"(kScaleWords), [high] "n"(kHigh), [bits] "n"(kBits)
      : "r12", "cc", "memory");
}

}  // namespace tmbench

#endif
