// TFLM's profiler interface on the harness's counter.
#pragma once

#include <tensorflow/lite/micro/memory_helpers.h>
#include <tensorflow/lite/micro/micro_profiler_interface.h>

#include "../harness/runtime.h"
#include "model.h"

namespace tmbench::tflm {

template <size_t kCapacity>
class Events {
 public:
  // A loop can decode a tensor more often than the model names it: the last event takes the rest.
  Event& add(const char* tag) {
    if (count_ < kCapacity) events_[count_++] = {tag, 0};
    return last();
  }
  Event& last() { return events_[count_ - 1]; }
  size_t count() const { return count_; }
  void clear() { count_ = 0; }
  Span<const Event> all() const { return {events_, count_}; }

 private:
  Event events_[kCapacity] = {};
  size_t count_ = 0;
};

// Times the operators of the main subgraph. Those of a called subgraph count for their caller.
class LayerProfiler final : public tflite::MicroProfilerInterface {
 public:
  uint32_t BeginEvent(const char* tag) override {
    if (depth_++ == 0) charge(&events.add(tag).ticks);
    return 0;
  }

  void EndEvent(uint32_t) override {
    if (--depth_ != 0) return;
    charge(nullptr);
    trace_outputs(events.count() - 1);
  }

  bool in_layer() const { return depth_ > 0; }

  Events<kLayers ? kLayers : 1> events;
  const TfLiteContext* context = nullptr;

 private:
  [[gnu::noinline]] void trace_outputs(size_t layer) const {
    const auto* main = tflite::GetModel(tmbench_weights)->subgraphs()->Get(0);
    const auto* outputs = main->operators()->Get(layer)->outputs();
    if (outputs == nullptr) return;
    for (int32_t index : *outputs) {
      const TfLiteEvalTensor* tensor = context->GetEvalTensor(context, index);
      size_t size = 0;
      if (tensor->type == kTfLiteResource || tensor->data.data == nullptr) continue;
      if (tflite::TfLiteEvalTensorByteLength(tensor, &size) != kTfLiteOk) continue;
      trace_tensor(index, tensor->data.data, size);
    }
  }

  int depth_ = 0;
};

// Times each decompression, and gives its ticks to the layer around it as well.
class DecompressionProfiler final : public tflite::MicroProfilerInterface {
 public:
  explicit DecompressionProfiler(LayerProfiler& layers) : layers_(layers) {}

  uint32_t BeginEvent(const char* tag) override {
    tag_ = tag;
    ticks_ = 0;
    if (layers_.in_layer()) charge(&ticks_);
    return 0;
  }

  void EndEvent(uint32_t) override {
    if (!layers_.in_layer()) return;
    charge(nullptr);
    events.add(tag_).ticks += ticks_;
    layers_.events.last().ticks += ticks_;
    charge(&layers_.events.last().ticks);
  }

  Events<kDecodes ? kDecodes : 1> events;

 private:
  LayerProfiler& layers_;
  const char* tag_ = nullptr;
  uint64_t ticks_ = 0;
};

}  // namespace tmbench::tflm
