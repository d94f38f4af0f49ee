"""Every engine on windows that SAME and VALID alone seldom give, against the wheel: uneven padding
from a fused PAD, images one pixel wide or high, and transposed convolutions of any output size."""

import importlib
import math
from dataclasses import replace

import numpy as np
import pytest

from tests.kernels import layers
from tests.kernels.layers import pick
from tests.kernels.test_engines import ENGINES, TARGETS, prefer
from tests.support.graphs import constant, graph, op
from tests.support.rig import Case, check
from tmbench.compiler import ops
from tmbench.compiler.lowering import Cpu, Node
from tmbench.hardware.target import load_target

LAYERS = 10
# These take only products of two computed tensors, or of weights with a zero point.
_WITHOUT_WINDOWS = ("dsp_int16", "dsp_offsets", "helium_heads", "helium_int16", "helium_offsets")
_ENGINES = [engine for engine in ENGINES if engine.name not in _WITHOUT_WINDOWS]


def _padded_convolution(rng, kind):
    """Returns a PAD and a convolution, and the convolution as the pass would fuse the two."""
    taps = pick(rng, (3, 3), (3, 3), (1, 3), (3, 1), rng.integers(1, 6, 2).tolist())
    strides = pick(rng, (1, 1), (1, 1), (2, 2), rng.integers(1, 5, 2).tolist())
    dilations = pick(rng, (1, 1), (1, 1), (1, 1), rng.integers(1, 3, 2).tolist())
    spans = [(t - 1) * d + 1 for t, d in zip(taps, dilations, strict=True)]
    margins = tuple(tuple(rng.integers(0, span, 2).tolist()) for span in spans)
    sizes = [
        max(pick(rng, 1, 2, *rng.integers(1, 15, 3).tolist()), span - sum(margin))
        for span, margin in zip(spans, margins, strict=True)
    ]
    images, depth = pick(rng, 1, 1, 2, 3), pick(rng, 1, 3, 4, 8, 16, 24, 28)
    padded = (images, *(n + sum(m) for n, m in zip(sizes, margins, strict=True)), depth)
    depthwise = pick(rng, False, True)
    channels = depth * pick(rng, 1, 1, 2) if depthwise else pick(rng, 2, 4, 6, 8, 13, 16)
    window = taps, strides, dilations, "VALID"
    layer = layers.convolution(rng, kind, padded, channels, *window, depthwise=depthwise)
    name, (wide, *others), outputs, _, options = layer
    source = replace(wide, shape=(images, *sizes, depth))
    border = op("PAD", [source, constant([(0, 0), *margins, (0, 0)], "int32")], [wide])
    return (border, layer), op(name, [source, *others], outputs, **options | {"padding": margins})


def _transposed_convolution(rng, kind):
    taps, strides = rng.integers(1, 7, 2).tolist(), rng.integers(1, 5, 2).tolist()
    sizes = [pick(rng, 1, 2, *rng.integers(1, 9, 2).tolist()) for _ in range(2)]
    padding = pick(rng, "SAME", "SAME", "VALID")
    outputs = [
        (n - 1) * s + int(rng.integers(s)) + (1 if padding == "SAME" else t)
        for n, s, t in zip(sizes, strides, taps, strict=True)
    ]
    images, depth, channels = pick(rng, 1, 1, 2), pick(rng, 1, 3, 8, 16), pick(rng, 2, 4, 7, 8)
    shapes = (images, *sizes, depth), (channels, *taps, depth), (images, *outputs, channels)
    source, weights, bias, output = layers.operands(
        rng, kind, shapes, math.prod(taps) * depth, 0, channels
    )
    inputs = [constant(shapes[2], "int32"), weights, source, bias]
    options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    layer = op("TRANSPOSE_CONV", inputs, [output], **options)
    return (layer,), layer


def _accepted(given, target, rng):
    core, found = load_target(target).core, []
    cpu = Cpu(core.simd, core.isa, core.family)
    for _ in range(600):
        make = pick(rng, _padded_convolution, _padded_convolution, _transposed_convolution)
        kind = pick(rng, "int8", "int8", "int8", "16x8", "float")
        operators, (name, inputs, outputs, _, options) = make(rng, kind)
        given.clear()
        ops.table()[name].lower(Node(name, options, tuple(inputs), tuple(outputs), cpu=cpu))
        found += [Case(graph(*operators))] * bool(given)
        if len(found) == LAYERS:
            break
    given.clear()
    return found


@pytest.mark.full
@pytest.mark.parametrize("engine", _ENGINES, ids=lambda engine: engine.name)
def test_rare_windows(engine, monkeypatch):
    monkeypatch.setattr(
        importlib.import_module("tmbench.compiler.passes.pad"), "_pays", lambda *_: True
    )
    given = prefer(engine, monkeypatch)
    for target in TARGETS[engine.needs]:
        if cases := _accepted(given, target, np.random.default_rng([*engine.name.encode()])):
            check(cases, target)
            assert given
            return
    pytest.fail("the engine accepted none of the layers")
