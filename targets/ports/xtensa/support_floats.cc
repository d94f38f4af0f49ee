// The floating-point operations that Debian's compiler leaves to the ESP8266's ROM. They round to
// nearest and keep subnormals. Without an FPU, floats are passed in integer registers, so these
// functions take and return integers.
#include <stdint.h>

extern "C" uint64_t __umulsidi3(uint32_t a, uint32_t b);

namespace {

inline int leading_zeros(uint32_t value) { return __builtin_clz(value); }
inline int leading_zeros(uint64_t value) { return __builtin_clzll(value); }

// The upper half of a product. Its lowest bit remembers whether the lower half holds anything.
inline uint32_t upper_product(uint32_t a, uint32_t b) {
  const uint64_t product = __umulsidi3(a, b);
  return static_cast<uint32_t>(product >> 32) | (product << 32 != 0);
}

inline uint64_t upper_product(uint64_t a, uint64_t b) {
  const uint64_t first = __umulsidi3(a >> 32, b) + (__umulsidi3(a, b) >> 32);
  const uint64_t second = __umulsidi3(a, b >> 32) + static_cast<uint32_t>(first);
  return (__umulsidi3(a >> 32, b >> 32) + (first >> 32) + (second >> 32)) | (a * b != 0);
}

template <typename Bits, int kExponentBits>
struct Format {
  static constexpr int kWidth = 8 * sizeof(Bits), kFractionBits = kWidth - 1 - kExponentBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1 + kFractionBits;
  static constexpr Bits kSign = Bits{1} << (kWidth - 1), kHiddenBit = Bits{1} << kFractionBits;
  static constexpr Bits kInfinity = kSign - kHiddenBit, kNan = kInfinity | kHiddenBit >> 1;

  // significand * 2^(exponent - kBias)
  struct Parts {
    Bits significand;
    int exponent;
  };

  static Parts split(Bits magnitude) {
    if (magnitude < kHiddenBit) return {magnitude, 1};
    return {magnitude % kHiddenBit + kHiddenBit, static_cast<int>(magnitude >> kFractionBits)};
  }

  // Also shifts the significand until its top bit is set. The magnitude must not be 0.
  static Parts split_and_shift(Bits magnitude) {
    const Parts parts = split(magnitude);
    const int zeros = leading_zeros(parts.significand);
    return {parts.significand << zeros, parts.exponent - zeros};
  }

  // The lowest bit remembers whether anything was dropped, which is all that rounding needs.
  static Bits shift_right_sticky(Bits value, int bits) {
    if (bits >= kWidth) return value != 0;
    return value >> bits | (value >> bits << bits != value);
  }

  // The number nearest to value * 2^(exponent - kBias).
  static Bits join(Bits sign, Bits value, int exponent) {
    constexpr Bits kDropped = (1 << kExponentBits) - 1;
    if (value == 0) return sign;
    const int zeros = leading_zeros(value);
    value <<= zeros;
    exponent += kExponentBits - zeros;
    if (exponent >= static_cast<int>(kDropped)) return sign | kInfinity;
    if (exponent < 1) {
      value = shift_right_sticky(value, 1 - exponent);
      exponent = 1;
    }
    const Bits kept = value >> kExponentBits;
    const Bits up = ((value & kDropped) + kDropped / 2 + (kept & 1)) >> kExponentBits;
    return sign | ((exponent - 1) * kHiddenBit + kept + up);  // a carry runs into the exponent
  }

  static Bits add(Bits a, Bits b) {
    constexpr int kGuard = kExponentBits - 1;
    const bool in_order = a << 1 >= b << 1, opposed = (a ^ b) & kSign;
    const Bits large = in_order ? a : b, small = (in_order ? b : a) & ~kSign;
    if ((large & kInfinity) == kInfinity) return opposed && small == kInfinity ? kNan : large;
    const Parts x = split(large & ~kSign), y = split(small);
    const Bits addend = shift_right_sticky(y.significand << kGuard, x.exponent - y.exponent);
    const Bits sum = (x.significand << kGuard) + (opposed ? -addend : addend);
    return sum == 0 ? a & b & kSign : join(large & kSign, sum, x.exponent - kGuard);
  }

  static Bits multiply(Bits a, Bits b) {
    const Bits sign = (a ^ b) & kSign;
    a &= ~kSign;
    b &= ~kSign;
    if (a >= kInfinity || b >= kInfinity) {
      return a > kInfinity || b > kInfinity || a == 0 || b == 0 ? kNan : sign | kInfinity;
    }
    if (a == 0 || b == 0) return sign;
    const Parts x = split_and_shift(a), y = split_and_shift(b);
    const int exponent = x.exponent + y.exponent + kWidth - kBias;
    return join(sign, upper_product(x.significand, y.significand), exponent);
  }

