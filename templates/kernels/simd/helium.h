// Assembler macros with which engines/helium_rows.h turns sums into outputs.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "../fixed_point.h"
#include "assembly.h"

// `rescale table, a, b, scale, spare, one` rescales the sums in one or two vectors. It reads a
// vector of multipliers and a vector of shifts at `table`, and moves that register past them.
// Without P::shifts_right, a vector of left shifts comes first. VRSHL rounds halves up where TFLM
// rounds them away from zero, so 1 is subtracted from negative values before it.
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

// The operands that the macros read. `rounding` is 0 if some channel does not shift right, 1 if all
// do, and 2 if negative outputs are clamped too, so that their rounding does not matter.
#define TMBENCH_HELIUM_OUTPUT(P)                                                                \
  [rounding] "n"(P::shifts_right + P::rectified), [zero] "n"(P::zero_point), [low] "n"(P::low), \
      [high] "n"(P::high), [size] "n"(sizeof(typename P::Output)),                              \
      [clamps_low] "n"(P::low > (sizeof(typename P::Output) == 1 ? INT8_MIN : INT16_MIN)),      \
      [clamps_high] "n"(P::high < (sizeof(typename P::Output) == 1 ? INT8_MAX : INT16_MAX))
