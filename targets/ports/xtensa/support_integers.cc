// Division and long multiplication. Debian's compiler leaves them to the ESP8266's ROM.
#include <stdint.h>

namespace {

struct Division {
  uint32_t quotient, rest;
};

// One round for each bit that the quotient can have.
inline Division divide(uint32_t dividend, uint32_t divisor) {
  if (divisor == 0) __builtin_trap();
  if (dividend < divisor) return {0, dividend};
  const int shift = __builtin_clz(divisor) - __builtin_clz(dividend);
  Division result = {0, dividend};
  divisor <<= shift;
  for (uint32_t bit = 1u << shift; bit; bit >>= 1, divisor >>= 1) {
    if (result.rest >= divisor) {
      result.rest -= divisor;
      result.quotient |= bit;
    }
  }
  return result;
}

template <typename Unsigned, typename Signed>
Unsigned magnitude(Signed value) {
  return value < 0 ? -static_cast<Unsigned>(value) : value;
}

}  // namespace

extern "C" {

uint64_t __udivmoddi4(uint64_t dividend, uint64_t divisor, uint64_t* rest);  // libgcc has this one

#ifndef TMBENCH_ESP32_STAND_IN  // the ESP32 has instructions for these
uint32_t __udivsi3(uint32_t a, uint32_t b) { return divide(a, b).quotient; }

uint32_t __umodsi3(uint32_t a, uint32_t b) { return divide(a, b).rest; }

int32_t __divsi3(int32_t a, int32_t b) {
  const uint32_t quotient = __udivsi3(magnitude<uint32_t>(a), magnitude<uint32_t>(b));
  return (a ^ b) < 0 ? -quotient : quotient;
}
#endif

uint64_t __udivdi3(uint64_t a, uint64_t b) { return __udivmoddi4(a, b, nullptr); }

uint64_t __umoddi3(uint64_t a, uint64_t b) {
  uint64_t rest;
  __udivmoddi4(a, b, &rest);
  return rest;
}

int64_t __divdi3(int64_t a, int64_t b) {
  const uint64_t quotient = __udivdi3(magnitude<uint64_t>(a), magnitude<uint64_t>(b));
  return (a ^ b) < 0 ? -quotient : quotient;
}

uint64_t __umulsidi3(uint32_t a, uint32_t b) {
  const uint32_t a_low = a & 0xFFFF, a_high = a >> 16, b_low = b & 0xFFFF, b_high = b >> 16;
  const uint32_t first = a_high * b_low + (a_low * b_low >> 16);
  const uint32_t second = a_low * b_high + (first & 0xFFFF);
  return uint64_t{a_high * b_high + (first >> 16) + (second >> 16)} << 32 | a * b;
}

uint64_t __muldi3(uint64_t a, uint64_t b) {
  const uint32_t a_low = a, a_high = a >> 32, b_low = b, b_high = b >> 32;
  return __umulsidi3(a_low, b_low) + (uint64_t{a_high * b_low + a_low * b_high} << 32);
}

}  // extern "C"
