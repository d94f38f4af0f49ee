// int8 products with Helium, up to three rows and a chunk of channels at a time.
//
// The inner loops are members of P, which tmbench writes in assembly for the layer's shape.
#pragma once

#include "../columns.h"
#include "../runs.h"
#include "../simd/assembly.h"

namespace tmbench {

struct HeliumTile {
  // The assembly reads these in this order.
  struct Job {
    const void* rows;
    int32_t count;  // of tiles
    const void* table;
    const void* scale;  // read only if P::uniform
    const void* weights;
    void* sums;
    void* output;
  };

  // Copies taps into the strip, for stage_columns().
  template <typename P>
  struct Stager {
    using Element = int8_t;
    static constexpr int kUnrolled = P::tap_depth <= 16 ? 4 : P::tap_depth <= 32 ? 2 : 1;
    static constexpr int kAlignment = alignment_of(P::tap_depth | P::column | P::pixel_step);

    static TMBENCH_INLINE void copy(const int8_t* from, int8_t* to) {
      copy_run<P::tap_depth, kAlignment, true>(from, to);
    }

    // Where taps have one or three bytes and follow one another in the input, copy_line() loads a
    // vector of them and scatters it to their columns. place() says where each byte goes.
    static constexpr int kInVector = 16 / P::tap_depth;
    static constexpr bool kLines = P::shares && (P::tap_depth == 1 || P::tap_depth == 3) &&
                                   P::pixel_step == P::tap_depth && kInVector * P::column < 256 &&
                                   P::pixels * P::stride_x >= kInVector;

    static constexpr uint8_t place(int byte) {
      return static_cast<uint8_t>(byte / P::tap_depth * P::column + byte % P::tap_depth);
    }

    static TMBENCH_INLINE void copy_line(const int8_t* from, int8_t* to, int count) {
      typedef uint8_t Places __attribute__((vector_size(16)));
      const Places places = {place(0),  place(1),  place(2),  place(3), place(4),  place(5),
                             place(6),  place(7),  place(8),  place(9), place(10), place(11),
                             place(12), place(13), place(14), place(15)};
      TMBENCH_UNROLL_BY(1)
      for (int left = count * P::tap_depth; left > 0; left -= kInVector * P::tap_depth) {
        asm volatile("vctp.8 %0\n vpstt\n vldrbt.8 q0, [%1]\n vstrbt.8 q0, [%2, %q3]"
                     :
                     : "r"(left), "r"(from), "r"(to), "w"(places)
                     : "q0", "memory");
        from += kInVector * P::tap_depth;
        to += kInVector * P::column;
      }
    }

    static TMBENCH_INLINE void pad(int8_t* to) {
      fill_run<P::tap_depth, kAlignment, true, P::padding>(to);
    }
  };

  template <typename P>
  static TMBENCH_KERNEL void convolve(const int8_t* input, const int8_t* weights,
                                      const int32_t* table, int8_t* strip, int32_t* sums,
                                      typename P::Output* output) {
    for (int image = 0; image < P::groups * P::batches; ++image) {
      const int group = image / P::batches, batch = image % P::batches;
      const int8_t* from =
          input + group * P::group_input + batch * P::height * P::width * P::pixel_step;
      auto* to = output + group * P::group_output + batch * P::batch_step;
      Job job;
      job.weights = weights + group * P::group_weights;
      job.table = table + 4 + group * P::group_table;
      job.sums = sums;
      job.scale = table;
      TMBENCH_UNROLL_BY(1)
      for (int y = 0; y < P::output_height; ++y, to += P::line_step) {
        TMBENCH_UNROLL_BY(1)
        for (int x = 0; x < P::output_width; x += P::pixels) {
          const int pixels = part_size<P::output_width, P::pixels>(x);
          const int8_t* rows;
          if constexpr (P::staged) {
            // After the strip has slid, it already holds all but the last taps.
            const int slides = static_cast<unsigned>(y) % P::sliding_lines;
            int8_t* start = strip + slides * P::stride_y * P::run;
            const int first_tap = slides > 0 ? P::taps_y - P::stride_y : 0;
            stage_columns<P, Stager<P>>(from, y, x, pixels, start, first_tap);
            rows = start;
          } else {
            rows = from + y * P::stride_y * P::width * P::pixel_step;
          }
          // A line ends with P::last_tiles tiles of fewer than three rows.
          constexpr int kRest = P::last_tiles * P::last_tile_rows;
          const bool ends_line = x + pixels == P::output_width;
          const int whole = (ends_line ? pixels - kRest : pixels) / 3;
          auto* first = to + x * P::output_step;
          if constexpr (P::output_width > kRest) {
            if (whole > 0) tiles<P, 3>(job, rows, first, whole);
          }
          if constexpr (kRest > 0) {
            if (ends_line) {
              tiles<P, P::last_tile_rows>(job, rows + 3 * whole * P::row_step,
                                          first + 3 * whole * P::output_step, P::last_tiles);
            }
          }
        }
      }
    }
  }

  // Computes `count` tiles of kRows rows. If the channels are in several chunks, each tile is
  // finished before the next begins, because the output may overwrite the rows of earlier tiles.
  template <typename P, int kRows>
  static TMBENCH_INLINE void tiles(Job& job, const int8_t* rows, typename P::Output* output,
                                   int count) {
    if constexpr (P::chunk == P::channels) {
      job.rows = rows;
      job.output = output;
      job.count = count;
      multiply<P, kRows, P::channels>(&job);
    } else {
      constexpr int kDone = P::channels / P::chunk * P::chunk;
      constexpr int kStored = (P::span + P::unit - 1) / P::unit * P::unit;
      Job part = job;
      part.count = 1;
      TMBENCH_UNROLL_BY(1)
      for (; count > 0; --count, rows += kRows * P::row_step, output += kRows * P::output_step) {
        part.rows = rows;
        TMBENCH_UNROLL_BY(1)
        for (int first = 0; first < P::channels; first += P::chunk) {
          part.output = output + first;
          part.weights = static_cast<const int8_t*>(job.weights) + first * kStored;
          part.table = static_cast<const int32_t*>(job.table) + first * (P::uniform ? 1 : 3);
          if (first < kDone) {
            multiply<P, kRows, P::chunk>(&part);
          } else if constexpr (kDone < P::channels) {
            multiply<P, kRows, P::channels - kDone>(&part);
          }
        }
      }
    }
  }

  template <typename P, int kRows, int kChannels>
  static TMBENCH_KERNEL void multiply(const Job* job) {
    if constexpr (kRows == 3 && kChannels == P::chunk) {
      P::three_rows(job);
    } else if constexpr (kRows == 3) {
      P::three_rows_last_channels(job);
    } else if constexpr (kChannels == P::chunk) {
      P::last_rows(job);
    } else {
      P::last_rows_last_channels(job);
    }
  }
};

}  // namespace tmbench
