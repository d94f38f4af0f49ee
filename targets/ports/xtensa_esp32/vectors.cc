// The reset and exception vectors of QEMU's de233_fpu, which stands in for an ESP32's core.
#include "fault_entry.h"

// ICOUNT counts instructions outside exceptions, and raises the debug exception as it wraps.
// The counting code leaves out the functions named tmbench_twin..., and the namespace of twins.
asm(R"(
  .set .Lcpenable, 224
  .set .Lexcsave6, 214

  .pushsection .vectors, "ax"
  .begin no-transform
  .global tmbench_reset
tmbench_reset:
  j .Lreset
  .org 0x280
  j .Lwrapped
  .org 0x300
  .type tmbench_twin_vector, @function
tmbench_twin_vector:
  j tmbench_twin_trap
  .size tmbench_twin_vector, . - tmbench_twin_vector
  .org 0x3C0
  j .Lfault
  .end no-transform
  .org 0x400
  .literal_position

  # Sets the rights to the 512 MiB from `start`, which way 6 of the MMU maps to themselves.
  .macro allow start, rights
    movi a2, \start + \rights
    movi a3, \start + 6
    wdtlb a2, a3
    witlb a2, a3
  .endm

.Lreset:
  allow 0x00000000, 12  # no access
  allow 0x20000000, 12
  allow 0x40000000, 1  # no writing, which guards the stack at the start of the RAM
  movi a0, tmbench_reset
  wsr a0, vecbase
  movi a1, tmbench_stack_top
  movi a0, 1
  tmbench_wsr a0, .Lcpenable
  movi a0, 0
  tmbench_wsr a0, 2  # LCOUNT
  wsr a0, icount
  wsr a0, ps
  movi a0, 1
  wsr a0, icountlevel
  isync
  call0 tmbench_start

.Lwrapped:
  tmbench_wsr a2, .Lexcsave6
  wsr a3, excsave2
  movi a2, tmbench_wraps
  l32i a3, a2, 0
  addi a3, a3, 1
  s32i a3, a2, 0
  movi a2, 0
  wsr a2, icount
  rsr a3, excsave2
  tmbench_rsr a2, .Lexcsave6
  rfi 6

  .align 4
  .type tmbench_twin_trap, @function
tmbench_twin_trap:
  wsr a0, excsave1
  movi a0, .Lregisters
  .irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    s32i a\number, a0, 4 * \number
  .endr
  rsr a2, excsave1
  s32i a2, a0, 0
  rsr a12, sar
  mov a1, a0
  mov a2, a0
  call0 tmbench_twin_run
  mov a0, a1
  l32i a1, a0, 4
  beqz a2, .Lfault
  wsr a12, sar
  .irp number, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0
    l32i a\number, a0, 4 * \number
  .endr
  rfe
  .size tmbench_twin_trap, . - tmbench_twin_trap

.Lfault:
  )" TMBENCH_XTENSA_FAULT_ENTRY R"(
  .popsection

  .pushsection .bss.tmbench_twin_stack, "aw", @nobits
  .align 16
  .space 1024
.Lregisters:
  .space 64
  .popsection
)");
