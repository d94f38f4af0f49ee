// The functions of values.h, for Helium's vectors of floats. These treat denormal numbers as 0.
#pragma once

namespace tmbench {

TMBENCH_INLINE Words bits_of(Floats x) { return reinterpret_cast<Words>(x); }
TMBENCH_INLINE Floats float_of(Words bits) { return reinterpret_cast<Floats>(bits); }
TMBENCH_INLINE Floats like(Floats, float scalar) { return Lanes<4>::all(scalar); }

TMBENCH_INLINE Floats plus(Floats x, float scalar) {
  asm("vadd.f32 %q0, %q1, %2" : "=w"(x) : "w"(x), "r"(bits_of(scalar)));
  return x;
}

TMBENCH_INLINE Floats accumulated(Floats sum, Floats x) {
  asm volatile("vadd.f32 %q0, %q0, %q1" : "+w"(sum) : "w"(x));
  return sum;
}

TMBENCH_INLINE Floats times(Floats x, float factor) {
  asm("vmul.f32 %q0, %q1, %2" : "=w"(x) : "w"(x), "r"(bits_of(factor)));
  return x;
}

// These two round only once.
TMBENCH_INLINE Floats times_plus(Floats a, Floats b, float scalar) {
  asm("vfmas.f32 %q0, %q1, %2" : "+w"(a) : "w"(b), "r"(bits_of(scalar)));
  return a;
}

TMBENCH_INLINE Floats multiply_add(Floats sum, Floats x, float factor) {
  asm("vfma.f32 %q0, %q1, %2" : "+w"(sum) : "w"(x), "r"(bits_of(factor)));
  return sum;
}

TMBENCH_INLINE Floats magnitude(Floats x) {
  asm("vabs.f32 %q0, %q1" : "=w"(x) : "w"(x));
  return x;
}

TMBENCH_INLINE Floats larger(Floats best, Floats x) {
  asm volatile("vmaxnm.f32 %q0, %q1, %q2" : "=w"(x) : "w"(best), "w"(x));
  return x;
}

TMBENCH_INLINE Floats smaller(Floats best, Floats x) {
  asm volatile("vminnm.f32 %q0, %q1, %q2" : "=w"(x) : "w"(best), "w"(x));
  return x;
}

TMBENCH_INLINE Floats if_greater(Floats a, Floats b, Floats then, Floats otherwise) {
  asm("vcmp.f32 gt, %q1, %q2\n vpsel %q0, %q3, %q4"
      : "=w"(a)
      : "w"(a), "w"(b), "w"(then), "w"(otherwise));
  return a;
}

TMBENCH_INLINE Floats if_negative(Floats x, Floats then, Floats otherwise) {
  asm("vcmp.f32 lt, %q1, zr\n vpsel %q0, %q2, %q3" : "=w"(x) : "w"(x), "w"(then), "w"(otherwise));
  return x;
}

TMBENCH_INLINE Floats bounded(Floats x, float low, float high) {
  if (high < __builtin_inff()) x = if_greater(x, like(x, high), like(x, high), x);
  return if_greater(like(x, low), x, like(x, low), x);
}

TMBENCH_INLINE Floats as_float(Words x) {
  Floats result;
  asm("vcvt.f32.s32 %q0, %q1" : "=w"(result) : "w"(x));
  return result;
}

// Halves are rounded away from zero.
TMBENCH_INLINE Words nearest_whole(Floats x) {
  Words result;
  asm("vcvta.s32.f32 %q0, %q1" : "=w"(result) : "w"(x));
  return result;
}

// For x from 1 to 2^100. Helium cannot divide, but subtracting a float's bits from a constant gives
// its reciprocal within 6%, and each of Newton's steps then doubles the right bits. A step adds a
// correction, and does not multiply by a factor, so that the reciprocal of 1 is exactly 1.
TMBENCH_INLINE Floats one_over(Floats x) {
  Floats estimate = float_of(Lanes<4>::all(0x7EF311C7) - bits_of(x));
  TMBENCH_UNROLL
  for (int step = 0; step < 3; ++step) {
    asm("vfma.f32 %q0, %q0, %q1" : "+w"(estimate) : "w"(times_plus(-x, estimate, 1.0f)));
  }
  return estimate;
}

TMBENCH_INLINE float total_with(float sum, Floats x) { return sum + (x[0] + x[1]) + (x[2] + x[3]); }

TMBENCH_INLINE float dot(float sum, Floats a, Floats b) { return total_with(sum, a * b); }

template <bool kLargest>
TMBENCH_INLINE float extreme_with(float best, Floats x) {
  uint32_t bits = bits_of(best);
  if constexpr (kLargest) asm("vmaxnmv.f32 %0, %q1" : "+r"(bits) : "w"(x));
  if constexpr (!kLargest) asm("vminnmv.f32 %0, %q1" : "+r"(bits) : "w"(x));
  return float_of(bits);
}

}  // namespace tmbench