  static Bits divide(Bits a, Bits b) {
    const Bits sign = (a ^ b) & kSign;
    a &= ~kSign;
    b &= ~kSign;
    if (a > kInfinity || b > kInfinity || (a == b && (a == 0 || a == kInfinity))) return kNan;
    if (a == kInfinity || b == 0) return sign | kInfinity;
    if (a == 0 || b == kInfinity) return sign;
    const Parts x = split_and_shift(a), y = split_and_shift(b);
    const Bits divisor = y.significand >> 1;
    Bits quotient = 0, rest = x.significand >> 1;
    for (int bit = 0; bit < kWidth; ++bit, rest <<= 1) {
      quotient = quotient << 1 | (rest >= divisor);
      if (rest >= divisor) rest -= divisor;
    }
    return join(sign, quotient | (rest != 0), x.exponent - y.exponent - (kWidth - 1) + kBias);
  }

  static Bits from_signed(int32_t value) {
    return join(value < 0 ? kSign : 0, value < 0 ? -static_cast<uint32_t>(value) : value, kBias);
  }

  // Returns the magnitude, rounded down.
  static uint32_t to_unsigned(Bits bits) {
    const Parts x = split(bits & ~kSign);
    const int whole_bits = x.exponent - kBias + kFractionBits + 1;
    if (whole_bits < 1) return 0;
    return whole_bits > 32 ? UINT32_MAX : x.significand << kExponentBits >> (kWidth - whole_bits);
  }
};

using Single = Format<uint32_t, 8>;
using Double = Format<uint64_t, 11>;

}  // namespace

#define TMBENCH_HELPER(Result, name, parameters, result) \
  extern "C" Result tmbench##name parameters asm(#name); \
  Result tmbench##name parameters { return result; }

#ifndef TMBENCH_ESP32_STAND_IN  // the ESP32 has instructions for these
TMBENCH_HELPER(uint32_t, __addsf3, (uint32_t a, uint32_t b), Single::add(a, b))
TMBENCH_HELPER(uint32_t, __subsf3, (uint32_t a, uint32_t b), tmbench__addsf3(a, b ^ Single::kSign))
TMBENCH_HELPER(uint32_t, __mulsf3, (uint32_t a, uint32_t b), Single::multiply(a, b))
TMBENCH_HELPER(uint32_t, __floatsisf, (int32_t a), Single::from_signed(a))
TMBENCH_HELPER(uint32_t, __floatunsisf, (uint32_t a), Single::join(0, a, Single::kBias))
TMBENCH_HELPER(uint32_t, __fixunssfsi, (uint32_t a), a& Single::kSign ? 0 : Single::to_unsigned(a))
#endif

// Detection post-processing computes in doubles, and logf has a double constant.
TMBENCH_HELPER(uint64_t, __adddf3, (uint64_t a, uint64_t b), Double::add(a, b))
TMBENCH_HELPER(uint64_t, __subdf3, (uint64_t a, uint64_t b), tmbench__adddf3(a, b ^ Double::kSign))
TMBENCH_HELPER(uint64_t, __muldf3, (uint64_t a, uint64_t b), Double::multiply(a, b))
TMBENCH_HELPER(uint64_t, __divdf3, (uint64_t a, uint64_t b), Double::divide(a, b))
TMBENCH_HELPER(uint64_t, __floatsidf, (int32_t a), Double::from_signed(a))
TMBENCH_HELPER(int32_t, __fixdfsi, (uint64_t a), (a >> 63 ? -1 : 1) * Double::to_unsigned(a))

extern "C" uint64_t tmbench_widen(uint32_t bits) asm("__extendsfdf2");
extern "C" uint32_t tmbench_narrow(uint64_t bits) asm("__truncdfsf2");

uint64_t tmbench_widen(uint32_t bits) {
  const uint64_t sign = uint64_t{bits & Single::kSign} << 32;
  bits &= ~Single::kSign;
  if (bits > Single::kInfinity) return Double::kNan;
  if (bits == Single::kInfinity) return sign | Double::kInfinity;
  const Single::Parts x = Single::split(bits);
  return Double::join(sign, x.significand, x.exponent - Single::kBias + Double::kBias);
}

uint32_t tmbench_narrow(uint64_t bits) {
  const uint32_t sign = bits >> 32 & Single::kSign;
  bits &= ~Double::kSign;
  if (bits > Double::kInfinity) return Single::kNan;
  const Double::Parts x = Double::split(bits);
  const uint32_t upper = Double::shift_right_sticky(x.significand, 21);
  return Single::join(sign, upper, x.exponent + 21 - Double::kBias + Single::kBias);
}
