// The single-precision operations that Debian's compiler leaves to the ESP8266's ROM. They round to
// nearest and keep subnormals. Without an FPU a float is passed as its bits, so that is their type.
#include <stdint.h>

namespace {

constexpr uint32_t kSign = 0x80000000, kInfinity = 0x7F800000, kNan = 0x7FC00000;
constexpr uint32_t kHiddenBit = 1 << 23;

// significand * 2^(exponent - 150)
struct Parts {
  uint32_t significand;
  int exponent;
};

inline Parts split(uint32_t magnitude) {
  if (magnitude < kHiddenBit) return {magnitude, 1};
  return {magnitude % kHiddenBit + kHiddenBit, static_cast<int>(magnitude >> 23)};
}

// The lowest bit remembers whether anything was dropped, which is all that rounding needs.
inline uint32_t shift_right_sticky(uint32_t value, int bits) {
  if (bits > 31) return value != 0;
  return value >> bits | (value >> bits << bits != value);
}

// The float nearest to value * 2^(exponent - 150).
inline uint32_t join(uint32_t sign, uint32_t value, int exponent) {
  if (value == 0) return sign;
  const int zeros = __builtin_clz(value);
  value <<= zeros;
  exponent += 8 - zeros;
  if (exponent > 254) return sign | kInfinity;
  if (exponent < 1) {
    value = shift_right_sticky(value, 1 - exponent);
    exponent = 1;
  }
  const uint32_t kept = value >> 8;
  const uint32_t up = ((value & 0xFF) + 0x7F + (kept & 1)) >> 8;
  return sign | (((exponent - 1) << 23) + kept + up);  // a carry runs into the exponent
}

}  // namespace

extern "C" {

uint64_t __umulsidi3(uint32_t a, uint32_t b);

uint32_t tmbench_add(uint32_t a, uint32_t b) asm("__addsf3");
uint32_t tmbench_subtract(uint32_t a, uint32_t b) asm("__subsf3");
uint32_t tmbench_multiply(uint32_t a, uint32_t b) asm("__mulsf3");
uint32_t tmbench_from_signed(int32_t value) asm("__floatsisf");
uint32_t tmbench_from_unsigned(uint32_t value) asm("__floatunsisf");
uint32_t tmbench_to_unsigned(uint32_t bits) asm("__fixunssfsi");
uint32_t tmbench_from_double(uint64_t bits) asm("__truncdfsf2");  // logf has a double constant

uint32_t tmbench_add(uint32_t a, uint32_t b) {
  const bool in_order = a << 1 >= b << 1, opposed = (a ^ b) & kSign;
  const uint32_t large = in_order ? a : b, small = (in_order ? b : a) & ~kSign;
  if ((large & kInfinity) == kInfinity) return opposed && small == kInfinity ? kNan : large;
  const Parts x = split(large & ~kSign), y = split(small);
  const uint32_t addend = shift_right_sticky(y.significand << 7, x.exponent - y.exponent);
  const uint32_t sum = (x.significand << 7) + (opposed ? -addend : addend);
  return sum == 0 ? a & b & kSign : join(large & kSign, sum, x.exponent - 7);
}

uint32_t tmbench_subtract(uint32_t a, uint32_t b) { return tmbench_add(a, b ^ kSign); }

uint32_t tmbench_multiply(uint32_t a, uint32_t b) {
  const uint32_t sign = (a ^ b) & kSign;
  a &= ~kSign;
  b &= ~kSign;
  if (a >= kInfinity || b >= kInfinity) {
    return a > kInfinity || b > kInfinity || a == 0 || b == 0 ? kNan : sign | kInfinity;
  }
  if (a == 0 || b == 0) return sign;
  const Parts x = split(a), y = split(b);
  const int x_zeros = __builtin_clz(x.significand), y_zeros = __builtin_clz(y.significand);
  const uint64_t product = __umulsidi3(x.significand << x_zeros, y.significand << y_zeros);
  const uint32_t upper = static_cast<uint32_t>(product >> 32) | (product << 32 != 0);
  return join(sign, upper, x.exponent + y.exponent - x_zeros - y_zeros + 32 - 150);
}

uint32_t tmbench_from_signed(int32_t value) {
  return join(value & kSign, value < 0 ? -static_cast<uint32_t>(value) : value, 150);
}

uint32_t tmbench_from_unsigned(uint32_t value) { return join(0, value, 150); }

uint32_t tmbench_to_unsigned(uint32_t bits) {
  const Parts x = split(bits & ~kSign);
  if (bits & kSign || x.exponent < 127) return 0;
  return x.exponent > 158 ? UINT32_MAX : x.significand << 8 >> (158 - x.exponent);
}

uint32_t tmbench_from_double(uint64_t bits) {
  const uint32_t high = bits >> 32, low = bits;
  const int exponent = high >> 20 & 0x7FF;
  const uint32_t fraction = (high & 0xFFFFF) << 11 | shift_right_sticky(low, 21);
  if (exponent == 0x7FF) return fraction ? kNan : (high & kSign) | kInfinity;
  return join(high & kSign, kSign | fraction, exponent - 1023 - 31 + 150);
}

}  // extern "C"
