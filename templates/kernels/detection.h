// Non-maximum suppression for SSD detectors. A box is decoded only when it is the best one left.
// The arithmetic follows TensorFlow Lite Micro (Apache-2.0), whose results it must equal.
#pragma once

#include "simd/lanes.h"

namespace tmbench {

struct Box {
  float top, left, bottom, right;

  float area() const { return (bottom - top) * (right - left); }
};

// Returns the area of the intersection, divided by that of the union.
inline float overlap(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float height = smaller(a.bottom, b.bottom) - larger(a.top, b.top);
  const float width = smaller(a.right, b.right) - larger(a.left, b.left);
  const float shared = larger(height, 0.0f) * larger(width, 0.0f);
  return shared / (a.area() + b.area() - shared);
}

// The encoding and the anchor are both y, x, height, width. This uses double precision, as TFLM
// does, so that close calls come out the same.
template <typename P>
TMBENCH_INLINE Box decoded_box(const float* encoding, const float* anchor) {
  const auto wide = [](float x) { return static_cast<double>(x); };
  const auto centre = [=](int axis, float scale) {
    const double offset = wide(encoding[axis]) / wide(scale) * wide(anchor[axis + 2]);
    return static_cast<float>(offset + wide(anchor[axis]));
  };
  const auto reach = [=](int axis, float scale) {
    return static_cast<float>(__builtin_exp(wide(encoding[axis]) / wide(scale)) / 2 *
                              wide(anchor[axis]));
  };
  const float y = centre(0, P::y_scale), x = centre(1, P::x_scale);
  const float down = reach(2, P::h_scale), across = reach(3, P::w_scale);
  return {y - down, x - across, y + down, x + across};
}

// A heap of places in `scores`. The highest score comes first, and of equal ones the earliest.
template <typename Place>
struct Candidates {
  const float* scores;
  Place* places;
  int32_t count;

  bool before(Place a, Place b) const {
    return scores[a] > scores[b] || (!(scores[a] < scores[b]) && a < b);
  }

  void add(Place place) {
    int32_t at = count++;
    for (; at > 0 && before(place, places[(at - 1) / 2]); at = (at - 1) / 2) {
      places[at] = places[(at - 1) / 2];
    }
    places[at] = place;
  }

  int32_t take() {
    const Place best = places[0], last = places[--count];
    int32_t at = 0;
    for (int32_t child = 1; child < count; at = child, child = 2 * at + 1) {
      if (child + 1 < count && before(places[child + 1], places[child])) ++child;
      if (before(last, places[child])) break;
      places[at] = places[child];
    }
    places[at] = last;
    return static_cast<int32_t>(best);
  }
};

// With P::by_class, boxes compete in a round for each class. Otherwise there is one round, in which
// each box has its best class. The outputs hold the best so far, in order.
template <typename P, typename Place>
TMBENCH_KERNEL void detect(const float* encodings, const float* scores, const float* anchors,
                           Place* places, float* kept, float* found_boxes, float* found_classes,
                           float* found_scores, float* found_count) {
  constexpr int32_t kCompared = P::by_class ? 1 : P::columns - P::first_column;
  Box *const winners = reinterpret_cast<Box*>(kept), *const boxes =
                                                         reinterpret_cast<Box*>(found_boxes);
  int32_t found = 0;
  for (int32_t column = P::first_column; column < P::columns; column += kCompared) {
    Candidates<Place> candidates = {scores, places, 0};
    for (int32_t first = column; first < P::boxes * P::columns; first += P::columns) {
      int32_t best = first;
      for (int32_t i = first + 1; i < first + kCompared; ++i) {
        if (scores[i] > scores[best]) best = i;
      }
      if (scores[best] >= P::least_score) candidates.add(static_cast<Place>(best));
    }
    for (int32_t won = 0; won < P::most_of_a_class && candidates.count > 0;) {
      const int32_t place = candidates.take(), number = place / P::columns;
      const float score = scores[place];
      if (found == P::most && score <= found_scores[found - 1]) break;
      const Box box = decoded_box<P>(encodings + number * P::pitch, anchors + number * 4);
      int32_t rival = 0;
      while (rival < won && !(overlap(winners[rival], box) > P::most_overlap)) ++rival;
      if (rival < won) continue;
      winners[won++] = box;
      if (found < P::most) ++found;
      int32_t row = found - 1;
      for (; row > 0 && found_scores[row - 1] < score; --row) {
        boxes[row] = boxes[row - 1];
        found_classes[row] = found_classes[row - 1];
        found_scores[row] = found_scores[row - 1];
      }
      boxes[row] = box;
      found_classes[row] = static_cast<float>(place % P::columns - P::first_column);
      found_scores[row] = score;
    }
  }
  for (int32_t row = found; row < P::rows; ++row) {
    boxes[row] = {};
    found_classes[row] = found_scores[row] = 0;
  }
  *found_count = static_cast<float>(found);
}

}  // namespace tmbench
