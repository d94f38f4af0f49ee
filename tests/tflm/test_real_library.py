"""The tflm runtime with real libraries.

These tests are skipped unless environment variables name the libraries. docs/contributing.md lists
the variables.
"""

import hashlib
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks import against_tflm
from tests.support import needs
from tests.support.graphs import constant, floats, graph, op, tensor, with_custom
from tests.support.models import dense, save
from tmbench import bench
from tmbench.options.job import Job

TARGETS = {
    "X86": "x86",
    "M4": "cortex_m_qemu:cortex-m4",
    "M55": "cortex_m_corstone_300",
    "X86_RELEASE": "x86",
}
CORES = ("X86", "M4", "M55")
MANIFEST = needs.manifest()
PERSON = "tflm/person_detect.tflite"
APPLICATION = """
#include <cstdio>
#include <cstdlib>
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tflm_model.h"
extern "C" const unsigned char tmbench_weights[];
alignas(16) static uint8_t arena[tflm_model::kArenaSize];
int main(int, char** arguments) {
  tflm_model::OpResolver resolver;
  tflm_model::RegisterOps(resolver);
  tflite::MicroInterpreter interpreter(tflite::GetModel(tmbench_weights), resolver, arena,
                                       sizeof arena - atoi(arguments[1]));
  return interpreter.AllocateTensors() != kTfLiteOk || interpreter.Invoke() != kTfLiteOk;
}
"""
CUSTOM = """
#include "tensorflow/lite/micro/kernels/kernel_util.h"
static TfLiteStatus twice(TfLiteContext* context, TfLiteNode* node) {
  const float* in = tflite::micro::GetEvalInput(context, node, 0)->data.f;
  for (int i = 0; i < 4; ++i) tflite::micro::GetEvalOutput(context, node, 0)->data.f[i] = 2 * in[i];
  return kTfLiteOk;
}
const TFLMRegistration* tmbench_custom_op(const char*) {
  static const TFLMRegistration registration = tflite::micro::RegisterOp(nullptr, nullptr, twice);
  return &registration;
}
"""


def run(model, core="X86", **options):
    library = os.environ.get(f"TMBENCH_TEST_LIB_{core}")
    if not (library and os.environ.get("TMBENCH_TFLM_ROOT")):
        pytest.skip(f"TMBENCH_TFLM_ROOT and TMBENCH_TEST_LIB_{core} do not name a library")
    path = needs.shared("models") / model if isinstance(model, str) else model
    options = {"runtime": "tflm", "tflm_lib": (library,), "iterations": 1} | options
    return bench.run(Job(model=str(path), target=TARGETS[core], **options))


def assert_matches(result, row):
    assert result.status == "passed", result.error or result.failures
    assert result.verified in ("exact", row["match"])
    assert row["match"] == "close" or list(result.output_crc32) == row["output_crc32"]


@pytest.mark.parametrize("core", CORES)
def test_person_detect_and_its_smallest_arena(core):
    result = run(PERSON, core)
    assert result.output_crc32 == ("0xA4A6A6BE",)
    assert (len(result.layers), result.check.layers) == (31, 31)
    assert result.library.kernels == ("reference" if core == "X86" else "cmsis_nn")
    assert (
        result.library.sha256 == hashlib.sha256(Path(result.library.path).read_bytes()).hexdigest()
    )
    assert result.ram.total - result.arena.required < 8000  # no profiler, no recording allocator
    assert run(PERSON, core, arena_size=result.arena.required).verified == "exact"
    error = run(PERSON, core, arena_size=result.arena.required - 16).error
    assert (error.exit_code, str(result.arena.required) in error.message) == (2, True)


@pytest.mark.parametrize(
    "file", [PERSON, "tflm/hello_world_int8.tflite", "mlperf_tiny/ad01_int8.tflite"]
)
def test_the_shipped_header_works_in_a_plain_application_and_16_bytes_less_does_not(file):
    result = run(file)
    folder = Path(result.library.header).parent
    (folder / "app.cc").write_text(APPLICATION)
    parts = ["app.cc", "out/tflm/storage.cc.o", "tflm/libtensorflow-microlite.a"]
    subprocess.run(["g++", "@flags/model", *parts, "-o", "app"], cwd=folder, check=True)
    assert subprocess.run([folder / "app", "0"]).returncode == 0
    assert subprocess.run([folder / "app", "16"]).returncode != 0


