// The smallest application that runs the model. It is linked, never run: its size is the flash and
// RAM that TFLM adds to a firmware, without the harness, the search or the recording allocator.
#include "application.h"

#include <new>

using namespace tmbench::tflm;

namespace {

// Raw storage, because a static object would register a destructor and bring in atexit.
alignas(tflm_model::OpResolver) uint8_t resolver_storage[sizeof(tflm_model::OpResolver)];
alignas(tflite::MicroInterpreter) uint8_t interpreter_storage[sizeof(tflite::MicroInterpreter)];

}  // namespace

extern "C" void* tmbench_application(void (*fill)(void* input)) {
  auto* resolver = new (resolver_storage) tflm_model::OpResolver;
  if (tflm_model::RegisterOps(*resolver) != kTfLiteOk) return nullptr;
  tflite::MicroAllocator* allocator = create_allocator({kArenaCapacity, kPersistentCapacity});
  auto* interpreter = new (interpreter_storage) tflite::MicroInterpreter(
      tflite::GetModel(tmbench_weights), *resolver, allocator, create_variables(allocator));
  if (offer_alternate_memory(*interpreter) != kTfLiteOk) return nullptr;
  if (interpreter->AllocateTensors() != kTfLiteOk) return nullptr;
  fill(interpreter->input(0)->data.data);
  if (interpreter->Invoke() != kTfLiteOk) return nullptr;
  return interpreter->output(0)->data.data;
}
