"""Exports of public models, built with their own make and CMake files, give TFLM's outputs."""

import subprocess
import zlib
from pathlib import Path

import pytest

from tests.firmware.toy import result_of
from tests.jobs.test_memory import assert_inside
from tests.support import needs
from tests.support.command import tmbench
from tests.support.elf import symbol
from tmbench import bench
from tmbench.firmware.build.harness import Harness
from tmbench.firmware.build.image import build_image
from tmbench.firmware.project import Project
from tmbench.firmware.run.simulate import run_image
from tmbench.hardware.target import load_target
from tmbench.model.reader import read_model
from tmbench.model.samples.inputs import random_sample
from tmbench.options.job import Job

MODELS = {"kws": "mlperf_tiny/kws_ref_model.tflite", "vad": "esphome/vad_v2.tflite"}
MAIN = """
#include <stdio.h>
#include "kws.h"
#include "vad.h"

static int run(int (*invoke)(void), tmbench_tensor in, tmbench_tensor out) {
  if (fread(in.data, 1, in.bytes, stdin) != in.bytes || invoke() != 0) return 1;
  return fwrite(out.data, 1, out.bytes, stdout) != out.bytes;
}

int main(void) {
  int failed = kws_reset() || vad_reset() || !(kws_input(0).scale > 0) || KWS_ARENA_SIZE == 0;
  for (int i = 0; i < 3; ++i) {
    failed |= run(kws_invoke, kws_input(0), kws_output(0));
    failed |= run(vad_invoke, vad_input(0), vad_output(0));
  }
  return failed;
}
"""
MAKEFILE = """
include kws/kws.mk
include vad/vad.mk
app: main.c $(KWS_OBJECTS) $(VAD_OBJECTS)
\tcc -std=c99 -Wall -Wextra -Werror -pedantic $(KWS_INCLUDES) $(VAD_INCLUDES) $^ -lm -o $@
"""
CMAKE = """
cmake_minimum_required(VERSION 3.16)
project(app C CXX)
include(kws/kws.cmake)
include(vad/vad.cmake)
add_executable(app main.c)
target_link_libraries(app PRIVATE kws vad)
"""
# A firmware that knows the model by its public header alone.
USER = """
#include "harness/runtime.h"
#include "model.h"
namespace tmbench::runtime {
size_t configured_arena() { return MODEL_ARENA_SIZE; }
bool set_up() { return model_reset() == 0; }
bool reset() { return set_up(); }
Span<uint8_t> input(size_t i) { return {(uint8_t*)model_input(i).data, model_input(i).bytes}; }
Span<const uint8_t> output(size_t i) {
  return {(uint8_t*)model_output(i).data, model_output(i).bytes};
}
Outcome invoke() { return model_invoke() == 0 ? Outcome::kDone : Outcome::kFailed; }
Outcome invoke_profiled() { return invoke(); }
Span<const Event> setup_events() { return {}; }
Span<const Event> layer_events() { return {}; }
Span<const Event> decompression_events() { return {}; }
Memory memory() { return {}; }
}
"""


@pytest.mark.parametrize("tool", ["make", "cmake"])
def test_two_models_link_into_one_c_program(tool):
    needs.tools("cc", "g++", tool)
    graphs = {}
    for name, file in MODELS.items():
        tmbench("export", needs.shared("models") / file, "-o", name, "--name", name)
        graphs[name] = read_model(needs.shared("models") / file).graph
    Path("main.c").write_text(MAIN)
    if tool == "make":
        Path("Makefile").write_text(MAKEFILE)
    else:
        Path("CMakeLists.txt").write_text(CMAKE)
        subprocess.run(["cmake", "."], check=True)
    subprocess.run(["make"], check=True)
    inputs = b"".join(random_sample(g, 0xFB + n)[0] for n in range(3) for g in graphs.values())
    outputs = subprocess.run(["./app"], input=inputs, capture_output=True, check=True).stdout
    for inference in range(3):
        for name, file in MODELS.items():
            row, size = needs.manifest()[file], graphs[name].outputs[0].nbytes
            expected = [row["output_crc32"], *row["next_output_crc32"]][inference][0]
            assert zlib.crc32(outputs[:size]) == int(expected, 16)
            outputs = outputs[size:]


def run_export(file, spec, *options):
    """Builds the library with its own make fragment, and times it in a firmware."""
    needs.wheel()
    needs.target(spec)
    model = needs.shared("models") / file
    tmbench("export", model, "--target", spec, "-o", "library", *options)
    objects = ["model.o", "model_memory.o"]
    subprocess.run(
        ["make", "-f", "model.mk", "CXX=arm-none-eabi-g++", *objects], cwd="library", check=True
    )
    files = {name: Path("library", name).read_bytes() for name in (*objects, "model.h")}
    project = Project(
        {**files, "user.cc": USER.encode()}, ("user.cc",), (), (), (), "", libraries=tuple(objects)
    )
    harness = Harness(samples=(random_sample(read_model(model).graph),), output_count=1)
    image = build_image(project, load_target(spec), harness, Path("firmware"))
    run_image(image.elf, load_target(spec), log_path=Path("run.log"))
    return image.elf, result_of(Path("run.log").read_bytes())


def test_an_export_for_the_m4_is_what_was_measured():
    file, spec = MODELS["kws"], "cortex_m_qemu:cortex-m4"
    _, shipped = run_export(file, spec)
    measured = bench.run(Job(model=str(needs.shared("models") / file), target=spec))
    assert list(shipped.output_crc32) == needs.manifest()[file]["output_crc32"]
    assert shipped.ticks.median == pytest.approx(measured.ticks.median, rel=0.01)


def test_compression_and_placement_survive():
    file = "compressed/ad01_pt2_decode.tflite"
    regions = {"alt_mem": "dtcm", "arena": "ddr", "weights": "itcm"}
    options = [f"--{name.replace('_', '-')}-region={region}" for name, region in regions.items()]
    elf, shipped = run_export(file, "cortex_m_corstone_300", *options)
    assert list(shipped.output_crc32) == needs.manifest()[file]["output_crc32"]
    for name, region in regions.items():
        assert_inside(elf, f"model_{name}", region)
    assert symbol(elf, "model_weights")[1] < (needs.shared("models") / file).stat().st_size
