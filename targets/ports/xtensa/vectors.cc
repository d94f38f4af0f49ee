// The lx106's reset and exception vectors.
#include "fault_entry.h"

// ICOUNT counts instructions below interrupt level 2, and raises the debug exception as it wraps.
asm(R"(
  .pushsection .vectors, "ax"
  .begin no-transform
  .global tmbench_reset
tmbench_reset:
  j .Lreset
  .org 0x10
  j .Lwrapped
  .irp vector, 0x20, 0x30, 0x50, 0x70
    .org \vector
    j .Lfault
  .endr
  .end no-transform
  .org 0x80
  .literal_position

.Lreset:
  movi a0, tmbench_reset
  wsr a0, vecbase
  movi a1, tmbench_stack_top
  movi a0, 0
  wsr a0, icount
  wsr a0, ps
  movi a0, 2
  wsr a0, icountlevel
  isync
  call0 tmbench_start

.Lwrapped:
  wsr a2, excsave2
  wsr a3, excsave1
  movi a2, tmbench_wraps
  l32i a3, a2, 0
  addi a3, a3, 1
  s32i a3, a2, 0
  movi a2, 0
  wsr a2, icount
  rsr a3, excsave1
  rsr a2, excsave2
  rfi 2

.Lfault:
  )" TMBENCH_XTENSA_FAULT_ENTRY R"(
  .popsection
)");
