// What the engines for the DSP extension (Cortex-M4, M7, M33) share. The extension multiplies two
// pairs of 16-bit values in one instruction.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../fixed_point.h"
#include "assembly.h"
#include "dsp_bytes.h"

// The macros `scale`, `round`, `saturate` and `store` turn a sum into an output, and `to_output`
// does the first three. The table holds twice the multiplier, less 2^32, so SMMLAR adds the sum
// back. The shift leaves the last bit that it drops in the carry flag, which ADC then rounds with.
//
// The shift's low byte is a right shift. Without P::shifts_right it may be 0, its high byte is a
// left shift, and the macros need a spare register.
#define TMBENCH_DSP_OUTPUT_MACROS                    \
  ".macro scale sum, multiplier, shift, spare\n"     \
  "  .if %c[shifts_right] == 0\n"                    \
  "    lsr \\spare, \\shift, #24\n"                  \
  "    lsl \\sum, \\sum, \\spare\n"                  \
  "  .endif\n"                                       \
  "  smmlar \\sum, \\sum, \\multiplier, \\sum\n"     \
  ".endm\n"                                          \
  ".macro round sum, shift, spare\n"                 \
  "  .if %c[shifts_right] == 0\n"                    \
  "    lsls \\spare, \\shift, #24\n"                 \
  "    it ne\n"                                      \
  "    addne \\sum, \\sum, \\sum, asr #31\n"         \
  "  .elseif %c[rectified] == 0\n"                   \
  "    add \\sum, \\sum, \\sum, asr #31\n"           \
  "  .endif\n"                                       \
  "  asrs.w \\sum, \\sum, \\shift\n"                 \
  "  adc \\sum, \\sum, #%c[zero]\n"                  \
  ".endm\n"                                          \
  ".macro saturate sum\n"                            \
  "  ssat \\sum, #8 * %c[size], \\sum\n"             \
  "  .if %c[low] > -128\n"                           \
  "    cmp \\sum, #%c[low]\n"                        \
  "    it lt\n"                                      \
  "    movlt \\sum, #%c[low]\n"                      \
  "  .endif\n"                                       \
  "  .if %c[high] < 127\n"                           \
  "    cmp \\sum, #%c[high]\n"                       \
  "    it gt\n"                                      \
  "    movgt \\sum, #%c[high]\n"                     \
  "  .endif\n"                                       \
  ".endm\n"                                          \
  ".macro to_output sum, multiplier, shift, spare\n" \
  "  scale \\sum, \\multiplier, \\shift, \\spare\n"  \
  "  round \\sum, \\shift, \\spare\n"                \
  "  saturate \\sum\n"                               \
  ".endm\n"                                          \
  ".macro store sum, base, index\n"                  \
  "  .if %c[size] == 1\n"                            \
  "    strb.w \\sum, [\\base, #\\index]\n"           \
  "  .else\n"                                        \
  "    strh.w \\sum, [\\base, #2 * \\index]\n"       \
  "  .endif\n"                                       \
  ".endm\n"

#define TMBENCH_DSP_OUTPUT_END \
  ".irp name, scale, round, saturate, to_output, store\n .purgem \\name\n .endr\n"

#define TMBENCH_DSP_OUTPUT(P)                                                                    \
  [shifts_right] "n"(P::shifts_right), [rectified] "n"(P::rectified), [zero] "n"(P::zero_point), \
      [low] "n"(P::low), [high] "n"(P::high), [size] "n"(sizeof(typename P::Output))
