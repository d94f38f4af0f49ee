// What the ESP32-S3's vector instructions do, by Espressif's description of them.
//
// These twins passed ESP-NN's own tests. Those tests do not show everything that the chip does, so
// a twin reports anything beyond them, such as a result that would saturate.
#pragma once

#include <stdint.h>

// Loads a byte. The counting code records that as the memory access of the instruction that
// trapped.
extern "C" void tmbench_twin_access(uintptr_t address);

namespace tmbench::twins {

// Lanes of any width, in memory or in a register.
union __attribute__((may_alias)) Vector {
  int8_t bytes[16];
  int16_t halfwords[8];
  int32_t words[4];
};

struct State {
  Vector q[8];
  int64_t total;  // ACCX, of 40 bits
  // QACC has 320 bits: sixteen sums of 20 for bytes, or eight of 40 for halfwords.
  int32_t byte_sums[16];
  int64_t halfword_sums[8];
  enum { kCleared, kOfBytes, kOfHalfwords, kNarrowed } sums_are;
  uint32_t shift;       // SAR, as it was when the instruction trapped
  uint32_t byte_shift;  // SAR_BYTE
  bool untested;        // an instruction was used in a way that ESP-NN's tests do not cover
};
inline State state;

// An instruction's operands, in the order of its text. Each is a register or a number.
struct Operands {
  void* places[7];

  Vector& q(int index) const { return *static_cast<Vector*>(places[index]); }
  int32_t& a(int index) const { return *static_cast<int32_t*>(places[index]); }
};

template <typename T>
constexpr int kLanes = 16 / sizeof(T);

template <typename T>
T& lane(Vector& vector, int index) {
  if constexpr (sizeof(T) == 1) return vector.bytes[index];
  if constexpr (sizeof(T) == 2) return vector.halfwords[index];
  if constexpr (sizeof(T) == 4) return vector.words[index];
}

template <int kBits>
int64_t saturated(int64_t value) {
  constexpr int64_t kLeast = -(int64_t{1} << (kBits - 1)), kMost = -kLeast - 1;
  if (value >= kLeast && value <= kMost) return value;
  state.untested = true;
  return value < 0 ? kLeast : kMost;
}

// The chip ignores the low bits of an address.
template <int kBytes>
Vector& memory_at(int32_t address) {
  if (address & (kBytes - 1)) state.untested = true;
  tmbench_twin_access(address & -kBytes);
  return *reinterpret_cast<Vector*>(address & -kBytes);
}

template <int kWords>
void copy(int32_t* to, const int32_t* from) {
#pragma GCC unroll 4
  for (int i = 0; i < kWords; ++i) to[i] = from[i];
}

inline void load_stepping(const Operands& o) {
  copy<4>(o.q(0).words, memory_at<16>(o.a(1)).words);
  o.a(1) += o.a(2);
}

template <int kHalf>
void load_half(const Operands& o) {
  copy<2>(o.q(0).words + 2 * kHalf, memory_at<8>(o.a(1)).words);
  o.a(1) += o.a(2);
}

template <typename T>
void load_into_every_lane(const Operands& o) {
  const T value = lane<T>(memory_at<sizeof(T)>(o.a(1)), 0);
  for (int i = 0; i < kLanes<T>; ++i) lane<T>(o.q(0), i) = value;
}

template <int kBytes>
void store_low(const Operands& o) {
  copy<kBytes / 4>(memory_at<kBytes>(o.a(1)).words, o.q(0).words);
  o.a(1) += o.a(2);
}

// The products use the registers as they were before the load.
template <void (*kMultiply)(const Operands&)>
void then_load(const Operands& o) {
  Operands factors;
  factors.places[0] = o.places[3];
  factors.places[1] = o.places[4];
  kMultiply(factors);
  load_stepping(o);
}

inline void clear(const Operands& o) {
  for (int32_t& word : o.q(0).words) word = 0;
}

template <typename T, typename Function>
void each_lane(const Operands& o, Function function) {
  for (int i = 0; i < kLanes<T>; ++i) {
    lane<T>(o.q(0), i) = static_cast<T>(function(lane<T>(o.q(1), i), lane<T>(o.q(2), i)));
  }
}

inline void both_bits(const Operands& o) {
  each_lane<int32_t>(o, [](int32_t x, int32_t y) { return x & y; });
}

template <typename T>
void add(const Operands& o) {
  each_lane<T>(o, [](int64_t x, int64_t y) { return saturated<8 * sizeof(T)>(x + y); });
}

// Keeps the low 16 bits of each shifted product.
inline void multiply_halfwords(const Operands& o) {
  if (state.shift != 0 && state.shift != 16) state.untested = true;
  each_lane<int16_t>(o, [](int32_t x, int32_t y) { return x * y >> state.shift; });
}

template <typename T>
void larger(const Operands& o) {
  each_lane<T>(o, [](T x, T y) { return x > y ? x : y; });
}

template <typename T>
void smaller(const Operands& o) {
  each_lane<T>(o, [](T x, T y) { return x < y ? x : y; });
}

template <typename T>
void less(const Operands& o) {
  each_lane<T>(o, [](T x, T y) { return x < y ? -1 : 0; });
}

inline void shift_words_right(const Operands& o) {
  if (state.shift > 31) state.untested = true;
  for (int i = 0; i < 4; ++i) o.q(0).words[i] = o.q(1).words[i] >> (state.shift % 32);
}

// Interleaves the lanes of two registers. The first half of the result goes to the first register.
template <typename T>
void zip(const Operands& o) {
  Vector before[2];
  for (int r = 0; r < 2; ++r) copy<4>(before[r].words, o.q(r).words);
  for (int i = 0; i < 2 * kLanes<T>; ++i) {
    lane<T>(o.q(i / kLanes<T>), i % kLanes<T>) = lane<T>(before[i % 2], i / 2);
  }
}

template <typename T>
void unzip(const Operands& o) {
  Vector before[2];
  for (int r = 0; r < 2; ++r) copy<4>(before[r].words, o.q(r).words);
  for (int i = 0; i < 2 * kLanes<T>; ++i) {
    lane<T>(o.q(i % 2), i / 2) = lane<T>(before[i / kLanes<T>], i % kLanes<T>);
  }
}

inline void set_byte_shift(const Operands& o) { state.byte_shift = o.a(0) & 15; }

// Takes 16 bytes in a row from two registers, of which the first holds the lower bytes.
inline void shift_by_bytes(const Operands& o) {
  Vector result;
  for (uint32_t i = 0, from = state.byte_shift; i < 16; ++i, ++from) {
    result.bytes[i] = o.q(1 + from / 16).bytes[from % 16];
  }
  copy<4>(o.q(0).words, result.words);
}

inline void clear_total(const Operands&) { state.total = 0; }

inline void add_dot(const Operands& o) {
  int32_t dot = 0;
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i) dot += o.q(0).bytes[i] * o.q(1).bytes[i];
  state.total = saturated<40>(state.total + dot);
}

