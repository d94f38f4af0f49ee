// Copies and fills through Helium's vectors, which hold 16 bytes.
#pragma once

#include "../fixed_point.h"

namespace tmbench {

// If a run is not a whole number of vectors, its last vector overlaps the one before.
template <int kBytes>
struct Vectors {
  static constexpr int kWhole = kBytes / 16;
  static constexpr int kLoops = kWhole < 8 ? 0 : kWhole / 4;

  static TMBENCH_INLINE void copy(const void* source, void* destination) {
    auto* from = static_cast<const uint8_t*>(source);
    auto* to = static_cast<uint8_t*>(destination);
    TMBENCH_UNROLL_BY(1)
    for (int i = 0; i < kLoops; ++i) {
      TMBENCH_UNROLL
      for (int j = 0; j < 4; ++j) {
        asm volatile("vldrb.8 q0, [%0], #16\n vstrb.8 q0, [%1], #16"
                     : "+r"(from), "+r"(to)
                     :
                     : "q0", "memory");
      }
    }
    copy_rest<0, kBytes - 64 * kLoops>(from, to);
  }

  template <int kAt, int kEnd>
  static TMBENCH_INLINE void copy_rest(const uint8_t* from, uint8_t* to) {
    constexpr int kSize = kBytes < 16 ? 8 : 16;
    if constexpr (kAt < kEnd) {
      constexpr int kOffset = kAt + kSize < kEnd ? kAt : kEnd - kSize;
      if constexpr (kSize == 16) {
        asm volatile("vldrb.8 q0, [%0, #%c2]\n vstrb.8 q0, [%1, #%c2]"
                     :
                     : "r"(from), "r"(to), "n"(kOffset)
                     : "q0", "memory");
      } else {
        asm volatile("vldrb.u16 q0, [%0, #%c2]\n vstrb.16 q0, [%1, #%c2]"
                     :
                     : "l"(from), "l"(to), "n"(kOffset)
                     : "q0", "memory");
      }
      copy_rest<kAt + kSize, kEnd>(from, to);
    }
  }

  template <int kByte>
  static TMBENCH_INLINE void fill(void* destination) {
    int count = kWhole;
    asm volatile(
        "vmov.i8 q0, #%c[byte]\n"
        "1: vstrb.8 q0, [%[to]], #16\n"
        "subs %[count], #1\n"
        "bne 1b\n"
        ".if %c[rest]\n vstrb.8 q0, [%[to], #%c[rest] - 16]\n .endif"
        : [to] "+r"(destination), [count] "+r"(count)
        : [byte] "n"(kByte), [rest] "n"(kBytes % 16)
        : "q0", "cc", "memory");
  }
};

}  // namespace tmbench
