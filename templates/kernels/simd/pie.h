// What the kernels for PIE, the ESP32-S3's vector unit, have in common.
//
// The compiler knows nothing of the vector registers, so they keep their values from one asm
// statement to the next. ESP-IDF saves them for each task, but not for an interrupt's handler.
#pragma once

#include "../sums.h"

namespace tmbench {

// A vector access ignores the low four bits of its address, but scratch starts at a multiple of 8.
// Returns its first multiple of 16.
TMBENCH_INLINE int8_t* for_vectors(int8_t* scratch) {
  return scratch + (reinterpret_cast<uintptr_t>(scratch) & 8);
}

// Fills `count` vectors, or their low halves. The runs that it reads are kStep apart, and start at
// multiples of 8.
template <int kBytes, int kStep>
TMBENCH_INLINE void copy_to_vectors(const int8_t* from, int8_t* to, int count) {
  static_assert(kBytes == 8 || kBytes == 16);
#define TMBENCH_LOAD(vector) \
  ".if %[both]\n"            \
  "  ee.vld.l.64.xp " vector \
  ", %[from], %[half]\n"     \
  "  ee.vld.h.64.xp " vector \
  ", %[from], %[rest]\n"     \
  ".else\n"                  \
  "  ee.vld.l.64.xp " vector \
  ", %[from], %[rest]\n"     \
  ".endif\n"
  // It copies two at a time, so that no store waits for its load.
  asm volatile("bbci %[count], 0, 1f\n" TMBENCH_LOAD("q0")
               "ee.vst.128.ip q0, %[to], 16\n"
               "1: srli %[count], %[count], 1\n"
               "loopnez %[count], 2f\n" TMBENCH_LOAD("q0") TMBENCH_LOAD("q1")
               "ee.vst.128.ip q0, %[to], 16\n"
               "ee.vst.128.ip q1, %[to], 16\n"
               "2:"
      : [from] "+&r"(from), [to] "+&r"(to), [count] "+&r"(count)
      : [half] "r"(8), [rest] "r"(kStep + 8 - kBytes), [both] "n"(kBytes == 16)
      : "memory");
#undef TMBENCH_LOAD
}

inline bool same_bytes(const int8_t* found, const int8_t* expected, size_t size) {
  return __builtin_memcmp(found, expected, size) == 0;
}

// A channel whose bias or scale does not fit the quick rescaling that the assembly does.
struct UnusualChannel {
  int32_t number, bias, scale[2];

  template <typename P>
  TMBENCH_INLINE int8_t output(int32_t sum) const {
    return to_output<P>(wrapping_add(sum, bias), scale);
  }
};

// Returns the entry at `index` of a table of such channels.
TMBENCH_INLINE UnusualChannel unusual_channel(const int32_t* table, int index) {
  table += 4 * index;
  return {table[0], table[1], {table[2], table[3]}};
}

}  // namespace tmbench
