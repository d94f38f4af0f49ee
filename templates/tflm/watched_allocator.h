// TFLM's allocators, watched so that an arena that is too small can be tried safely.
//
// TFLM does not survive a failed allocation: many kernels use the null pointer, and a persistent
// buffer can silently land on temporary ones. So a trial jumps out at the first such request.
#pragma once

#include <setjmp.h>
#include <tensorflow/lite/micro/arena_allocator/single_arena_buffer_allocator.h>
#include <tensorflow/lite/micro/memory_planner/greedy_memory_planner.h>

#include <new>

#include "application.h"

#if TMBENCH_SPLIT_ARENA
#include <tensorflow/lite/micro/arena_allocator/non_persistent_arena_buffer_allocator.h>
#include <tensorflow/lite/micro/arena_allocator/persistent_arena_buffer_allocator.h>
#endif

namespace tmbench::tflm {

inline jmp_buf out_of_arena;

template <typename Base>
class WatchedHead : public Base {
 public:
  WatchedHead(uint8_t* buffer, size_t size) : Base(buffer, size), size_(size) {}
  void operator delete(void*) {}  // the base class's is private

  uint8_t* AllocateTemp(size_t size, size_t alignment) override {
    // TFLM subtracts pointers that may have crossed, and then believes in a huge free space.
    uint8_t* buffer = size <= size_ ? Base::AllocateTemp(size, alignment) : nullptr;
    if (buffer == nullptr) longjmp(out_of_arena, 1);
    check_overlap();
    return buffer;
  }

  TfLiteStatus ResizeBuffer(uint8_t* buffer, size_t size, size_t alignment) override {
    if (size > size_ - tail_size()) longjmp(out_of_arena, 1);
    return Base::ResizeBuffer(buffer, size, alignment);
  }

 protected:
  virtual size_t tail_size() const { return 0; }

  void check_overlap() const {
    if (this->GetNonPersistentUsedBytes() + tail_size() > size_) longjmp(out_of_arena, 1);
  }

 private:
  size_t size_;
};

// The planner's table takes what is left of the arena, and can run out too.
class WatchedPlanner final : public tflite::GreedyMemoryPlanner {
 public:
  using GreedyMemoryPlanner::AddBuffer;
  void operator delete(void*) {}

  TfLiteStatus AddBuffer(int size, int first_used, int last_used) override {
    if (GreedyMemoryPlanner::AddBuffer(size, first_used, last_used) != kTfLiteOk) {
      longjmp(out_of_arena, 1);
    }
    return kTfLiteOk;
  }
};

// Sets aside what the plain allocator keeps in the arena for an object that lives outside it here.
template <typename Object, typename Allocator>
void reserve(Allocator& allocator) {
  allocator.AllocatePersistentBuffer(sizeof(Object), alignof(Object));
}

#if TMBENCH_SPLIT_ARENA

class WatchedTail final : public tflite::PersistentArenaBufferAllocator {
 public:
  using PersistentArenaBufferAllocator::PersistentArenaBufferAllocator;
  void operator delete(void*) {}

  uint8_t* AllocatePersistentBuffer(size_t size, size_t alignment) override {
    uint8_t* buffer = PersistentArenaBufferAllocator::AllocatePersistentBuffer(size, alignment);
    if (buffer == nullptr) longjmp(out_of_arena, 1);
    return buffer;
  }
};

// Makes the allocations that create_allocator() makes, in the same order.
class WatchedArena {
 public:
  explicit WatchedArena(ArenaSizes sizes)
      : head_(tmbench_arena, sizes.main),
        tail_(tmbench_persistent, sizes.persistent),
        allocator_(&tail_, &head_, &planner_) {}

  tflite::MicroAllocator* create() {
    reserve<tflite::PersistentArenaBufferAllocator>(tail_);
    reserve<tflite::NonPersistentArenaBufferAllocator>(tail_);
    reserve<tflite::GreedyMemoryPlanner>(tail_);
    reserve<tflite::MicroAllocator>(tail_);
    return &allocator_;
  }

  size_t non_persistent() const { return head_.GetNonPersistentUsedBytes(); }
  size_t persistent() const { return tail_.GetPersistentUsedBytes(); }

 private:
  // Only to reach the protected constructor.
  struct Allocator final : tflite::MicroAllocator {
    Allocator(tflite::IPersistentBufferAllocator* tail, tflite::INonPersistentBufferAllocator* head,
              tflite::MicroMemoryPlanner* planner)
        : MicroAllocator(tail, head, planner) {}
    void operator delete(void*) {}
  };

  WatchedHead<tflite::NonPersistentArenaBufferAllocator> head_;
  WatchedTail tail_;
  WatchedPlanner planner_;
  Allocator allocator_;
};

#else

// Makes the allocations that create_allocator() makes, in the same order.
class WatchedArena final : public WatchedHead<tflite::SingleArenaBufferAllocator> {
 public:
  explicit WatchedArena(ArenaSizes sizes) : WatchedHead(tmbench_arena, sizes.main) {}

  tflite::MicroAllocator* create() {
    reserve<tflite::SingleArenaBufferAllocator>(*this);
    reserve<tflite::GreedyMemoryPlanner>(*this);
    return tflite::MicroAllocator::Create(this, &planner_);
  }

  uint8_t* AllocatePersistentBuffer(size_t size, size_t alignment) override {
    uint8_t* buffer = SingleArenaBufferAllocator::AllocatePersistentBuffer(size, alignment);
    if (buffer == nullptr) longjmp(out_of_arena, 1);
    check_overlap();
    return buffer;
  }

  size_t non_persistent() const { return GetNonPersistentUsedBytes(); }
  size_t persistent() const { return GetPersistentUsedBytes(); }

 private:
  size_t tail_size() const override { return GetPersistentUsedBytes(); }

  WatchedPlanner planner_;
};

#endif

}  // namespace tmbench::tflm
