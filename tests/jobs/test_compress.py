"""`tmbench compress`, with the wheel as the judge of what it writes."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import needs
from tests.support.command import tmbench
from tests.support.models import dense, save
from tmbench import bench
from tmbench.options.job import Job

MODELS = ("mlperf_tiny/kws_ref_model", "tflm/micro_speech_quantized", "tflm/person_detect")


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target("x86")


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize("name", MODELS)
def test_the_wheel_and_tmbench_agree_on_a_smaller_file(name, bits):
    source = needs.shared(f"models/{name}.tflite")
    report = tmbench("compress", source, "--bits", bits, "-o", "small.tflite").stdout
    assert "no evidence" in " ".join(report.split())
    share = Path("small.tflite").stat().st_size / source.stat().st_size
    assert share <= 1 if (name, bits) == (MODELS[0], 4) else share < 0.85
    result = bench.run(Job(model="small.tflite", iterations=1))
    assert result.verified == "exact", result.error
    assert result.output_crc32 == result.check.expected_crc32


def test_more_bits_give_less_error_on_the_users_samples():
    np.save("clips.npy", np.random.default_rng(0).normal(size=(20, 64)))
    model = save(dense())

    def trial(bits):
        options = ["--bits", bits, "-o", "small.tflite", "--input", "clips.npy", "--json", "-"]
        return json.loads(tmbench("compress", model, *options).stdout)["widths"][0]["fidelity"]

    coarse, fine = trial(1), trial(6)
    assert coarse["samples"] == 20
    assert coarse["rms_error"] > 10 * fine["rms_error"] > 0
    assert coarse["top1_agreement"] < fine["top1_agreement"]


def test_nothing_gained_is_said_and_the_input_is_never_overwritten():
    model = save(dense(widths=(4, 4)))
    content = model.read_bytes()
    assert (
        "Nothing is gained" in tmbench("compress", model, "--bits", 4, "-o", "same.tflite").stdout
    )
    assert Path("same.tflite").read_bytes() == content
    Path("link.tflite").symlink_to(model)
    refused = tmbench("compress", model, "--bits", 2, "-o", "link.tflite", expect=2)
    assert "is an input" in refused.stderr
    assert model.read_bytes() == content


def test_a_sweep_measures_every_width_on_the_target():
    needs.target("cortex_m_qemu")
    model = save(dense(widths=(256, 128, 8)))
    done = tmbench("compress", model, "--sweep", "-t", "cortex_m_qemu", "--json", "sweep.json")
    sweep = json.loads(Path("sweep.json").read_text())
    flash = [width["on_target"]["flash"] for width in sweep["widths"]]
    assert flash == sorted(flash)
    assert flash[-1] < sweep["on_target"]["flash"]
    for width in sweep["widths"]:
        assert width["on_target"]["ticks"] > sweep["on_target"]["ticks"]
        assert width["on_target"]["ram"] - sweep["on_target"]["ram"] < width["tflm_buffer"] / 4
        assert f"{width['size']:,}" in done.stdout
