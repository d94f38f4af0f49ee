"""The options of `tmbench convert`, its check, and what it does with a damaged model."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.converter.running import convert, in_tflm
from tests.converter.test_rewrites import CASES, CONV, weights
from tests.model.test_fuzz import flipped_but_readable
from tests.support import needs
from tests.support.command import tmbench
from tests.support.graphs import floats, graph, ints, op, tensor
from tests.support.models import dense, save
from tmbench.base.errors import InputError
from tmbench.converter import litert, mending
from tmbench.converter.net import from_graph
from tmbench.converter.rewrites import clamps, gelu
from tmbench.model.writer import write_model

TILE = CASES["tile"][0]


def test_the_command_lists_its_changes_and_keeps_its_input():
    needs.converter()
    content = save(TILE).read_bytes()
    done = tmbench("convert", "model.tflite", "-o", "out.tflite", "--json", "report.json")
    assert "- Replaced TILE by CONCATENATION" in done.stdout
    report = json.loads(Path("report.json").read_text())
    assert (report["verified"], report["litert"]["largest"]) == ("exact", 0)
    Path("link.tflite").symlink_to("model.tflite")
    assert "an input" in tmbench("convert", "model.tflite", "-o", "link.tflite", expect=2).stderr
    with pytest.raises(InputError, match="is an input"):
        convert("out.tflite")
    assert Path("model.tflite").read_bytes() == content


@pytest.mark.parametrize(
    ("case", "module", "name", "wrong"),
    [
        ("relu -1 to 1", clamps, "_LOWEST", {"RELU_N1_TO_1": -0.9}),
        ("gelu", gelu, "ERF_FORM", (0.0, 1.702)),
    ],
)
def test_a_rewrite_that_changes_the_values_fails(case, module, name, wrong, monkeypatch):
    needs.converter()
    monkeypatch.setattr(module, name, wrong)
    conversion = convert(CASES[case][0])
    assert (conversion.status, conversion.verified) == ("failed", "differs")
    assert not Path("out.tflite").exists()


def test_without_litert_it_is_unchecked(monkeypatch):
    monkeypatch.setattr(litert, "is_installed", lambda *_: False)
    conversion = convert(TILE)
    assert (conversion.verified, conversion.output) == ("unchecked", "out.tflite")
    assert "tmbench[convert]" in conversion.notes[0]


def test_without_litert_tflm_still_shows_a_wrong_rewrite(monkeypatch):
    needs.wheel()
    monkeypatch.setattr(litert, "is_installed", lambda *_: False)
    assert convert(dense()).verified == "unchecked"
    wrong = dense(seed=1)
    monkeypatch.setattr(mending, "AFTER_SHAPES", [lambda net: (from_graph(wrong, 0), [])])
    assert convert(dense()).verified == "differs"


def flattening(target, signature=None):
    source, filtered, flat = floats(1, 4, 4, 1), floats(1, 2, 2, 2), floats(1, 8)
    source = replace(source, name="image", shape_signature=signature)
    return graph(
        op("CONV_2D", [source, weights(2, 3, 3, 1), weights(2)], [filtered], **CONV),
        op("RESHAPE", [filtered, ints(target)], [flat]),
        op("FULLY_CONNECTED", [flat, weights(3, 8), None], [floats(1, 3)]),
    )


@pytest.mark.parametrize("target", [[1, 8], [-1, 8], [1, -1]])
def test_another_batch_gives_each_row_its_own_result(target):
    needs.converter()
    assert convert(flattening(target), shape="image=3x4x4x1").verified == "exact"
    rows = np.random.default_rng(0).normal(size=(3, 4, 4, 1)).astype(np.float32)
    (together,), (alone,) = in_tflm("out.tflite", rows), in_tflm("model.tflite", rows[2])
    assert together.shape == (3, 3)
    assert (together[2] == alone[0]).all()


@pytest.mark.parametrize("target", [[1, 8], [-1, 8], [1, -1]])
def test_a_resolution_that_dense_weights_rule_out_is_not_taken_for_a_batch(target):
    with pytest.raises(InputError, match="weights are for 8 values, and it would get 32"):
        convert(flattening(target), shape="1x6x6x1")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": "4x4"}, "has 2 lengths, and the input has 4"),
        ({"shape": "1x0x4x1"}, "not a shape"),
        ({"shape": "picture=1x4x4x1"}, "inputs are 0 .'image'"),
        ({"shape": "1x2x2x1"}, "window of 3 would not fit"),
        ({"shape": "1x99999x99999x1"}, "too large"),
        ({"signature": "serve"}, "no signature 'serve'"),
        ({"io": "int8"}, "--quantize"),
        ({"quantize": True}, "needs real samples"),
    ],
)
def test_what_cannot_be_done_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        convert(flattening([1, 8]), **options)
    assert not Path("out.tflite").exists()


def test_an_open_resolution_must_be_given():
    source = tensor([1, 1, 1, 3], "float32", shape_signature=(-1, -1, -1, 3))
    model = graph(op("RELU", [source], [replace(source)]))
    with pytest.raises(InputError, match="--shape 1xNxNx3"):
        convert(model)
    assert convert(model, shape="1x5x7x3").outputs[0].shape == (1, 5, 7, 3)


DRIVER = """
import resource, signal, sys
from tmbench.base.errors import InputError
from tmbench.loading import convert
from tmbench.converter.mending import mend, require_runnable, written
from tmbench.converter.net import CannotMend
from tmbench.model.reader import read_model
from tmbench.options.converting import ConvertOptions
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, resource.RLIM_INFINITY))
for name in sys.argv[2:]:
    print(name, flush=True)
    signal.alarm(120)
    try:
        model = read_model(name)
        require_runnable(written(mend(model), model))
    except (CannotMend, InputError):
        pass
    if int(name) % int(sys.argv[1]) == 0:
        try:
            convert(name, "out.tflite", ConvertOptions(io="int8" if int(name) % 3 == 0 else None))
        except InputError:
            pass
"""


@pytest.mark.parametrize(
    ("seeds", "every"),
    [(range(200), 50), pytest.param(range(200, 3000), 10, marks=pytest.mark.full)],
)
def test_damaged_models_end_in_a_result_or_a_refusal(seeds, every):
    """All go through the rewrites, and some through LiteRT and TFLM too."""
    needs.converter()
    sound = [write_model(model) for model, _ in CASES.values()]
    for seed in seeds:
        rng = np.random.default_rng(seed)
        content = sound[rng.integers(len(sound))]
        Path(str(seed)).write_bytes(flipped_but_readable(content, rng))
    command = [sys.executable, "-c", DRIVER, str(every), *map(str, seeds)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"seed {done.stdout.split()[-1]}: {done.stderr}"
