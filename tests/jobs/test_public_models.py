"""Public models give the results that real TFLM recorded for them, in every layer."""

import pytest

from tests.support import needs
from tmbench import bench
from tmbench.options.job import Job

CORSTONE, M4 = "cortex_m_corstone_300", "cortex_m_qemu:cortex-m4"
SMALL_CORES = ("cortex_m_qemu:cortex-m0plus", "xtensa", "riscv32_generic")
MANIFEST = needs.manifest()
RUNNABLE = [
    file
    for file, row in MANIFEST.items()
    if "output_crc32" in row and not file.startswith(("compressed/", "hand_edited/"))
]
# Between them: every kind of state, 16x8, float, and an offline memory plan.
SPREAD = {
    CORSTONE: (
        "tflm/audio_preprocessor_int8.tflite",
        "tflm/micro_speech_lstm.tflite",
        "esphome/alexa_v2.tflite",
        "tflm/seanet_transpose_conv0.tflite",
        "tflm/mnist_lstm_float.tflite",
        "cfu_playground/hps_model_2022_01_05_74ops.tflite",
    ),
    SMALL_CORES[0]: ("esphome/vad_v2.tflite", "ambiq/LSTM_16x8bit.tflite"),
    "xtensa": ("tflm/keyword_scrambled.tflite", "tflm/mnist_lstm_float.tflite"),
    "riscv32_generic": ("mlonmcu/rnnoise_INT8.tflite", "tflm/mnist_lstm_int8.tflite"),
}


def run_three_inferences(file, target, folder="models"):
    needs.wheel()
    needs.target(target)
    model = str(needs.shared(folder) / file)
    return bench.run(Job(model=model, target=target, samples=3, iterations=1))


def assert_matches(result, row):
    assert result.status == "passed", result.error or result.failures
    assert list(result.input_crc32) == row["input_crc32"]
    assert result.check.inferences == 3
    if row["match"] == "exact":
        assert result.verified == "exact"
        assert list(result.output_crc32) == row["output_crc32"]
        assert [list(crcs) for crcs in result.next_output_crc32] == row["next_output_crc32"]
    else:  # even the wheel's CRCs vary with the host's math library
        assert result.verified in ("exact", "close")
    computed = [
        layer
        for layer in result.layers
        if layer.kernel not in ("folded", "fused") and layer.output_shapes and not layer.subgraph
    ]
    assert result.check.layers == len(computed)


def test_the_manifest_has_the_models_that_this_file_expects():
    needs.shared()
    assert len(RUNNABLE) == 48
    assert {file for files in SPREAD.values() for file in files} <= set(RUNNABLE)


@pytest.mark.parametrize(
    ("file", "target"),
    [
        pytest.param(
            file,
            target,
            marks=[] if target == "x86" or file in SPREAD[target] else [pytest.mark.full],
        )
        for target in ("x86", *SPREAD)
        for file in RUNNABLE
    ],
)
def test_matches_tflm(file, target):
    result = run_three_inferences(file, target)
    may_be_too_large = target in SMALL_CORES and file not in SPREAD[target]
    if may_be_too_large and result.error and "cannot hold" in result.error.message:
        pytest.skip(result.error.message)
    assert_matches(result, MANIFEST[file])


@pytest.mark.parametrize("target", [M4, CORSTONE])
@pytest.mark.parametrize(
    "file",
    [
        *(f for f in RUNNABLE if f.startswith("mlperf_tiny/") and MANIFEST[f]["match"] == "exact"),
        "tflm/micro_speech_quantized.tflite",
    ],
)
def test_two_runs_give_equal_ticks_for_every_layer(file, target):
    first, second = (run_three_inferences(file, target) for _ in range(2))
    assert_matches(first, MANIFEST[file])
    assert first.unit == "instructions"
    assert first.layers == second.layers
    assert first.ticks == second.ticks
    # The whole inference is timed apart from its layers. It adds its own entry and exit, and in a
    # chain the loop that gives each layer its turns.
    (chosen,) = (choice for choice in first.arena.choices if choice.chosen)
    outside = first.ticks.median - sum(layer.ticks for layer in first.layers)
    assert abs(outside) < (first.ticks.median / 1000 if chosen.chains else 10)
    assert first.cycles.total == sum(layer.cycles or 0 for layer in first.layers)


def test_buffers_outside_the_flatbuffer_give_the_right_answer_unchecked():
    result = run_three_inferences("hand_edited/hello_world_int8_offset_buffers.tflite", "x86")
    assert list(result.output_crc32) == MANIFEST["tflm/hello_world_int8.tflite"]["output_crc32"]
    assert result.verified == "unchecked"
    assert "outside the flatbuffer" in result.check.reason


@pytest.mark.full
@pytest.mark.parametrize("optimize", ["speed", "ram"])
@pytest.mark.parametrize("file", [file for file in RUNNABLE if MANIFEST[file]["match"] == "exact"])
def test_matches_tflm_with_the_esp32_s3s_vector_kernels(file, optimize):
    needs.wheel()
    needs.target("xtensa:lx7")
    model, once = str(needs.shared("models") / file), {"iterations": 1, "warmup": 0}
    job = Job(model=model, target="xtensa:lx7", kernels="simd", optimize=optimize, **once)
    result = bench.run(job)
    assert (result.status, result.verified) == ("passed", "exact"), result.error or result.failures
    assert list(result.output_crc32) == MANIFEST[file]["output_crc32"]


def test_person_detect_takes_half_of_esp_nns_cycles_on_the_esp32_s3():
    """Espressif measured 13.0 million."""
    needs.wheel()
    needs.target("xtensa:lx7")
    model = str(needs.shared("models") / "tflm/person_detect.tflite")
    result = bench.run(Job(model=model, target="esp32s3", kernels="simd", iterations=1, warmup=0))
    assert result.verified == "exact"
    assert result.cycles.total <= 6_500_000
