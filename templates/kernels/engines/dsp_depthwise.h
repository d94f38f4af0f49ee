// int8 depthwise convolution with the DSP extension.
#pragma once

#include "../depthwise.h"
#include "../simd/dsp.h"

namespace tmbench {

struct DspDepthwise;

// Computes four channels at a time. A step does two taps: 8 products in 18 instructions.
//
// A step's weights are two channels at one tap and at the next, then the other two likewise. An
// odd last tap has one word. A pass of the loop takes P::unit taps. The table holds a block's
// biases, then each multiplier and shift. If the channels do not divide by four, the last block
// overlaps the one before. A block visits several pixels in turn, so that its weights stay in the
// flash's cache.
template <typename P>
struct DepthwiseLine<P, DspDepthwise> {
  static TMBENCH_INLINE void run(const int8_t* input, const int8_t* weights, const int32_t*,
                                 const int32_t* table, int8_t* output) {
    constexpr int kWhole = P::output_width / P::together * P::together;
    TMBENCH_UNROLL_BY(1)
    for (int x = 0; x < kWhole; x += P::together) {
      pixels<P::together>(input + x * P::stride_x * P::channels, weights, table,
                          output + x * P::channels);
    }
    if constexpr (kWhole < P::output_width) {
      pixels<P::output_width - kWhole>(input + kWhole * P::stride_x * P::channels, weights, table,
                                       output + kWhole * P::channels);
    }
  }

  // r4 to r7: sums. r8 to r12: operands. r0 is .Lat bytes past the block's first tap.
  // lr: pixels left, and above them passes left. On the stack: blocks left.
  template <int kPixels>
  static TMBENCH_KERNEL void pixels(const void* input, const void* weights, const void* table,
                                    void* output) {
    constexpr int kBlocks = (P::channels + 3) / 4;
    TMBENCH_ARGUMENTS(input, weights, table, output);
    asm volatile(
        TMBENCH_BEGIN TMBENCH_DSP_OUTPUT_MACROS R"(
      .macro load_tap to
        .set .Ly, .Ltap / %c[taps_x]
        .set .Loffset, .Ly * %c[down] + (.Ltap - .Ly * %c[taps_x]) * %c[across]
        .if .Loffset - .Lat > 4095
          advance r0, (.Loffset - .Lat)
          .set .Lat, .Loffset
        .endif
        ldr.w \to, [r0, #.Loffset - .Lat]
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
      set_to r4, %c[blocks]
    1:
      push {r4}
      .if %c[overlap]
        cmp r4, #1
        itt eq
        subeq r0, #%c[overlap]
        subeq r3, #%c[overlap]
      .endif
      set_to lr, %c[pixels]
      .balign 4
    2:
      ldm.w r2, {r4-r7}
      .if %c[passes] > 1
        add lr, lr, #%c[passes] << 24
      .endif
    3:
      .set .Lat, 0
      .set .Ltap, 0
      .rept %c[unit] / 2
        load_tap r10
        load_tap r11
        ldr r9, [r1], #4
        pkhbt r8, r10, r11, lsl #16
        pkhtb r10, r11, r10, asr #16
        two_channels r8, r9, r4, r5
        ldr r9, [r1], #4
        two_channels r10, r9, r6, r7
      .endr
      .if %c[unit] & 1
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
      .if %c[passes] > 1
        advance r0, (%c[down]-.Lat)
        sub lr, lr, #1 << 24
        tst lr, #0xFF << 24
        bne.w 3b
        .set .Lat, %c[passes] * %c[down]
      .endif
      ldr r8, [r2, #16]
      ldr r9, [r2, #20]
      ldr r10, [r2, #24]
      ldr r11, [r2, #28]
      to_output r4, r8, r9, r12
      to_output r5, r10, r11, r12
      ldr r8, [r2, #32]
      ldr r9, [r2, #36]
      ldr r10, [r2, #40]
      ldr r11, [r2, #44]
      store r4, r3, 0
      store r5, r3, 1
      to_output r6, r8, r9, r12
      to_output r7, r10, r11, r12
      store r6, r3, 2
      store r7, r3, 3
      advance r0, (%c[stride]-.Lat)
      advance r1, (-4*%c[passes]*%c[unit])
      advance r3, %c[channels]
      subs lr, #1
      bne 2b
      advance r0, (4-%c[pixels]*%c[stride])
      advance r1, (4*%c[passes]*%c[unit])
      adds r2, #48
      advance r3, (4-%c[pixels]*%c[channels])
      pop {r4}
      subs r4, #1
      bne 1b
      pop {r4-r11, lr}
      .purgem load_tap
      .purgem two_channels
    )" TMBENCH_DSP_OUTPUT_END TMBENCH_END
        : TMBENCH_ARGUMENT_REGISTERS
        : [pixels] "n"(kPixels), [blocks] "n"(kBlocks), [overlap] "n"(4 * kBlocks - P::channels),
          [unit] "n"(P::unit), [passes] "n"(P::taps_y * P::taps_x / P::unit),
          [channels] "n"(P::channels), [taps_x] "n"(P::taps_x), [down] "n"(P::tap_step_y),
          [across] "n"(P::tap_step_x), [stride] "n"(P::stride_x * P::channels),
          TMBENCH_DSP_OUTPUT(P)
        : "r12", "cc", "memory");
  }
};

}  // namespace tmbench
