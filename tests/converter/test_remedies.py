"""A printed remedy works, and every command that meets the obstacle prints the same one."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import tmbench
from tests.converter.test_rewrites import CASES
from tests.support import command, needs
from tests.support.models import save
from tmbench.cli import group
from tmbench.converter import advice, mending
from tmbench.converter.rewrites import clamps, tables
from tmbench.model.reader import read_model

MODELS = sorted(path.relative_to(needs.SHARED) for path in needs.SHARED.rglob("*.tflite"))
QUICK = ("fc_w4_gelu", "fill", "dilated2d_int8")


def remedy_in(output):
    found = re.search(r"This mends it: (tmbench .*)", output)
    return found and shlex.split(found[1])[1:]


def runs_rightly_in_tflm(file):
    """A manifest has the CRC of each model that TFLM runs."""
    folder, *rest = file.parts
    row = needs.manifest(folder).get("/".join(rest), {}) if folder.endswith("models") else {}
    return "output_crc32" in row and advice._runs_correctly(read_model(needs.shared(file)))


def harmless_input(path):
    """Saves positive floats and small indices. Others could give NaN, or lie outside a table."""
    rng = np.random.default_rng(0)
    ranges = {"float32": (0.1, 1), "int32": (0, 4), "int64": (0, 4)}
    arrays = [
        rng.uniform(*ranges.get(tensor.type, (0, 127)), tensor.shape).astype(tensor.dtype)
        for tensor in read_model(path).graph.inputs
    ]
    np.savez("sample.npz", *arrays)
    return "sample.npz"


def printed(*arguments):
    """Returns what a command prints, whatever its exit code. It runs in this process, so that the
    outcome of trying a remedy is cached.
    """
    done = CliRunner().invoke(group, list(map(str, arguments)))
    assert "internal error" not in done.output.lower(), done.output
    return done.output


@pytest.mark.parametrize(
    "file",
    [pytest.param(f, id=f.stem, marks=() if f.stem in QUICK else pytest.mark.full) for f in MODELS],
)
def test_the_remedy_for_a_refused_model_gives_one_that_runs(file):
    needs.converter()
    needs.target("x86")
    if runs_rightly_in_tflm(file):
        pytest.skip("it is not refused")
    remedy = remedy_in(printed("analyze", needs.shared(file)))
    if not remedy and file.stem not in QUICK:
        pytest.skip("it runs as it is, or nothing mends it")
    assert remedy
    assert remedy_in(printed("run", needs.shared(file), "--iterations=1", "--cflags=-O0")) == remedy
    command.tmbench(*remedy)
    mended = remedy[remedy.index("-o") + 1]
    result = tmbench.run(mended, input=harmless_input(mended), iterations=1, cflags="-O0")
    assert result.error is None
    assert result.verified in ("exact", "close"), result.check.reason


@pytest.mark.parametrize("name", ["fc_w4_gelu", "fill"])
def test_every_command_prints_the_same_remedy(name):
    """The built-in runtime refuses the first model. It runs the second, which TFLM refuses."""
    needs.converter()
    needs.target("nrf52840")
    model = Path("my model.tflite")
    model.write_bytes(needs.shared(f"faults/0.2.0/{name}.tflite").read_bytes())
    commands = {
        "analyze": [],
        "run": ["-t", "nrf52840"],
        "fit": ["-t", "nrf52840"],
        "export": ["-t", "nrf52840", "-o", "library"],
        "compress": ["--bits", "4", "-o", "small.tflite"],
    }
    if name != "fill":  # `build` does not ask TFLM
        commands["build"] = []
    found = {each: remedy_in(printed(each, model, *rest)) for each, rest in commands.items()}
    expected = ["convert", "my model.tflite", "-o", "my model_tflm.tflite"]
    assert found == dict.fromkeys(commands, expected)


def test_a_conversion_that_would_fail_its_check_is_not_advised(monkeypatch):
    needs.converter()
    model = read_model(save(CASES["relu -1 to 1"][0]))
    monkeypatch.setattr(advice, "_tried", advice._tried.__wrapped__)
    assert advice.remedy_for(model).kind == "convert"
    monkeypatch.setattr(clamps, "_LOWEST", {"RELU_N1_TO_1": -0.9})
    assert advice.remedy_for(model) is None


def test_a_conversion_whose_result_tflm_refuses_is_not_advised(monkeypatch):
    needs.wheel()
    model = read_model(needs.shared("faults/0.2.0/fc_w4_gelu.tflite"))
    monkeypatch.setattr(advice, "_tried", advice._tried.__wrapped__)
    monkeypatch.setattr(mending, "_BEFORE_SHAPES", [])
    monkeypatch.setattr(mending, "AFTER_SHAPES", [tables.rewrite])
    mending.require_runnable(mending.written(mending.mend(model), model))
    assert advice.remedy_for(model) is None
