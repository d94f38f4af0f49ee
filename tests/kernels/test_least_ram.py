"""Under `--optimize ram`, no layer takes more arena than it does in TFLM, whatever its shape."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.kernels import layers, recurrent
from tests.kernels.layers import pick
from tests.kernels.test_engines import ENGINES
from tests.support import needs
from tests.support.graphs import graph
from tests.support.models import parsed
from tests.support.rig import SIMD_TARGETS, Case, check
from tmbench.check.reference import run_references
from tmbench.compiler.engines import table
from tmbench.compiler.lowering import Cpu
from tmbench.compiler.program import compile_graph
from tmbench.compiler.settings import Settings
from tmbench.hardware.target import load_target
from tmbench.model.compression import expand

LEAST_RAM = Settings(optimize="ram")
TARGETS = [
    *(f"cortex_m_qemu:cortex-{core}" for core in ("m0plus", "m3", "m4", "m7", "m33")),
    *("cortex_m_corstone_300", "riscv32_generic", "xtensa", "x86"),
]
_MOST_WEIGHTS, _MOST_VALUES = 60_000, 150_000


def _size(rng, most):
    """Very small, very large, or anything between."""
    return pick(rng, 1, int(rng.integers(1, 5)), most, round(most ** rng.random()))


def _convolution(rng, kind):
    while True:
        sizes = [_size(rng, 400), _size(rng, 400)]
        taps = pick(rng, (1, 1), (3, 3), *[[pick(rng, n, _size(rng, n)) for n in sizes]] * 3)
        strides, dilations = ([pick(rng, 1, 1, 1, 2, 5) for _ in sizes] for _ in range(2))
        fits = all((t - 1) * d < n for t, d, n in zip(taps, dilations, sizes, strict=True))
        depthwise, groups, depth = pick(rng, False, True), pick(rng, 1, 1, 1, 4), _size(rng, 512)
        channels = depth * pick(rng, 1, 1, 2, 16) if depthwise else _size(rng, 128)
        weights = math.prod(taps) * channels * groups * (1 if depthwise else depth)
        values = math.prod(sizes) * groups * max(depth, channels)
        if weights <= _MOST_WEIGHTS and values <= _MOST_VALUES:
            image = (1, *sizes, groups * depth)
            window = taps, strides, dilations, pick(rng, "SAME", "VALID") if fits else "SAME"
            if kind == "16x8" and not depthwise:
                kind = pick(rng, kind, "16x8-bias32")
            options = {"groups": groups, "depthwise": depthwise, "known": _known(rng, kind)}
            return layers.convolution(rng, kind, image, groups * channels, *window, **options)


def _dense(rng, kind):
    depth = _size(rng, 8000)
    rows, channels = (_size(rng, min(_MOST_WEIGHTS // depth, 300)) for _ in range(2))
    return layers.fully_connected(rng, kind, rows, depth, channels, known=_known(rng, kind))


def _known(rng, kind):
    return kind == "int4" or rng.random() < 0.85


def _model(rng):
    """Makes one random layer. Sometimes its input is an output too, so it must be kept."""
    kind = pick(rng, "int8", "int8", "int8", "int4", "16x8", "float")
    make = pick(rng, *[_convolution] * 5, _dense, layers.any_transpose_conv)
    if kind in ("int8", "float") and rng.random() < 0.1:
        layer = layers.any_batch_matmul(rng, kind, known=pick(rng, False, True))
    elif kind in ("int8", "float") and rng.random() < 0.15:
        type = layers.KINDS[kind].activations
        lstm = recurrent.any_lstm(rng, type, steps=_size(rng, 400))
        layer = pick(rng, lstm, lstm, recurrent.any_svdf(rng, type))
    else:
        layer = make(rng, kind if make is not layers.any_transpose_conv else "int8")
    source = next(tensor for tensor in layer[1] if tensor.data is None)
    outputs = [*layer[2], *[source] * pick(rng, 0, 1)]
    return parsed(graph(layer, outputs=outputs))


def _with_tflms_arena(seed, count):
    """The wheel's own records have a 64-bit host's pointers, so up to 512 bytes of them are left
    out of its figure."""
    needs.wheel()
    rng = np.random.default_rng(seed)
    models = [_model(rng) for _ in range(count)]
    references = run_references([(model, []) for model in models])
    found = [
        (expand(model), reference.arena.total - min(reference.arena.persistent // 2, 512))
        for model, reference in zip(models, references, strict=True)
        if reference.arena
    ]
    assert len(found) > 0.85 * count, {reference.unavailable for reference in references}
    return found


def _cpu(target):
    core = load_target(target).core
    return Cpu(core.simd, core.isa, core.family)


def _assert_no_larger(cases, target):
    cpu = _cpu(target)
    larger = [
        f"{size} bytes for TFLM's {tflms}: {model.main.operators[0]} on "
        f"{[(tensor.type, tensor.shape) for tensor in model.main.tensors]}"
        for model, tflms in cases
        if (size := compile_graph(model, cpu, LEAST_RAM).arena_size) > tflms
    ]
    assert not larger, f"{len(larger)} of {len(cases)} on {target}:\n" + "\n".join(larger[:6])


@pytest.fixture(scope="module")
def cases():
    return _with_tflms_arena(0, 90)


@pytest.mark.parametrize("target", TARGETS)
def test_no_layer_takes_more_than_in_tflm(cases, target):
    _assert_no_larger(cases, target)


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.name)
def test_no_layer_takes_more_with_any_engine_preferred(cases, engine, monkeypatch):
    engines = [replace(engine, cost=lambda _: 0), *(e for e in ENGINES if e is not engine)]
    monkeypatch.setattr(table, "table", lambda: engines)
    target = {"portable": "xtensa", "dsp": TARGETS[2], "helium": TARGETS[5]}.get(
        engine.needs, "xtensa:lx7"
    )
    _assert_no_larger(cases, target)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(1, 5))
def test_more_shapes(seed):
    more = _with_tflms_arena(seed, 250)
    for target in TARGETS:
        _assert_no_larger(more, target)


@pytest.mark.parametrize("target", ["x86", SIMD_TARGETS[1]])
def test_layers_that_give_up_their_scratch_stay_exact(target):
    rng = np.random.default_rng(0)
    found = [
        layer
        for kind in ("int8", "16x8", "float")
        for layer in (
            layers.convolution(rng, kind, (1, 24, 9, 8), 16, (24, 3), depthwise=True),
            layers.convolution(rng, kind, (1, 6, 5, 40), 3, (6, 5)),
        )
    ]
    check([Case(graph(layer), settings=LEAST_RAM) for layer in found], target)
