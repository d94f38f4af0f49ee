"""The engines for one-dimensional and odd depthwise layers, against the wheel."""

import itertools

import numpy as np
import pytest

from tests.kernels import layers
from tests.kernels.layers import pick
from tests.kernels.test_engines import BY_NAME, prefer
from tests.kernels.test_overflow_guards import _layer as plain_layer
from tests.support.graphs import graph
from tests.support.rig import Case, check
from tmbench.compiler import ops
from tmbench.compiler.lowering import Cpu, Node

M4, M55 = "cortex_m_qemu:cortex-m4", "cortex_m_corstone_300"


def any_line(rng, kind):
    """Along either axis, with lengths and depths on both sides of each loop's limits."""
    taps = pick(rng, 3, 3, 3, 5, 5, 5, *rng.integers(1, 20, 4).tolist(), 31, 64)
    stride, dilation = pick(rng, 1, 1, 1, 1, 2, 3), pick(rng, 1, 1, 1, 2, 5)
    padding, depth = pick(rng, "SAME", "VALID"), pick(rng, 2, 3, 8, 13, 40, 240, 241, 700)
    length = int(rng.integers(1, 70 if depth < 300 else 20))
    length += (taps - 1) * dilation * (padding == "VALID")
    turn = pick(rng, 1, -1)
    sizes, *window = ((1, n)[::turn] for n in (length, taps, stride, dilation))
    channels = depth * (pick(rng, 1, 1, 2, 3, 4) if depth < 100 else 1)
    image = (pick(rng, 1, 1, 2), *sizes, depth)
    return layers.convolution(rng, kind, image, channels, *window, padding, depthwise=True)


def any_column(rng, kind):
    """Taps down the whole height, as EEGNet has them."""
    height, depth = int(rng.integers(2, 30)), int(rng.integers(2, 10))
    image = (1, height + pick(rng, 0, 0, 2), int(rng.integers(2, 80)), depth)
    channels = depth * pick(rng, 1, 2)
    return layers.convolution(
        rng, kind, image, channels, (height, 1), padding="VALID", depthwise=True
    )


def _check(name, target, kind, seed, monkeypatch):
    given = prefer(BY_NAME[name], monkeypatch)
    rng = np.random.default_rng(seed)
    makers = [any_line] * 26 + [any_column] * 3 + [layers.any_depthwise] * 3
    check([Case(graph(make(rng, kind))) for make in makers], target)
    assert len({work.node.input(1) for work in given}) > len(makers) // 3


_ENGINES = [
    ("dsp_filter", M4, "int8"),
    ("helium_depthwise", M55, "int8"),
    ("dsp_wide_depthwise", M4, "16x8"),
    ("helium_wide_depthwise", M55, "16x8"),
]


@pytest.mark.parametrize("engine", _ENGINES, ids=lambda engine: engine[0])
def test_lines_equal_tflm(engine, monkeypatch):
    _check(*engine, 0, monkeypatch)


@pytest.mark.full
@pytest.mark.parametrize("engine", _ENGINES, ids=lambda engine: engine[0])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_more_lines(engine, seed, monkeypatch):
    _check(*engine, seed, monkeypatch)


def test_first_layers_whose_taps_helium_scatters(monkeypatch):
    prefer(BY_NAME["helium_tile"], monkeypatch)
    rng, found = np.random.default_rng(0), []
    for depth in (1, 3) * 6:
        taps, stride = (int(rng.integers(1, 17)), int(rng.integers(3, 8))), pick(rng, 1, 1, 2)
        image = (1, taps[0] + 3, int(rng.integers(7, 70)), depth)
        padding = pick(rng, "SAME", "VALID")
        found.append(layers.convolution(rng, "int8", image, 4, taps, (1, stride), padding=padding))
    check([Case(graph(layer)) for layer in found], M55)


def _extreme_layer(depthwise, scale, bias):
    """Each sum is 8 * 127 * 32768 and the bias, and a sum of 1 is worth `scale` in the output."""
    image, shape = np.full((1, 1, 10, 8), -(2**15)), (1, 1, 8, 8) if depthwise else (8, 1, 1, 8)
    return plain_layer(image, np.full(shape, -127), scale, bias, depthwise=depthwise, type="int16")


@pytest.mark.parametrize("target", [M4, M55])
def test_int16_sums_that_are_rescaled_in_32_bits(target):
    """Each limit has a layer just inside it and one just beyond."""
    products = 8 * 127 * 2**15
    limits = [
        *((2.0**-17, 2**31 - products - room) for room in (1, 0)),
        *((scale, 1001 - products) for scale in (0.249, 0.251)),
        *((scale, 2**31 - products - 1) for scale in (2.0**-32, 2.0**-33, 2.0**-34)),
    ]
    check([_extreme_layer(kind, *limit) for kind in (True, False) for limit in limits], target)


def test_every_shape_of_filter_has_enough_registers(monkeypatch):
    given = prefer(BY_NAME["dsp_filter"], monkeypatch)
    rng, cpu = np.random.default_rng(0), Cpu("dsp", "armv7e-m", "cortex-m4")
    windows = itertools.product((1, 2, 9), (1, 2, 3, 6, 7, 15, 16, 23), (1, 2, 3, 7), (1, 2, 4))
    for down, across, stride, dilation in windows:
        window = (down, across), (1, stride), (1, dilation)
        image = (1, 2, 12 * stride * dilation, 2)
        layer = layers.convolution(
            rng, "int8", image, 2, *window, depthwise=True, activation="NONE"
        )
        name, inputs, outputs, _, options = layer
        ops.table()[name].lower(Node(name, options, tuple(inputs), tuple(outputs), cpu=cpu))
    assert len(given) > 240
