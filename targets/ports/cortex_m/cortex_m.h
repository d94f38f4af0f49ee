// The parts of the Cortex-M port. A board's own source file may replace the weak ones:
// set_up_memory(), set_up_board(), write() and exit().
#pragma once

#include "bare_metal.h"

namespace tmbench::port {

// Sets up clocks, pins and the console. It runs before anything is printed or timed.
void set_up_board();

// Turns on caches, branch prediction and the like, on the cores that have them.
void speed_up_core();

Unit start_counter();
void on_systick();

// Set once the log has ended. Exiting asks the debugger to stop, and that faults if there is none.
extern bool exiting;

}  // namespace tmbench::port