@pytest.mark.parametrize("core", CORES[1:])
@pytest.mark.parametrize("position", range(8))
def test_ticks_are_the_baselines(core, position):
    needs.shared()
    rows = against_tflm.recorded_rows("tflm_cmsis_nn.csv", "core", f"cortex-{core.lower()}")
    theirs = [*rows.values()][position]
    result = run(theirs["model"], core)
    assert_matches(result, MANIFEST[theirs["model"]])
    assert result.ticks.median == pytest.approx(int(theirs["instructions"]), rel=0.02)
    assert result.arena.total == pytest.approx(int(theirs["arena_bytes"]), rel=0.02)
    assert sum(layer.cycles for layer in result.layers) == result.cycles.total


@pytest.mark.parametrize(
    "file",
    [
        *(f"tflm/audio_preprocessor_{type}.tflite" for type in ("int8", "float")),
        "esphome/vad_v2.tflite",
        *(f for f, row in MANIFEST.items() if "compressed/" in f and "output_crc32" in row),
    ],
)
def test_signal_variables_and_compression(file):
    assert_matches(run(file), MANIFEST[file])


@pytest.mark.parametrize("core", CORES[1:])
def test_signal_on_arm(core):
    file = "tflm/audio_preprocessor_int8.tflite"
    assert_matches(run(file, core), MANIFEST[file])


@pytest.mark.parametrize("core", CORES[1:])
def test_an_int8_lstm_runs_and_its_lost_state_is_not_blamed_on_rounding(core):
    file = "tflm/mnist_lstm_int8.tflite"
    result = run(file, core)
    assert list(result.output_crc32) == MANIFEST[file]["output_crc32"]
    assert (result.verified, result.check.first_differing_layer) == ("differs", 0)
    assert result.check.first_error > 1
    assert not result.check.could_be_rounding


@pytest.mark.parametrize("core", CORES)
def test_a_failed_check_names_the_layer_and_the_function(core):
    message = run("ambiq/LSTM_16x8bit.tflite", core).error.message
    assert "layer 9 (LOGISTIC), in tflite::CalculateArithmeticOpDataLogistic" in message


def test_a_called_subgraphs_layers_have_rows():
    result = run(needs.shared("more_models/keras/gru_b1_float.tflite"), "M4")
    called = [layer for layer in result.layers if layer.subgraph]
    assert min(layer.calls for layer in called) > 1
    assert sum(layer.ticks for layer in called) > result.ticks.median / 2
    assert sum(layer.cycles for layer in result.layers) == result.cycles.total


def test_alternate_memory_and_a_split_arena():
    file = "compressed/ad01_pt2_decode.tflite"
    regions = {"alt_mem_region": "dtcm", "arena_region": "itcm", "persistent_region": "ddr"}
    result = run(file, "M55", **regions)
    assert_matches(result, MANIFEST[file])
    placed = {part.name: part.region for part in result.board.placements}
    assert [placed[name] for name in ("alt_mem", "arena", "persistent")] == [*regions.values()]
    assert result.ram.alt_mem == 81920 > 10 * result.arena.required
    assert len(result.decompression.events) == 10


def test_a_release_build_has_null_layers_and_the_remedy():
    result = run(save(dense()), "X86_RELEASE")
    assert (result.verified, {layer.ticks for layer in result.layers}) == ("exact", {None})
    assert result.ticks.median
    assert "release_with_logs" in result.notes[0]


def test_a_streaming_model_is_fed_until_it_answers():
    frame, window = tensor([1, 1, 1, 8], "int8", 0.1), tensor([1, 3, 1, 8], "int8", 0.1)
    result = run(save(with_custom(graph(op("CIRCULAR_BUFFER", [frame], [window], cycles_max=3)))))
    assert result.verified == "exact", result.error


def test_detection_post_processing():
    anchors = constant(np.random.default_rng(0).uniform(0.2, 0.8, (6, 4)), "float32")
    inputs = [tensor([1, 6, 4], "float32"), tensor([1, 6, 3], "float32"), anchors]
    outputs = [tensor(shape, "float32") for shape in ([1, 2, 4], [1, 2], [1, 2], [1])]
    options = {
        **{"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 2},
        **{"nms_score_threshold": -1.0, "nms_iou_threshold": 0.9},
        **{f"{axis}_scale": 5.0 for axis in "xywh"},
    }
    model = graph(op("TFLite_Detection_PostProcess", inputs, outputs, **options))
    result = run(save(with_custom(model)))
    assert result.verified in ("exact", "close"), result.error


def test_a_custom_operator_from_the_users_source():
    model = save(graph(op("Twice", [floats(4)], [floats(4)])))
    assert "--tflm-source" in run(model).error.message
    Path("twice.cc").write_text(CUSTOM)
    np.save("x.npy", [1.0, 2, 3, 4])
    result = run(model, tflm_source=("twice.cc",), input=("x.npy",), save_outputs="out")
    assert (result.status, result.verified) == ("passed", "unchecked"), result.error
    assert np.load("out/x_output0.npy").tolist() == [2, 4, 6, 8]
