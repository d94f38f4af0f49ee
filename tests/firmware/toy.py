"""A runtime of a few lines, so that the harness and the ports can be tested without a model."""

from pathlib import Path

from tests.support import needs
from tmbench.bench.foreign import read_log
from tmbench.bench.provenance import Caller
from tmbench.firmware.build.harness import Harness
from tmbench.firmware.build.image import build_image
from tmbench.firmware.project import Project
from tmbench.firmware.run.simulate import run_image
from tmbench.hardware.target import load_target
from tmbench.options.job import Job

SAMPLE = bytes(range(16))
ONE_PER_ARCHITECTURE = ("x86", "cortex_m_qemu", "riscv32_generic", "xtensa")

# `work(in, out)` is the one layer.
_RUNTIME = """
#include "runtime.h"
#include "port.h"
using namespace tmbench;
extern "C" Outcome work(uint8_t* in, uint8_t* out);
namespace {
alignas(8) uint8_t in[IN_SIZE], out[OUT_SIZE];
Event events[] = {{"WORK", 0}, {"NOTHING", 0}};
const Allocation rows[] = {{"Tensor data", IN_SIZE + OUT_SIZE, IN_SIZE + OUT_SIZE, 2}};
}
namespace tmbench::runtime {
size_t configured_arena() { return IN_SIZE + OUT_SIZE; }
bool set_up() { return true; }
bool reset() {
  for (uint8_t& byte : out) byte = 0;
  return true;
}
Span<uint8_t> input(size_t) { return {in, sizeof in}; }
Span<const uint8_t> output(size_t) { return {out, sizeof out}; }
Outcome invoke() { return work(in, out); }
Outcome invoke_profiled() {
  events[0].ticks = events[1].ticks = 0;
  charge(&events[0].ticks);
  const Outcome outcome = work(in, out);
  charge(&events[1].ticks);
  charge(nullptr);
  trace_tensor(7, out, sizeof out);
  return outcome;
}
Span<const Event> setup_events() { return {nullptr, 0}; }
Span<const Event> layer_events() { return {events, 2}; }
Span<const Event> decompression_events() { return {nullptr, 0}; }
Memory memory() { return {IN_SIZE + OUT_SIZE, IN_SIZE, OUT_SIZE, IN_SIZE + OUT_SIZE, {rows, 1}}; }
}
"""
ADD_UP = "for (int i = 0; i < 16; ++i) out[i] += in[i];"


def project(body=ADD_UP, before="", in_size=16, out_size=16):
    work = f"""
        #include "runtime.h"
        #include "port.h"
        using namespace tmbench;
        {before}
        extern "C" Outcome work([[maybe_unused]] uint8_t* in, [[maybe_unused]] uint8_t* out) {{
          {body}
          return Outcome::kDone;
        }}
    """
    sizes = f"#define IN_SIZE {in_size}\n#define OUT_SIZE {out_size}\n"
    return Project(
        files={"work.cc": work.encode(), "toy.cc": (sizes + _RUNTIME).encode()},
        sources=("work.cc", "toy.cc"),
        footprint_sources=(),
        footprint_roots=(),
        kernels="portable",
        placements=(),
    )


def target(spec):
    loaded = load_target(str(spec))
    programs = [simulator.command[0] for simulator in loaded.machine.simulators[:1]]
    needs.tools("make", *(program for program in programs if program.startswith("qemu")))
    if loaded.toolchain.compiler == "g++":
        needs.tools(loaded.toolchain.prefix + "g++")
    return loaded


def build(spec, toy=None, folder="built", cflags="", toolchain_prefix=None, **harness):
    harness = Harness(**{"samples": ((SAMPLE,),), "output_count": 1, **harness})
    options = {"cflags": cflags, "toolchain_prefix": toolchain_prefix}
    return build_image(toy or project(), target(spec), harness, Path(folder), **options)


def result_of(log, **options):
    """What `tmbench parse` makes of a log."""
    return read_log(log, Job(model="-", **options), Caller())


def run(spec, toy=None, **options):
    image = build(spec, toy, **options)
    return run_image(
        image.elf, target(spec), build_id=image.build_id, log_path=image.folder / "run.log"
    )
