// The steps of a plain TFLM application, shared by the benchmark and the measure of its footprint.
#pragma once

#include <tensorflow/lite/micro/micro_interpreter.h>
#include <tensorflow/lite/micro/micro_resource_variable.h>

#include "model.h"
#include "resolver.h"

namespace tmbench::tflm {

struct ArenaSizes {
  size_t main;
  size_t persistent;  // zero unless that part has a buffer of its own
};

inline tflite::MicroAllocator* create_allocator(ArenaSizes sizes) {
#if TMBENCH_SPLIT_ARENA
  return tflite::MicroAllocator::Create(tmbench_persistent, sizes.persistent, tmbench_arena,
                                        sizes.main);
#else
  return tflite::MicroAllocator::Create(tmbench_arena, sizes.main);
#endif
}

inline tflite::MicroResourceVariables* create_variables(tflite::MicroAllocator* allocator) {
  if (tflm_model::kResourceVariables == 0) return nullptr;
  return tflite::MicroResourceVariables::Create(allocator, tflm_model::kResourceVariables);
}

inline TfLiteStatus offer_alternate_memory([[maybe_unused]] tflite::MicroInterpreter& interpreter) {
#if TMBENCH_ALTERNATE_MEMORY
  static const tflite::MicroContext::AlternateMemoryRegion region = {tmbench_alt_mem, kAltMemSize};
  return interpreter.SetDecompressionMemory(&region, 1);
#else
  return kTfLiteOk;
#endif
}

}  // namespace tmbench::tflm
