// What the functions in Thumb-2 assembly share.
//
// Each is a function that holds one asm statement and nothing else. It takes its arguments in r0
// to r3 and saves the other registers itself, so it builds at any optimisation level, with or
// without a frame pointer, and the compiler's wrong guess at its length does no harm.
#pragma once

namespace tmbench {

// The assembly uses r8 to r11 without telling the compiler. If a build reserves one of them,
// interrupts would see a wrong value in it. No macro reveals such a build, but this function then
// fails to compile. Nothing calls it.
__attribute__((used)) inline void needs_every_register() {
  int a, b, c, d;
  asm volatile("@ Build without -ffixed-r9 and -msingle-pic-base, or export with --kernels portable"
               : "=h"(a), "=h"(b), "=h"(c), "=h"(d)
               :
               : "r12", "lr");
}

}  // namespace tmbench

#define TMBENCH_ARGUMENTS(a, b, c, d)      \
  register const void* r0 asm("r0") = (a); \
  register const void* r1 asm("r1") = (b); \
  register const void* r2 asm("r2") = (c); \
  register const void* r3 asm("r3") = (d)

#define TMBENCH_ARGUMENT_REGISTERS "+r"(r0), "+r"(r1), "+r"(r2), "+r"(r3)

// Assembler macros that take a constant of any size: `set_to reg, n` and `advance reg, n`.
// `when condition, instruction` is an .if of one line.
#define TMBENCH_BEGIN                                    \
  ".macro when condition, op:vararg\n"                   \
  "  .if \\condition\n"                                  \
  "    \\op\n"                                           \
  "  .endif\n"                                           \
  ".endm\n"                                              \
  ".macro set_to reg, n\n"                               \
  "  movw \\reg, #(\\n) & 0xFFFF\n"                      \
  "  .if ((\\n) >> 16) & 0xFFFF\n"                       \
  "    movt \\reg, #((\\n) >> 16) & 0xFFFF\n"            \
  "  .endif\n"                                           \
  ".endm\n"                                              \
  ".macro in_parts op, reg, n\n"                         \
  "  .irp part, 0xFFF, 0xFF000, 0xFF00000, 0x70000000\n" \
  "    .if (\\n) & \\part\n"                             \
  "      \\op \\reg, \\reg, #(\\n) & \\part\n"           \
  "    .endif\n"                                         \
  "  .endr\n"                                            \
  ".endm\n"                                              \
  ".macro advance reg, n\n"                              \
  "  .if (\\n) < 0\n"                                    \
  "    in_parts sub, \\reg, -(\\n)\n"                    \
  "  .else\n"                                            \
  "    in_parts add, \\reg, \\n\n"                       \
  "  .endif\n"                                           \
  ".endm\n"

#define TMBENCH_END ".purgem when\n .purgem set_to\n .purgem in_parts\n .purgem advance\n"
