// The port for Cadence's instruction set simulator, which itself reports faults.
#include "../harness/port.h"

#include <stdio.h>
#include <stdlib.h>
#include <xtensa/sim.h>

namespace tmbench::port {

Unit start() { return Unit::kCycles; }

uint64_t stamp() { return xt_iss_cycle_count(); }

uint64_t ticks_between(uint64_t earlier, uint64_t later) { return later - earlier; }

// A loop costs these cores no instructions of its own, so two nops make up the two of each turn.
void spin(uint32_t turns) {
  for (; turns; --turns) asm volatile("nop\n nop");
}

void write(const char* text, size_t size) {
  fwrite(text, 1, size, stdout);
  fflush(stdout);
}

uintptr_t stack_limit() { return 0; }

void exit(int status) { ::exit(status); }

}  // namespace tmbench::port
