// The ESP32-S3's vector instructions that the kernels use: each one's twin, mnemonic and operands.
// The assembler's macros, the twins' table and the timing rules' decoder all read this list.
//
// Operands: q is a vector register that is read, Q one that is written, and B one that is both.
// a and A are an address register that is read and one that is written, and p is a pointer that
// moves on. i is a step of -128 to 112 in sixteens, and n is a number below 8.
//
// QEMU would take their real codes for MAC16 instructions. So they get made-up codes of the same
// size, which it refuses. The first four bits are 14, or 15 if there are five operands and so a
// fourth byte. Then come eight bits for the place in this list, and four for each operand.
TMBENCH_VECTOR(load_stepping, "ee.vld.128.ip", "Q,p,i")
TMBENCH_VECTOR(load_stepping, "ee.vld.128.xp", "Q,p,a")
TMBENCH_VECTOR(load_half<0>, "ee.vld.l.64.xp", "B,p,a")
TMBENCH_VECTOR(load_half<1>, "ee.vld.h.64.xp", "B,p,a")
TMBENCH_VECTOR(load_into_every_lane<int8_t>, "ee.vldbc.8", "Q,a")
TMBENCH_VECTOR(load_into_every_lane<int16_t>, "ee.vldbc.16", "Q,a")
TMBENCH_VECTOR(load_into_every_lane<int32_t>, "ee.vldbc.32", "Q,a")
TMBENCH_VECTOR(store_low<16>, "ee.vst.128.ip", "q,p,i")
TMBENCH_VECTOR(store_low<8>, "ee.vst.l.64.ip", "q,p,i")
TMBENCH_VECTOR(clear, "ee.zero.q", "Q")
TMBENCH_VECTOR(both_bits, "ee.andq", "Q,q,q")
TMBENCH_VECTOR(add<int16_t>, "ee.vadds.s16", "Q,q,q")
TMBENCH_VECTOR(multiply_halfwords, "ee.vmul.s16", "Q,q,q")
TMBENCH_VECTOR(larger<int8_t>, "ee.vmax.s8", "Q,q,q")
TMBENCH_VECTOR(smaller<int8_t>, "ee.vmin.s8", "Q,q,q")
TMBENCH_VECTOR(larger<int32_t>, "ee.vmax.s32", "Q,q,q")
TMBENCH_VECTOR(smaller<int32_t>, "ee.vmin.s32", "Q,q,q")
TMBENCH_VECTOR(less<int8_t>, "ee.vcmp.lt.s8", "Q,q,q")
TMBENCH_VECTOR(shift_words_right, "ee.vsr.32", "Q,q")
TMBENCH_VECTOR(zip<int8_t>, "ee.vzip.8", "B,B")
TMBENCH_VECTOR(zip<int16_t>, "ee.vzip.16", "B,B")
TMBENCH_VECTOR(unzip<int8_t>, "ee.vunzip.8", "B,B")
TMBENCH_VECTOR(unzip<int16_t>, "ee.vunzip.16", "B,B")
TMBENCH_VECTOR(set_byte_shift, "wur.sar_byte", "a")
TMBENCH_VECTOR(shift_by_bytes, "ee.src.q", "Q,q,q")
TMBENCH_VECTOR(clear_total, "ee.zero.accx", "")
TMBENCH_VECTOR(add_dot, "ee.vmulas.s8.accx", "q,q")
TMBENCH_VECTOR(then_load<add_dot>, "ee.vmulas.s8.accx.ld.ip", "Q,p,i,q,q")
TMBENCH_VECTOR(read_total, "rur.accx_0", "A")
TMBENCH_VECTOR(clear_sums, "ee.zero.qacc", "")
TMBENCH_VECTOR(add_byte_products, "ee.vmulas.s8.qacc", "q,q")
TMBENCH_VECTOR(then_load<add_byte_products>, "ee.vmulas.s8.qacc.ld.xp", "Q,p,a,q,q")
TMBENCH_VECTOR(add_products_with_one_lane, "ee.vsmulas.s16.qacc", "q,q,n")
TMBENCH_VECTOR(narrow_sums, "ee.srcmb.s16.qacc", "Q,a,n")
TMBENCH_VECTOR(store_sums<0>, "ee.st.qacc_l.l.128.ip", "p,i")
TMBENCH_VECTOR(store_last_word_of_sums<0>, "ee.st.qacc_l.h.32.ip", "p,i")
TMBENCH_VECTOR(store_sums<1>, "ee.st.qacc_h.l.128.ip", "p,i")
TMBENCH_VECTOR(store_last_word_of_sums<1>, "ee.st.qacc_h.h.32.ip", "p,i")
