// Widens int8 inputs to 16 bits as they are copied into columns.
#pragma once

#include "dsp.h"

namespace tmbench {

// Volatile keeps the compiler from joining stores into STRD, which takes a cycle longer.
typedef volatile uint32_t StagedWord __attribute__((may_alias));
typedef volatile int16_t StagedHalf __attribute__((may_alias));

template <int kWords>
TMBENCH_INLINE void widen_words(const int8_t*& from, StagedWord*& to) {
  if constexpr (kWords > 0) {
    uint32_t words[kWords];
    TMBENCH_UNROLL
    for (int i = 0; i < kWords; ++i) words[i] = load_word(from + 4 * i);
    TMBENCH_UNROLL
    for (int i = 0; i < kWords; ++i) {
      to[2 * i] = even_bytes(words[i]);
      to[2 * i + 1] = odd_bytes(words[i]);
    }
    from += 4 * kWords;
    to += 2 * kWords;
  }
}

// Writes each four values in the order 0, 2, 1, 3, and any that are left over in their own order.
template <int kCount>
TMBENCH_INLINE void widen(const int8_t* from, StagedHalf* to) {
  if constexpr (kCount >= 4) {
    auto* words = static_cast<StagedWord*>(static_cast<volatile void*>(to));
    TMBENCH_UNROLL_BY(1)
    for (const int8_t* end = from + kCount / 16 * 16; from != end;) widen_words<4>(from, words);
    widen_words<kCount % 16 / 4>(from, words);
  }
  if constexpr (kCount % 4 > 0) {
    int16_t values[kCount % 4];
    TMBENCH_UNROLL
    for (int i = 0; i < kCount % 4; ++i) values[i] = from[i];
    TMBENCH_UNROLL
    for (int i = 0; i < kCount % 4; ++i) to[kCount / 4 * 4 + i] = values[i];
  }
}

template <typename P>
struct DspStager {
  using Element = StagedHalf;
  static constexpr int kUnrolled = P::tap_depth == 1 ? 4 : P::tap_depth <= 4 ? 2 : 1;

  static TMBENCH_INLINE void copy(const int8_t* from, StagedHalf* to) {
    widen<P::tap_depth>(from, to);
  }

  static TMBENCH_INLINE void pad(StagedHalf* to) {
    if constexpr (P::run >= 4) {
      auto* words = static_cast<StagedWord*>(static_cast<volatile void*>(to));
      TMBENCH_UNROLL_BY(4)
      for (int i = 0; i < P::run / 2; ++i) words[i] = (P::padding & 0xFFFF) * 0x10001u;
    } else {
      TMBENCH_UNROLL
      for (int i = 0; i < P::run; ++i) to[i] = P::padding;
    }
  }
};

}  // namespace tmbench
