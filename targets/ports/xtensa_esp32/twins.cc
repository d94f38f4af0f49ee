// Runs the instructions that an ESP32 has and QEMU lacks. Each traps as an illegal instruction, and
// its twin, in C++, then does what the chip would do.
#pragma GCC optimize("O2", "no-tree-loop-distribute-patterns")  // which would call memcpy()

#include <stdint.h>

#include "vector_twins.h"

asm(R"(
  .pushsection .text.tmbench_twin_access, "ax"
  .global tmbench_twin_access
  .type tmbench_twin_access, @function
  .align 4
tmbench_twin_access:
  l8ui a2, a2, 0
  ret
  .size tmbench_twin_access, . - tmbench_twin_access
  .popsection
)");

namespace tmbench::twins {

enum Special {
  kLoopBegin = 0,
  kLoopEnd = 1,
  kLoopCount = 2,
  kShift = 3,
  kPc = 177,
  kCause = 232,
  kCount = 236
};

template <Special kRegister>
uint32_t read() {
  uint32_t value;
  asm volatile("tmbench_rsr %0, %1" : "=r"(value) : "n"(kRegister));
  return value;
}

template <Special kRegister>
void write(uint32_t value) {
  asm volatile("tmbench_wsr %0, %1" : : "r"(value), "n"(kRegister));
}

uint32_t high_product(uint32_t a, uint32_t b) {
  const uint32_t a_low = a & 0xFFFF, a_high = a >> 16, b_low = b & 0xFFFF, b_high = b >> 16;
  const uint32_t first = a_high * b_low + (a_low * b_low >> 16);
  const uint32_t second = a_low * b_high + (first & 0xFFFF);
  return a_high * b_high + (first >> 16) + (second >> 16);
}

struct VectorInstruction {
  void (*twin)(const Operands&);
  char operands[10];
};

constexpr VectorInstruction kVectorInstructions[] = {
#define TMBENCH_VECTOR(twin, mnemonic, operands) {twin, operands},
#include "vector_list.h"
};

uint32_t run_vector(const uint8_t* code, uint32_t* registers) {
  const uint32_t size = code[0] % 16 == 15 ? 4 : 3;
  uint32_t fields = code[0] >> 4 | code[1] << 4 | code[2] << 12 | code[size - 1] << 20;
  if (fields % 256 >= sizeof kVectorInstructions / sizeof(VectorInstruction)) return 0;
  const VectorInstruction& instruction = kVectorInstructions[fields % 256];
  fields >>= 8;
  Operands operands;
  int32_t numbers[5];
  for (int i = 0; i < 5 && instruction.operands[2 * i]; ++i, fields >>= 4) {
    const char kind = instruction.operands[2 * i];
    numbers[i] = kind == 'i' ? static_cast<int8_t>(fields << 4) : fields % 16;
    operands.places[i] = &numbers[i];
    if (kind == 'q' || kind == 'Q' || kind == 'B') operands.places[i] = &state.q[fields % 8];
    if (kind == 'a' || kind == 'A' || kind == 'p') operands.places[i] = &registers[fields % 16];
  }
  instruction.twin(operands);
  return state.untested ? 0 : size;
}

// Returns the instruction's size, or 0 if no twin can stand for it.
uint32_t run(const uint8_t* code, uint32_t* registers) {
  if (code[0] % 16 >= 14) return run_vector(code, registers);
  constexpr uint8_t kMuluh = 0xA2, kMulsh = 0xB2;
  if (code[0] % 16 != 0 || (code[2] != kMuluh && code[2] != kMulsh)) return 0;
  const uint32_t a = registers[code[1] % 16], b = registers[code[0] / 16];
  const uint32_t for_signs = code[2] == kMulsh ? (a >> 31) * b + (b >> 31) * a : 0;
  registers[code[1] / 16] = high_product(a, b) - for_signs;
  return 3;
}

}  // namespace tmbench::twins

// Returns false for a real fault. It must call no library function, since those are counted.
extern "C" __attribute__((used)) bool tmbench_twin_run(uint32_t* registers) {
  using namespace tmbench::twins;
  state.shift = read<kShift>();
  if (read<kCause>() != 0) return false;
  const uint32_t size = run(reinterpret_cast<const uint8_t*>(read<kPc>()), registers);
  if (size == 0) return false;
  uint32_t next = read<kPc>() + size;
  if (next == read<kLoopEnd>() && read<kLoopCount>() > 0) {
    write<kLoopCount>(read<kLoopCount>() - 1);
    next = read<kLoopBegin>();
  }
  write<kPc>(next);
  write<kCount>(read<kCount>() + 1);
  return true;
}
