// The assembly that passes an exception to tmbench_fault(). Each core's vectors.cc holds it.
#pragma once

#include "bare_metal.h"

#define TMBENCH_XTENSA_FAULT_ENTRY    \
  "rsr a2, exccause\n"                \
  "rsr a3, epc1\n"                    \
  "rsr a4, excvaddr\n"                \
  "mov a5, a1\n"                      \
  "movi a1, " TMBENCH_FAULT_STACK_TOP \
  "\n"                                \
  "call0 tmbench_fault\n"
