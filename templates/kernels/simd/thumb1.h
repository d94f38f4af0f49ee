// What the loops in Thumb-1 assembly share. They are for the Cortex-M0 and M0+, where compilers
// make little use of the high registers.
//
// Each is a function that holds one asm statement and nothing else, as assembly.h explains. None
// touches r9, which some builds reserve.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../outputs.h"

#if defined(__thumb__) && !defined(__thumb2__)
#define TMBENCH_THUMB1

#define TMBENCH_THUMB1_ARGUMENTS(a, b, c, d) \
  register const void* r0 asm("r0") = (a);   \
  register const void* r1 asm("r1") = (b);   \
  register const void* r2 asm("r2") = (c);   \
  register const void* r3 asm("r3") = (d)

#define TMBENCH_THUMB1_REGISTERS "+l"(r0), "+l"(r1), "+l"(r2), "+l"(r3)

// This saves eight words on the stack. The assembler macros `set_to reg, n` and
// `advance reg, n, spare` take a constant of any size.
#define TMBENCH_THUMB1_BEGIN                 \
  ".syntax unified\n"                        \
  ".macro set_to reg, n\n"                   \
  "  .if (\\n) < 0\n"                        \
  "    set_to \\reg, -(\\n)\n"               \
  "    rsbs \\reg, \\reg, #0\n"              \
  "  .elseif (\\n) < 256\n"                  \
  "    movs \\reg, #(\\n)\n"                 \
  "  .else\n"                                \
  "    set_to \\reg, ((\\n)>>8)\n"           \
  "    lsls \\reg, \\reg, #8\n"              \
  "    .if (\\n) & 255\n"                    \
  "      adds \\reg, #(\\n) & 255\n"         \
  "    .endif\n"                             \
  "  .endif\n"                               \
  ".endm\n"                                  \
  ".macro advance reg, n, spare\n"           \
  "  .if ((\\n) > 255) || ((\\n) < -255)\n"  \
  "    set_to \\spare, \\n\n"                \
  "    adds \\reg, \\reg, \\spare\n"         \
  "  .elseif (\\n) > 0\n"                    \
  "    adds \\reg, #(\\n)\n"                 \
  "  .elseif (\\n) < 0\n"                    \
  "    subs \\reg, #-(\\n)\n"                \
  "  .endif\n"                               \
  ".endm\n"                                  \
  "push {r4-r7, lr}\n"                       \
  "mov r4, r8\n mov r5, r10\n mov r6, r11\n" \
  "push {r4-r6}\n"

#define TMBENCH_THUMB1_END                   \
  "pop {r4-r6}\n"                            \
  "mov r8, r4\n mov r10, r5\n mov r11, r6\n" \
  "ldr r0, [sp, #16]\n mov lr, r0\n"         \
  "pop {r4-r7}\n add sp, #4\n"               \
  ".purgem set_to\n .purgem advance\n"

#ifdef TMBENCH_WORST_CASE  // this build only times the slowest case: every sum is on its ramp
#define TMBENCH_THUMB1_SIGN_OF_D "movs \\d, #0\n"
#else
#define TMBENCH_THUMB1_SIGN_OF_D "cmp \\d, #0\n"
#endif

// The macro `ramp` does what RampOutputs::write_cleared() does. It writes to where r0 points, and
// changes `d` and `spare`. Only `start` and `end` may be high registers. The asm statement must
// have operands named high and bits.
#define TMBENCH_THUMB1_RAMP                                                      \
  ".macro ramp d, spare, whole, fraction, start, end\n" TMBENCH_THUMB1_SIGN_OF_D \
  "  bmi 9f\n"                                                                   \
  "  movs \\spare, #%c[high] & 255\n"                                            \
  "  cmp \\d, \\end\n"                                                           \
  "  bhs 8f\n"                                                                   \
  "  movs \\spare, \\d\n"                                                        \
  "  muls \\spare, \\fraction, \\spare\n"                                        \
  "  lsrs \\spare, \\spare, #%c[bits]\n"                                         \
  "  muls \\d, \\whole, \\d\n"                                                   \
  "  adds \\spare, \\spare, \\d\n"                                               \
  "  add \\spare, \\start\n"                                                     \
  "  lsrs \\spare, \\spare, #24\n"                                               \
  "8:\n"                                                                         \
  "  strb \\spare, [r0]\n"                                                       \
  "9:\n"                                                                         \
  ".endm\n"

