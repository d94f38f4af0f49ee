// Copies and fills of short runs whose length is known, a word or a vector at a time.
#pragma once

#include "fixed_point.h"

#if defined(__ARM_FEATURE_MVE)
#include "simd/helium_runs.h"
#endif

namespace tmbench {

// It has copy(source, destination) and fill<byte>(destination), which use vector registers.
template <int kBytes>
struct Vectors;

#if defined(__ARM_FEATURE_UNALIGNED) || defined(__x86_64__)
constexpr bool kUnalignedAccess = true;
#else
constexpr bool kUnalignedAccess = false;
#endif

// An unsigned integer of kSize bytes, at an address that is a multiple of kAlignment. Each case is
// written out, because GCC 8 drops the attributes of a typedef in a partial specialisation.
template <int kSize, int kAlignment>
struct Unit : Unit<kSize, (kAlignment >= kSize ? kSize : 1)> {};

template <>
struct Unit<1, 1> {
  using Type = uint8_t;
};

template <>
struct Unit<2, 2> {
  typedef uint16_t Type __attribute__((may_alias, aligned(2)));
};

template <>
struct Unit<2, 1> {
  typedef uint16_t Type __attribute__((may_alias, aligned(1)));
};

template <>
struct Unit<4, 1> {
  typedef uint32_t Type __attribute__((may_alias, aligned(1)));
};

template <>
struct Unit<4, 4> {
  typedef uint32_t Type __attribute__((may_alias, aligned(4)));
};

static_assert(alignof(Unit<4, 2>::Type) == 1, "This compiler would take any address as aligned.");

// Returns the largest power of two, up to 4, that divides a size in bytes.
constexpr int alignment_of(int bytes) { return bytes % 4 == 0 ? 4 : bytes % 2 == 0 ? 2 : 1; }

constexpr int unit_size(int bytes, int alignment) {
  const int widest = kUnalignedAccess ? 4 : alignment;
  return bytes >= 4 && widest >= 4 ? 4 : bytes >= 2 && widest >= 2 ? 2 : 1;
}

// Whether this is a Cortex-M3 or M4. No macro names the core, but only an M7 has double precision.
#if defined(__thumb2__) && __ARM_ARCH == 7 && !(defined(__ARM_FP) && (__ARM_FP & 8))
constexpr bool kChainsLoads = true;
#else
constexpr bool kChainsLoads = false;
#endif

// Whether a store waits for the load just before it.
#ifdef __riscv
constexpr bool kStoresWait = true;
#else
constexpr bool kStoresWait = false;
#endif

// On a Cortex-M4, loads are quickest one after another, as are stores. Volatile keeps that order.
TMBENCH_INLINE void copy_four(const void* source, void* destination) {
  using Word = Unit<4, 4>::Type;
  const volatile Word* from = static_cast<const Word*>(source);
  volatile Word* to = static_cast<Word*>(destination);
  const uint32_t a = from[0], b = from[1], c = from[2], d = from[3];
  to[0] = a;
  to[1] = b;
  to[2] = c;
  to[3] = d;
}

// Both addresses are multiples of kAlignment.
template <int kBytes, int kAlignment, bool kVectors>
TMBENCH_INLINE void copy_run(const void* source, void* destination) {
  if constexpr (kVectors && kBytes >= 8) {
    Vectors<kBytes>::copy(source, destination);
  } else if constexpr (kBytes > 0) {
    constexpr int kSize = unit_size(kBytes, kAlignment);
    constexpr int kCount = kBytes / kSize;
    constexpr int kUnrolled = kCount <= 16 ? kCount : 8;
    using Type = typename Unit<kSize, kAlignment>::Type;
    const Type* from = static_cast<const Type*>(source);
    Type* to = static_cast<Type*>(destination);
    for (const Type* end = to + kCount / kUnrolled * kUnrolled; to != end;) {
      if constexpr (kChainsLoads && kAlignment == 4 && kCount > 16) {
        copy_four(from, to);
        copy_four(from + 4, to + 4);
      } else if constexpr (kStoresWait) {
        TMBENCH_UNROLL
        for (int i = 0; i + 1 < kUnrolled; i += 2) {
          const Type first = from[i], second = from[i + 1];
          to[i] = first;
          to[i + 1] = second;
        }
        if (kUnrolled % 2) to[kUnrolled - 1] = from[kUnrolled - 1];
      } else {
        TMBENCH_UNROLL
        for (int i = 0; i < kUnrolled; ++i) to[i] = from[i];
      }
      from += kUnrolled;
      to += kUnrolled;
    }
    copy_run<kBytes % (kUnrolled * kSize), kAlignment, false>(from, to);
  }
}

// Fills a run with the element that `word` repeats. kAlignment is a multiple of the element's size.
template <int kBytes, int kAlignment>
TMBENCH_INLINE void repeat_word(uint32_t word, void* destination) {
  if constexpr (kBytes > 0) {
    constexpr int kSize = unit_size(kBytes, kAlignment);
    constexpr int kCount = kBytes / kSize;
    constexpr int kUnrolled = kCount <= 16 ? kCount : 8;
    using Type = typename Unit<kSize, kAlignment>::Type;
    Type* to = static_cast<Type*>(destination);
    for (const Type* end = to + kCount / kUnrolled * kUnrolled; to != end; to += kUnrolled) {
      TMBENCH_UNROLL
      for (int i = 0; i < kUnrolled; ++i) to[i] = static_cast<Type>(word);
    }
    repeat_word<kBytes % (kUnrolled * kSize), kAlignment>(word, to);
  }
}

template <int kBytes, int kAlignment, bool kVectors, int kByte>
TMBENCH_INLINE void fill_run(void* destination) {
  if constexpr (kVectors && kBytes >= 16) {
    Vectors<kBytes>::template fill<kByte & 0xFF>(destination);
  } else {
    repeat_word<kBytes, kAlignment>((kByte & 0xFF) * 0x01010101u, destination);
  }
}

}  // namespace tmbench