inline void read_total(const Operands& o) { o.a(0) = static_cast<int32_t>(state.total); }

inline void clear_sums(const Operands&) {
  for (int32_t& sum : state.byte_sums) sum = 0;
  for (int64_t& sum : state.halfword_sums) sum = 0;
  state.sums_are = State::kCleared;
}

inline void use_sums(decltype(State::sums_are) as) {
  if (state.sums_are != State::kCleared && state.sums_are != as) state.untested = true;
  state.sums_are = as;
}

inline void add_byte_products(const Operands& o) {
  use_sums(State::kOfBytes);
  for (int i = 0; i < 16; ++i) {
    state.byte_sums[i] = saturated<20>(state.byte_sums[i] + o.q(0).bytes[i] * o.q(1).bytes[i]);
  }
}

inline void add_halfword_product(int index, int32_t x, int32_t y) {
  use_sums(State::kOfHalfwords);
  state.halfword_sums[index] = saturated<40>(state.halfword_sums[index] + x * y);
}

inline void add_products_with_one_lane(const Operands& o) {
  for (int i = 0; i < 8; ++i) {
    add_halfword_product(i, o.q(0).halfwords[i], o.q(1).halfwords[o.a(2)]);
  }
}

// The chip also shifts the sums themselves. Nothing may read them before they are cleared again.
inline void narrow_sums(const Operands& o) {
  use_sums(State::kOfHalfwords);
  if (o.a(1) != 16 || o.a(2) != 0) state.untested = true;
  for (int i = 0; i < 8; ++i) o.q(0).halfwords[i] = saturated<16>(state.halfword_sums[i] >> 16);
  state.sums_are = State::kNarrowed;
}

// Packs half of QACC into its 20 bytes. Five bytes hold two sums of bytes, or one of halfwords.
template <int kHalf>
void pack_sums(Vector (&packed)[2]) {
  if (state.sums_are == State::kNarrowed) state.untested = true;
  for (int i = 0; i < 4; ++i) {
    const int32_t* pair = state.byte_sums + 8 * kHalf + 2 * i;
    uint64_t bits = (pair[0] & 0xFFFFF) | static_cast<uint64_t>(pair[1]) << 20;
    if (state.sums_are == State::kOfHalfwords) bits = state.halfword_sums[4 * kHalf + i];
    for (int at = 5 * i; at < 5 * i + 5; ++at, bits >>= 8) packed[at / 16].bytes[at % 16] = bits;
  }
}

template <int kHalf>
void store_sums(const Operands& o) {
  Vector packed[2];
  pack_sums<kHalf>(packed);
  copy<4>(memory_at<16>(o.a(0)).words, packed[0].words);
  o.a(0) += o.a(1);
}

template <int kHalf>
void store_last_word_of_sums(const Operands& o) {
  Vector packed[2];
  pack_sums<kHalf>(packed);
  copy<1>(memory_at<4>(o.a(0)).words, packed[1].words);
  o.a(0) += o.a(1);
}

}  // namespace tmbench::twins
