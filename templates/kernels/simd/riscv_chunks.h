// The inner loop of engines/scalar_chunks.h, for 32-bit RISC-V.
//
// Each length of chunk has its own straight code, which ends by jumping to that of the next chunk.
// All layers share it, so that it is read from flash only once.
#pragma once

#include "../fixed_point.h"

namespace tmbench {

constexpr int kLongestChunk = 9;

// Returns where the code for a chunk of that length begins, in units of 16 bytes. The code for
// length 0 only returns. Each has room for three pairs of rows, without compressed instructions.
constexpr int chunk_code(int length) {
  return length <= 1 ? length : chunk_code(length - 1) + (68 * (length - 1) + 96 + 15) / 16;
}

}  // namespace tmbench

#if defined(__riscv_mul) && __riscv_xlen == 32 && !defined(__riscv_32e)
#define TMBENCH_RISCV_CHUNKS

namespace tmbench {

// Returns the address of the loop, which only add_chunks() can call. It does not run it.
//
// a0: tile. a1: weights. a2, a3: a word of the tile and a product, in turns. a4, a5: two weights.
// a6: the loop's address. a7: what a chunk starts at. For each pair and each of the two channels,
// t0 to t5: chunks. s1 to s6: totals. s7 to s11, t6: upper halves. s0 is left for a frame pointer.
template <int kPairs>
TMBENCH_KERNEL const void* chunk_loop() {
  const void* address;
  asm(R"(
      .option push
      .option norelax
      .macro each_pair do
        \do 0, t0, t1, s1, s2, s7, s8
        .if %[pairs] > 1
          \do 1, t2, t3, s3, s4, s9, s10
        .endif
        .if %[pairs] > 2
          \do 2, t4, t5, s5, s6, s11, t6
        .endif
      .endm
      .macro take chunk, product
        .if .Lposition == 0
          add \chunk, \product, a7
        .else
          add \chunk, \chunk, \product
        .endif
      .endm
      # Each load comes two instructions or more before its use.
      .macro multiply_word word, spare, pair, chunk0, chunk1
        .set .Lmore, .Lposition + 1 - .Llength
        mul \spare, \word, a4
        take \chunk0, \spare
        .if (\pair + 1 < %[pairs]) || .Lmore
          lw \spare, 4 * (.Lposition * %[pairs] + \pair + 1)(a0)
        .endif
        .if (\pair + 1 == %[pairs]) && .Lmore
          lb a4, 2 * .Lposition + 3(a1)
        .elseif \pair + 1 == %[pairs]
          lbu a4, 2 * .Lposition + 3(a1)
        .endif
        mul \word, \word, a5
        .if (\pair + 1 == %[pairs]) && .Lmore
          lb a5, 2 * .Lposition + 4(a1)
        .endif
        take \chunk1, \word
      .endm
      .macro multiply pair, chunk0, chunk1, others:vararg
        .if (.Lposition * %[pairs] + \pair) & 1
          multiply_word a3, a2, \pair, \chunk0, \chunk1
        .else
          multiply_word a2, a3, \pair, \chunk0, \chunk1
        .endif
      .endm
      .macro part pair, chunk0, chunk1, total0, total1, upper0, upper1
        add \total0, \total0, \chunk0
        add \total1, \total1, \chunk1
        srai \chunk0, \chunk0, 16
        srai \chunk1, \chunk1, 16
        add \upper0, \upper0, \chunk0
        add \upper1, \upper1, \chunk1
      .endm

      lla %[address], 2f
      j 3f
      .balign 4
    2:
      ret
      .set .Lcode, 1
      .set .Llength, 1
      .rept %[longest]
        .org 2b + 16 * .Lcode
        lw a2, 0(a0)
        lb a4, 1(a1)
        lb a5, 2(a1)
        .set .Lposition, 0
        .rept .Llength
          each_pair multiply
          .set .Lposition, .Lposition + 1
        .endr
        slli a4, a4, 4
        add a4, a4, a6
        addi a0, a0, 4 * %[pairs] * .Llength
        addi a1, a1, 2 * .Llength + 1
        each_pair part
        jr a4
        .set .Lcode, .Lcode + (68 * .Llength + 96 + 15) / 16
        .set .Llength, .Llength + 1
      .endr
    3:
      .irp name, each_pair, take, multiply_word, multiply, part
        .purgem \name
      .endr
      .option pop
    )"
      : [address] "=r"(address)
      : [pairs] "n"(kPairs), [longest] "n"(kLongestChunk));
  return address;
}

// Adds up one block of two channels. `first` and `second` point to each channel's starting total
// and upper half. Returns the next block's weights.
template <int kPairs>
TMBENCH_INLINE const int8_t* add_chunks(const void* loop, const int32_t* tile,
                                        const int8_t* weights, const int32_t* first,
                                        const int32_t* second, int32_t (&totals)[6],
                                        int32_t (&uppers)[6]) {
  const int32_t total0 = first[0], upper0 = first[1], total1 = second[0], upper1 = second[1];
  const void* const code = static_cast<const char*>(loop) + 16 * static_cast<uint8_t>(*weights);
  register const void* a0 asm("a0") = tile;
  register const int8_t* a1 asm("a1") = weights;
  register const void* a4 asm("a4") = code;
  register const void* a6 asm("a6") = loop;
  register int32_t a7 asm("a7") = 1 << 15;
  register int32_t s1 asm("s1") = total0, s2 asm("s2") = total1;
  register int32_t s7 asm("s7") = upper0, s8 asm("s8") = upper1;
  register int32_t s3 asm("s3"), s4 asm("s4"), s5 asm("s5"), s6 asm("s6");
  register int32_t s9 asm("s9"), s10 asm("s10"), s11 asm("s11"), t6 asm("t6");
  asm volatile(R"(
      .if %[pairs] > 1
        mv s3, s1
        mv s4, s2
        mv s9, s7
        mv s10, s8
      .endif
      .if %[pairs] > 2
        mv s5, s1
        mv s6, s2
        mv s11, s7
        mv t6, s8
      .endif
      jalr a4
    )"
               : "+r"(a0), "+r"(a1), "+r"(a4), "+r"(s1), "+r"(s2), "=r"(s3), "=r"(s4), "=r"(s5),
                 "=r"(s6), "+r"(s7), "+r"(s8), "=r"(s9), "=r"(s10), "=r"(s11), "=r"(t6)
               : "r"(a6), "r"(a7), [pairs] "n"(kPairs)
               : "ra", "a2", "a3", "a5", "t0", "t1", "t2", "t3", "t4", "t5", "memory");
  totals[0] = s1, totals[1] = s2, totals[2] = s3, totals[3] = s4, totals[4] = s5, totals[5] = s6;
  uppers[0] = s7, uppers[1] = s8, uppers[2] = s9, uppers[3] = s10, uppers[4] = s11, uppers[5] = t6;
  return a1 + 1;
}

}  // namespace tmbench

#endif
