// The one interpreter that is alive at a time. Each new one takes over the arena.
#pragma once

#include <new>

#include "../harness/runtime.h"
#include "application.h"

namespace tmbench::tflm {

class Interpreter final : public tflite::MicroInterpreter {
 public:
  using MicroInterpreter::context;
  using MicroInterpreter::MicroInterpreter;
};

inline tflm_model::OpResolver* resolver;
inline Interpreter* interpreter;

// Call it before anything else uses the arena, where the kernels' data lies.
inline void close() {
  if (interpreter) interpreter->~Interpreter();
  interpreter = nullptr;
}

inline void open(tflite::MicroAllocator* allocator, tflite::MicroProfilerInterface* profiler) {
  alignas(Interpreter) static uint8_t storage[sizeof(Interpreter)];
  interpreter = new (storage) Interpreter(tflite::GetModel(tmbench_weights), *resolver, allocator,
                                          create_variables(allocator), profiler);
}

inline bool allocate([[maybe_unused]] tflite::MicroProfilerInterface* decompression) {
#if TMBENCH_ALTERNATE_PROFILER
  interpreter->SetAlternateProfiler(decompression);
#endif
  return offer_alternate_memory(*interpreter) == kTfLiteOk &&
         interpreter->AllocateTensors() == kTfLiteOk;
}

}  // namespace tmbench::tflm
