// The inner loop of engines/scalar_fours.h.
#pragma once

#include "thumb1.h"

namespace tmbench {

#ifdef TMBENCH_THUMB1

// Adds kFours dot products to each sum, four channels at a time. Returns the next weights.
//
// r0: tile. r1: weights. r2 to r4: the tile's two factors and its constant. r5, r6: two channels'
// words. r7: spare. r8, r10 to r12: sums. lr: end of the loop. On the stack: tile, sums, their end.
template <int kFours>
TMBENCH_KERNEL const uint32_t* add_fours(const uint32_t* tile, const uint32_t* weights,
                                         int32_t* sums, int32_t* end) {
  TMBENCH_THUMB1_ARGUMENTS(tile, weights, sums, end);
  asm volatile(TMBENCH_THUMB1_BEGIN R"(
      .macro lane word, sum
        rev16 r7, \word
        muls \word, r2, \word
        muls r7, r3, r7
        adds r7, r7, \word
        adds r7, r7, r4
        asrs r7, r7, #16
        add \sum, r7
      .endm
      .macro fours count
        .rept \count
          ldm r0!, {r2-r4}
          ldm r1!, {r5, r6}
          lane r5, r8
          lane r6, r10
          ldm r1!, {r5, r6}
          lane r5, r11
          lane r6, r12
        .endr
      .endm

      push {r0, r2, r3}
      set_to r4, (%c[fours]/8*96)
      adds r4, r4, r0
      mov lr, r4
    1:
      ldm r2!, {r4-r7}
      mov r8, r4
      mov r10, r5
      mov r11, r6
      mov r12, r7
      .if %c[fours] >= 8
      2:
        fours 8
        cmp r0, lr
        beq 4f
        b 2b
      4:
      .endif
      fours (%c[fours]&7)
      ldr r2, [sp, #4]
      mov r4, r8
      mov r5, r10
      mov r6, r11
      mov r7, r12
      stm r2!, {r4-r7}
      ldr r3, [sp, #8]
      cmp r2, r3
      beq 3f
      str r2, [sp, #4]
      ldr r0, [sp]
      b 1b
    3:
      add sp, #12
      .purgem lane
      .purgem fours
    )" TMBENCH_THUMB1_END
               : TMBENCH_THUMB1_REGISTERS
               : [fours] "n"(kFours)
               : "r12", "cc", "memory");
  return static_cast<const uint32_t*>(r1);
}

#else

// The same function in C++, so that the code can be tested on another machine.
template <int kFours>
TMBENCH_KERNEL const uint32_t* add_fours(const uint32_t* tile, const uint32_t* weights,
                                         int32_t* sums, int32_t* end) {
  for (; sums != end; sums += 4) {
    for (int i = 0; i < 4 * kFours; ++i) {
      const uint32_t word = *weights++, *with = tile + i / 4 * 3;
      const uint32_t swapped = (word >> 8 & 0xFF00FF) | (word & 0xFF00FF) << 8;
      const auto both = static_cast<int32_t>(word * with[0] + swapped * with[1] + with[2]);
      sums[i % 4] = wrapping_add(sums[i % 4], both >> 16);
    }
  }
  return weights;
}

#endif

}  // namespace tmbench
