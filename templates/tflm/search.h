// Finds the smallest arena that allocates and invokes, by trying sizes on the target.
#pragma once

#include "log.h"
#include "session.h"
#include "watched_allocator.h"

namespace tmbench::tflm {

constexpr size_t kArenaStep = 16;  // TFLM's alignment

enum class Trial { kWorks, kOutOfArena, kRefused, kFailsToInvoke };

struct Used {
  size_t non_persistent, persistent;
};

inline Trial allocate_and_invoke(ArenaSizes sizes, bool invoke, Used& used) {
  WatchedArena arena(sizes);
  open(arena.create(), nullptr);
  if (!allocate(nullptr)) return Trial::kRefused;
  Outcome outcome = invoke ? Outcome::kNeedsMoreData : Outcome::kDone;
  for (size_t fed = 0; outcome == Outcome::kNeedsMoreData && fed < kFeeds; ++fed) {
    load_sample(fed % sample_count());
    outcome = runtime::invoke();
  }
  used = {arena.non_persistent(), arena.persistent()};
  close();
  return outcome == Outcome::kBadInput ? Trial::kFailsToInvoke : Trial::kWorks;
}

[[gnu::noinline]] inline Trial attempt(ArenaSizes sizes, bool invoke, Used& used) {
  close();
  Trial trial = Trial::kOutOfArena;
  if (setjmp(out_of_arena) == 0) trial = allocate_and_invoke(sizes, invoke, used);
  interpreter = nullptr;  // one that failed half-way cannot be destroyed
  return trial;
}

// `works` is known to work, and an arena of `fails` bytes not to.
inline ArenaSizes bisect(size_t fails, ArenaSizes works, bool invoke) {
  while (works.main - fails > kArenaStep) {
    const size_t middle = fails + (works.main - fails) / (2 * kArenaStep) * kArenaStep;
    Used ignored;
    const bool enough = attempt({middle, works.persistent}, invoke, ignored) == Trial::kWorks;
    (enough ? works.main : fails) = middle;
  }
  return works;
}

// `used` is what the whole capacity left in use. Inferences are slow and rarely need more than
// allocating does, so they join the search only if they must.
inline ArenaSizes smallest_arena(Used used) {
  muted = true;
  ArenaSizes roomy = {kArenaCapacity, 0};
  if (TMBENCH_SPLIT_ARENA) roomy.persistent = (used.persistent + kArenaStep - 1) & -kArenaStep;
  ArenaSizes sizes = bisect(0, roomy, false);
  if (attempt(sizes, true, used) != Trial::kWorks) sizes = bisect(sizes.main, roomy, true);
  muted = false;
  return sizes;
}

}  // namespace tmbench::tflm