namespace tmbench {

// The loops leave the sums of this many channels on the stack, for write_outputs().
constexpr int kBatch = 8;

struct OutputTables {
  const int32_t* bias;
  const int32_t* scales;
  int32_t (*exact)(int32_t, const int32_t*);
};

// Does what ChannelOutputs::estimated() does, for the first kRows of each channel's kSums sums.
//
// r0: sums. r2: output. r3: multiplier. r4: rounding. r5: limit of the estimate. r7: bias. r8: step
// between rows. r10: scales. r11: biases. r1, r6, r12: spare. On the stack: exact, end of the sums.
template <int kRows, int kSums, int kStep, int kScaleWords, int kLow, int kHigh, int kZeroPoint>
TMBENCH_KERNEL void estimate_outputs(const int32_t* sums, const OutputTables* tables, void* output,
                                     const int32_t* end) {
  TMBENCH_THUMB1_ARGUMENTS(sums, tables, output, end);
  asm volatile(
      TMBENCH_THUMB1_BEGIN R"(
      ldm r1!, {r4-r6}
      mov r11, r4
      mov r10, r5
      push {r3}
      push {r6}
      set_to r1, %c[step]
      mov r8, r1
      b 1f

      @ This subroutine puts the last sum's exact output, less the lowest output, in r1.
    8:
      push {r0, r2, r3, lr}
      subs r0, #4
      ldr r0, [r0]
      adds r0, r0, r7
      mov r1, r10
      subs r1, #4 * %c[scale_words]
      ldr r2, [sp, #16]
      blx r2
      movs r1, r0
      advance r1, -(%c[low]), r0
      pop {r0, r2, r3, pc}

    1:
      mov r1, r11
      ldm r1!, {r7}
      mov r11, r1
      mov r1, r10
      ldm r1!, {r3, r6}
      .if %c[scale_words]
        mov r10, r1
      .endif
      lsrs r3, r3, #8
      lsrs r3, r6
      movs r4, #1
      lsls r4, r4, #22
      subs r1, r4, #1
      lsrs r1, r6
      adds r4, r4, r1
      movs r5, #255
      lsls r5, r6
      lsls r5, r5, #1
      .rept %c[rows]
        ldm r0!, {r6}
        .if %c[low] == %c[zero_point]
          movs r1, #0
          adds r6, r6, r7
          bmi 3f
        .else
          adds r6, r6, r7
          asrs r1, r6, #31
          eors r6, r1
          subs r6, r6, r1
          mov r12, r1
        .endif
        cmp r6, r5
        bhs 2f
        movs r1, r3
        muls r1, r6, r1
        adds r1, r1, r4
        adds r6, r6, r1
        lsrs r1, r1, #23
        lsrs r6, r6, #23
        cmp r6, r1
        bne 2f
        .if %c[low] != %c[zero_point]
          mov r6, r12
          eors r1, r6
          subs r1, r1, r6
          advance r1, (%c[zero_point]-(%c[low])), r6
        .endif
        cmp r1, #%c[high] - (%c[low])
        bls 3f
        .if %c[low] == %c[zero_point]
          movs r1, #%c[high] - (%c[low])
        .else
          mvns r6, r1
          asrs r6, r6, #31
          movs r1, #%c[high] - (%c[low])
          ands r1, r6
        .endif
        b 3f
      2:
        bl 8b
      3:
        advance r1, %c[low], r6
        strb r1, [r2]
        add r2, r8
      .endr
      advance r0, (4*(%c[sums]-%c[rows])), r1
      advance r2, (1-%c[rows]*%c[step]), r1
      ldr r1, [sp, #4]
      cmp r0, r1
      beq 4f
      b 1b
    4:
      add sp, #8
    )" TMBENCH_THUMB1_END
      : TMBENCH_THUMB1_REGISTERS
      : [rows] "n"(kRows), [sums] "n"(kSums), [step] "n"(kStep), [scale_words] "n"(kScaleWords),
        [low] "n"(kLow), [high] "n"(kHigh), [zero_point] "n"(kZeroPoint)
      : "r12", "cc", "memory");
}

// Writes kRows outputs, kStep apart, for each of `count` channels. A channel has kSums sums, which
// lack its bias.
template <typename P, int kRows, int kSums, int kStep>
TMBENCH_INLINE void write_outputs(const int32_t* sums, int count, const int32_t* bias,
                                  const int32_t* scales, typename P::Output* output) {
  if constexpr (kEstimates<P>) {
    const OutputTables tables = {bias, scales, exact_output<P>};
    estimate_outputs<kRows, kSums, kStep, P::scale_words, P::low, P::high, P::zero_point>(
        sums, &tables, output, sums + count * kSums);
  } else {
    for (int channel = 0; channel < count; ++channel) {
      TMBENCH_UNROLL_BY(1)
      for (int row = 0; row < kRows; ++row) {
        const int32_t sum = wrapping_add(sums[channel * kSums + row], bias[channel]);
        output[row * kStep + channel] = to_output<P>(sum, scales + channel * P::scale_words);
      }
    }
  }
}

}  // namespace tmbench

#endif
