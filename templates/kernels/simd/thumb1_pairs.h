// The inner loop of engines/scalar_pairs.h, for the Cortex-M0 and M0+.
#pragma once

#include "thumb1.h"

#ifdef TMBENCH_THUMB1

namespace tmbench {

// What the loop keeps on its stack, in this order.
struct PairsFrame {
  const int32_t* tile;
  const int32_t* bias;
  const int32_t* ramps;
  void* to;
  const void* end;  // of the first row's outputs, or of the sums
};

// Computes one channel after another. The weights are [step][kLanes][position]. With ramps
// (kBits > 0), it writes the outputs, which must have been cleared. Otherwise it writes 2 * kPairs
// sums for each channel, without the bias. The carry of a shift rounds each chunk.
//
// The address of a step's weights is r0 + r1. With three pairs and twelve lanes, the tile and the
// weights move on by equal distances, so r1 stays as it is.
//
// r0: tile. r2, r3: a step's weights. r4, r5: its words. r8, r10, r11: totals. r6, r7, r12: upper
// halves. lr: end of the loop. On the stack: r12's start, end of the loop, the frame.
template <int kRows, int kSteps, int kLanes, int kStep, int kScaleWords, int kHigh, int kBits>
TMBENCH_KERNEL void sum_pairs(const PairsFrame* frame, const int8_t* weights) {
  TMBENCH_THUMB1_ARGUMENTS(frame, weights, nullptr, nullptr);
  asm volatile(TMBENCH_THUMB1_BEGIN TMBENCH_THUMB1_RAMP R"(
      .set .Lpairs, (%c[rows] + 1) / 2
      .set .Ldrift, 2 * %c[lanes] - 8 * .Lpairs
      @ .Lbody is the number of steps in the loop. Up to 16 steps are written out, without a loop.
      .set .Lbody, 8
      .set .Llooped, 0
      .if %c[steps] > 16
        .set .Llooped, %c[steps] / .Lbody * .Lbody
      .endif
      .macro chunk total
        ldm r0!, {r4, r5}
        muls r4, r2, r4
        muls r5, r3, r5
        adds r4, r4, r5
        add \total, r4
        asrs r4, r4, #16
      .endm
      .macro steps count
        .rept \count
          ldrsh r3, [r1, r0]
          advance r1, .Ldrift, r4
          sxtb r2, r3
          asrs r3, r3, #8
          chunk r8
          adcs r6, r4
          .if .Lpairs > 1
            chunk r10
            adcs r7, r4
          .endif
          .if .Lpairs > 2
            @ A high register cannot take the carry, and none holds a zero. r12 starts at minus
            @ the sum of what is added instead.
            chunk r11
            adcs r4, r0
            add r12, r4
          .endif
        .endr
      .endm
      .macro unpair total, upper
        lsls r5, \upper, #16
        mov r4, \total
        subs r4, r4, r5
      .endm
      .macro output row, sum
        .if \row < %c[rows]
          .if \row > 0
            advance r0, %c[step], r5
          .endif
          ramp \sum, r5, r2, r3, lr, r8
        .endif
      .endm

      ldm r0!, {r2-r6}
      push {r2-r6}
      subs r1, r1, r2
      set_to r4, (%c[steps]+1)
      movs r5, #12
      muls r4, r5, r4
      adds r4, r4, r2
      set_to r5, -%c[steps]
      muls r4, r5, r4
      set_to r5, (8*.Lpairs*.Llooped)
      adds r5, r5, r2
      push {r4, r5}
    1:
      .if %c[bits]
        ldr r0, [sp, #12]
        ldm r0!, {r6}
        str r0, [sp, #12]
        lsls r2, r6, #16
        adds r2, r2, r6
      .else
        movs r6, #0
        movs r2, #0
      .endif
      mov r8, r2
      .if .Lpairs > 1
        movs r7, r6
        mov r10, r2
      .endif
      .if .Lpairs > 2
        ldr r4, [sp]
        adds r4, r4, r6
        mov r11, r2
        mov r12, r4
      .endif
      ldr r0, [sp, #8]
      .if .Llooped
        ldr r4, [sp, #4]
        mov lr, r4
      2:
        steps .Lbody
        cmp r0, lr
        beq 3f
        b 2b
      3:
      .endif
      steps (%c[steps]-.Llooped)
      .if %c[lanes] > 1
        advance r1, (2-%c[steps]*.Ldrift), r4
      .else
        advance r1, (8*.Lpairs*%c[steps]), r4
      .endif

      .if %c[bits]
        ldr r0, [sp, #16]
        ldm r0!, {r2-r5}
        .if %c[scale_words]
          str r0, [sp, #16]
        .endif
        mov lr, r4
        mov r4, r8
        mov r8, r5
        lsls r5, r6, #16
        subs r4, r4, r5
        ldr r0, [sp, #20]
        output 0, r4
        output 1, r6
        .if .Lpairs > 1
          unpair r10, r7
          output 2, r4
          output 3, r7
        .endif
        .if .Lpairs > 2
          mov r6, r12
          unpair r11, r6
          output 4, r4
          output 5, r6
        .endif
        ldr r0, [sp, #20]
        adds r0, #1
      .else
        ldr r0, [sp, #20]
        unpair r8, r6
        stm r0!, {r4, r6}
        .if .Lpairs > 1
          unpair r10, r7
          stm r0!, {r4, r7}
        .endif
        .if .Lpairs > 2
          mov r6, r12
          unpair r11, r6
          stm r0!, {r4, r6}
        .endif
      .endif
      ldr r3, [sp, #24]
      cmp r0, r3
      beq 4f
      str r0, [sp, #20]
      b 1b
    4:
      add sp, #28
      .irp name, ramp, chunk, steps, unpair, output
        .purgem \name
      .endr
    )" TMBENCH_THUMB1_END
               : TMBENCH_THUMB1_REGISTERS
               : [rows] "n"(kRows), [steps] "n"(kSteps), [lanes] "n"(kLanes), [step] "n"(kStep),
                 [scale_words] "n"(kScaleWords), [high] "n"(kHigh), [bits] "n"(kBits)
               : "r12", "cc", "memory");
}

}  // namespace tmbench

#endif
