// int8 products with Helium, for any shift and without scratch.
#pragma once

#include "../product.h"
#include "../simd/helium.h"

namespace tmbench {

struct HeliumRows;

// Multiplies two rows, which it reads where they are, by four channels. That takes 14 instructions
// for 128 products.
//
// A step takes 16 positions, and in the weights is a vector for each channel. The table holds, for
// each block, a vector of biases and then what `rescale` reads. If all channels have one scale,
// that comes once, before all the biases.
template <typename P>
struct Product<P, HeliumRows> : Unstaged {
  template <int kRows, int kLanes, int kBlocks>
  static TMBENCH_INLINE void run(const int8_t* const* rows, const int8_t* weights, const int32_t*,
                                 const int32_t* table, typename P::Output* output) {
    blocks<kRows, kLanes, kBlocks>(rows, weights, table, output);
  }

  // The sums are in the even registers, as VMLADAV demands. r1 and r3 point to the rows, r5 to the
  // output, r9 to the weights and r11 to the table, and r7 counts the blocks. The stack holds the
  // starts of both rows and of the table, and r7 while that counts the steps of a long row.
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

}  // namespace tmbench
