// The benchmark: set up, time bare inferences, then profile every sample.
#include <string.h>

#include "log.h"
#include "port.h"
#include "runtime.h"
#include "settings.h"
#include "timing.h"

namespace tmbench {
namespace {

constexpr const char* kUnitNames[] = {"instructions", "cycles", "nanoseconds", "ticks"};

[[noreturn]] void fail(const char* why) {
  print(why);
  stop(Outcome::kFailed);
}

// False if the model needs more data.
bool completed(Outcome outcome) {
  if (outcome == Outcome::kBadInput || outcome == Outcome::kFailed) stop(outcome);
  return outcome == Outcome::kDone;
}

void reset() {
  if (!runtime::reset()) stop(Outcome::kFailed);
}

// Of a streaming model, the call that gives an output.
Timed time_inference(bool measure_stack) {
  for (uint32_t fed = 0; fed < kSettings.feeds; ++fed) {
    load_sample(fed % kSettings.sample_count);
    const Timed timed = time_call(runtime::invoke, measure_stack);
    if (completed(timed.outcome)) return timed;
  }
  fail("The model kept asking for more data, and gave no output.");
}

void time_inferences(Unit unit) {
  const Repeats& repeats = kSettings.repeats;
  const Timed first = time_inference(true);
  log::fact("first", first.ticks);
  if (port::stack_limit()) log::fact("stack", deepest_stack());
  if (repeats.once_if_exact && unit == Unit::kInstructions) {
    log::fact("inference", first.ticks);
    log::fact("inferences", 1);
    return;
  }
  for (uint32_t i = 0; i < repeats.warmup; ++i) log::fact("warmup", time_inference(false).ticks);
  const uint64_t began = port::stamp();
  uint32_t count = 0;
  while (count < repeats.at_least ||
         (count < repeats.at_most && unit == Unit::kNanoseconds &&
          port::ticks_between(began, port::stamp()) < repeats.nanoseconds)) {
    log::fact("inference", time_inference(false).ticks);
    ++count;
  }
  log::fact("inferences", count);
}

void log_input_crcs() {
  for (size_t i = 0; i < kSettings.input_sizes.size; ++i) {
    log::crc("Input", runtime::input(i).data, runtime::input(i).size);
  }
  print("\n");
}

void log_profile(Unit unit) {
  log::fact("layers", runtime::layer_events().size);
  log::events(runtime::layer_events(), unit == Unit::kNanoseconds);
  log::totals_per_tag(runtime::layer_events());
  if (kSettings.compressed || runtime::decompression_events().size) {
    log::events(runtime::decompression_events(), unit == Unit::kNanoseconds);
    log::totals_per_tag(runtime::decompression_events());
  }
  for (uint32_t i = 0; i < kSettings.output_count; ++i) {
    log::crc("Output", runtime::output(i).data, runtime::output(i).size);
  }
  print("\n");
}

void profile_samples(Unit unit) {
  bool profile_logged = false;
  for (uint32_t sample = 0; sample < kSettings.sample_count; ++sample) {
    if (sample == 0 || kSettings.reset_between) reset();
    log::fact("sample", sample);
    load_sample(sample);
    if (sample == 0) log_input_crcs();
    const Outcome outcome = runtime::invoke_profiled();
    charge(nullptr);
    if (!completed(outcome)) continue;
    if (!profile_logged) log_profile(unit);
    profile_logged = true;
    for (uint32_t i = 0; i < kSettings.output_count; ++i) {
      const Span<const uint8_t> output = runtime::output(i);
      log::blob("output", i, output.data, output.size, kSettings.dump_outputs);
    }
  }
  if (!profile_logged) fail("The model needs more samples before it gives an output.");
}

[[noreturn]] void run() {
  const Unit claimed = port::start();
  print("\n");
  log::fact("begin", kSettings.build_id);
  print("\nConfigured arena size = ");
  print_number(runtime::configured_arena());
  print("\n\n");
  print(kSettings.metadata);

  const Calibration calibration = calibrate(claimed);
  log::fact("unit", kUnitNames[static_cast<int>(calibration.unit)]);
  log::fact("loop-instructions", calibration.instructions);
  log::fact("loop-ticks", calibration.ticks);

  if (!runtime::set_up()) stop(Outcome::kFailed);
  charge(nullptr);
  log::totals_per_tag(runtime::setup_events());

  time_inferences(calibration.unit);
  profile_samples(calibration.unit);

  const Memory memory = runtime::memory();
  log::fact("arena-required", memory.required);
  // These let the parser tell when a serial line has lost something.
  log::fact("samples", kSettings.sample_count);
  log::fact("inputs", kSettings.input_sizes.size);
  log::fact("outputs", kSettings.output_count);
  log::fact("allocations", memory.allocations.size);
  print("\n");
  log::memory_tables(memory);
  log::end("ok");
}

}  // namespace

size_t sample_count() { return kSettings.sample_count; }

void load_sample(size_t index) {
  size_t sample_size = 0;
  for (const uint32_t size : kSettings.input_sizes) sample_size += size;
  const uint8_t* source = kSettings.samples + index * sample_size;
  for (size_t i = 0; i < kSettings.input_sizes.size; ++i) {
    const Span<uint8_t> input = runtime::input(i);
    if (input.size != kSettings.input_sizes.data[i]) fail("An input is not of its sample's size.");
    if (input.size) memcpy(input.data, source, input.size);
    source += input.size;
  }
}

void count_stack(void (*work)()) {
  static void (*pending)();
  pending = work;
  time_call([] { return pending(), Outcome::kDone; }, true);
}

void stop(Outcome outcome) { log::end(outcome == Outcome::kBadInput ? "bad-input" : "failed"); }

}  // namespace tmbench

int main() { tmbench::run(); }
