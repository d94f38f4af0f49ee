// int8 pooling on the ESP32-S3's vector unit, for a multiple of eight channels.
#pragma once

#include "../pool.h"
#include "pie.h"

namespace tmbench {

// Between start() and finish(), take() is given kLanes channels of each tap of a window. Each of q0
// to q3 holds the largest values of eight channels, and q4 to q7 hold the new ones.
template <int kLanes>
struct PieMaxPool {
  static constexpr int kChannels = kLanes;

  template <typename P>
  static TMBENCH_INLINE void start() {
    static constexpr int8_t kLow = P::low;
    asm volatile(
        ".irp best, 0, 1, 2, 3\n"
        "  .if \\best < %[count]\n  ee.vldbc.8 q\\best, %[low]\n  .endif\n"
        ".endr"
        :
        : [low] "r"(&kLow), "m"(kLow), [count] "n"(kLanes / 8));
  }

  static TMBENCH_INLINE void take(const int8_t* tap) {
    asm volatile(
        ".irp new, 4, 5, 6, 7\n"
        "  .if \\new - 4 < %[count]\n  ee.vld.l.64.xp q\\new, %[tap], %[eight]\n  .endif\n"
        ".endr\n"
        "ee.vmax.s8 q0, q0, q4\n"
        ".if %[count] > 1\n  ee.vmax.s8 q1, q1, q5\n.endif\n"
        ".if %[count] > 2\n  ee.vmax.s8 q2, q2, q6\n.endif\n"
        ".if %[count] > 3\n  ee.vmax.s8 q3, q3, q7\n.endif"
        : [tap] "+&r"(tap)
        : [eight] "r"(8), [count] "n"(kLanes / 8)
        : "memory");
  }

  template <typename P>
  static TMBENCH_INLINE void finish(int32_t, int8_t* output) {
    static constexpr int8_t kHigh = P::high;
    asm volatile(
        "ee.vldbc.8 q4, %[high]\n"
        ".irp best, 0, 1, 2, 3\n"
        "  .if \\best < %[count]\n"
        "    ee.vmin.s8 q\\best, q\\best, q4\n"
        "    ee.vst.l.64.ip q\\best, %[output], 0\n"
        "    addi %[output], %[output], 8\n"
        "  .endif\n"
        ".endr"
        : [output] "+&r"(output)
        : [high] "r"(&kHigh), "m"(kHigh), [count] "n"(kLanes / 8)
        : "memory");
  }
};

// Returns one of the eight 20-bit sums in a half of QACC, from the bytes that were stored of it.
TMBENCH_INLINE int32_t stored_sum(const int8_t* half, int lane) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(half) + 5 * lane / 2;
  const int32_t bits = bytes[0] | bytes[1] << 8 | bytes[2] << 16;
  return wrapping_shift_left(bits, lane % 2 ? 8 : 12) >> 12;
}

// The sums have 20 bits, which is enough for 4,095 taps.
template <int kLanes>
struct PieAveragePool {
  static constexpr int kChannels = kLanes;

  template <typename P>
  static TMBENCH_INLINE void start() {
    static constexpr int8_t kOne = 1;
    asm volatile("ee.vldbc.8 q1, %0\n ee.zero.qacc" : : "r"(&kOne), "m"(kOne));
  }

  static TMBENCH_INLINE void take(const int8_t* tap) {
    asm volatile(
        "ee.vld.l.64.xp q0, %[tap], %[eight]\n"
        ".if %[both]\n  ee.vld.h.64.xp q0, %[tap], %[eight]\n.endif\n"
        "ee.vmulas.s8.qacc q0, q1"
        : [tap] "+&r"(tap)
        : [eight] "r"(8), [both] "n"(kLanes == 16)
        : "memory");
  }

  template <typename P>
  static TMBENCH_INLINE void finish(int32_t taps, int8_t* output) {
    alignas(8) int8_t room[72];  // not every task's stack is aligned for vectors
    int8_t* const sums = for_vectors(room);
    int8_t* to = sums;
    asm volatile(
        "ee.st.qacc_l.l.128.ip %0, 16\n ee.st.qacc_l.h.32.ip %0, 16\n"
        "ee.st.qacc_h.l.128.ip %0, 16\n ee.st.qacc_h.h.32.ip %0, 16"
        : "+r"(to), "=m"(room));
    const AveragePool average(taps);
    TMBENCH_UNROLL_BY(1)
    for (int lane = 0; lane < kLanes; ++lane) {
      const int32_t sum = stored_sum(sums + lane / 8 * 32, lane % 8);
      output[lane] = static_cast<int8_t>(limit<P>(average.finish<P>(sum)));
    }
  }
};

template <typename Function>
struct PiePool {
  template <typename P>
  static TMBENCH_KERNEL void run(const int8_t* input, int8_t* output) {
    using Plain = Pool<MaxPool>;
    constexpr int32_t kLine = P::x_length * P::channels;
    for (int32_t batch = 0; batch < P::batches; ++batch, input += P::y_length * kLine) {
      for (int32_t y = 0; y < P::y_outputs; ++y) {
        const auto lines =
            Plain::inside<P>(y * P::y_stride - P::y_padding, P::y_window, P::y_length);
        for (int32_t x = 0; x < P::x_outputs; ++x) {
          const auto taps =
              Plain::inside<P>(x * P::x_stride - P::x_padding, P::x_window, P::x_length);
          const int8_t* corner = input + lines.first * kLine + taps.first * P::channels;
          TMBENCH_UNROLL_BY(1)
          for (int32_t first = 0; first < P::channels; first += Function::kChannels) {
            window<P>(corner + first, lines.count, taps.count, output + first);
          }
          output += P::channels;
        }
      }
    }
  }

  template <typename P>
  static TMBENCH_INLINE void window(const int8_t* line, int32_t lines, int32_t taps,
                                    int8_t* output) {
    Function::template start<P>();
    for (int32_t y = 0; y < lines; ++y, line += P::x_length * P::channels) {
      TMBENCH_UNROLL_BY(2)
      for (int32_t x = 0; x < taps; ++x) Function::take(line + x * P::channels);
    }
    Function::template finish<P>(lines * taps, output);
  }
};

}  // namespace tmbench
