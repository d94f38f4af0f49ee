"""`helium_filter` against the wheel, and the limit below which Helium's outputs fit 16 bits."""

import numpy as np
import pytest

from tests.kernels import layers
from tests.kernels.layers import pick
from tests.kernels.test_engines import ENGINES, prefer
from tests.kernels.test_overflow_guards import _layer as plain_layer
from tests.support.graphs import graph
from tests.support.rig import Case, check
from tmbench.compiler.engines.assembly.helium_output import HeliumOutput

M55 = "cortex_m_corstone_300"


def _prefer(name, monkeypatch):
    return prefer(next(engine for engine in ENGINES if engine.name == name), monkeypatch)


def _line(rng, taps, dilation=1):
    stride, padding = pick(rng, 1, 1, 2) if dilation == 1 else 1, pick(rng, "SAME", "VALID")
    length = pick(rng, 1, 64, 65, 129, *rng.integers(2, 30, 4).tolist())
    length += (taps - 1) * dilation * (padding == "VALID")
    turn = pick(rng, 1, -1)
    sizes, *window = ((1, n)[::turn] for n in (length, taps, stride, dilation))
    channels = pick(rng, 4, 5, 15, 16, 17, 22, 36, 127, 128)
    image = (pick(rng, 1, 1, 2), *sizes, channels)
    return layers.convolution(rng, "int8", image, channels, *window, padding, depthwise=True)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.full) for n in (1, 2, 3))])
def test_filters_of_each_number_of_parts(seed, monkeypatch):
    given, rng = _prefer("helium_filter", monkeypatch), np.random.default_rng(seed)
    shapes = [(taps,) for taps in (1, 2, 3, 5, 12, 13, 14, 25, 26, 37, 38, 49)]
    shapes += [(3, 6), (3, 7), (5, 12), (2, 30)]
    found = [_line(rng, *shape) for shape in shapes * 2]
    check([Case(graph(layer)) for layer in [*found, _line(rng, 50)]], M55)
    assert {work.node.input(0).shape for work in given} >= {layer[1][0].shape for layer in found}


@pytest.mark.parametrize("name", ["helium_filter", "helium_patches"])
@pytest.mark.parametrize("sign", [1, -1])
def test_outputs_that_barely_fit_16_bits(name, sign, monkeypatch):
    """Beyond the limit, the lower half of a lane would have the wrong sign."""
    taps = (1, 4) if name == "helium_filter" else (2, 2)

    def layer(width, result):
        image, weights = np.full((1, taps[0], width, 8), -128), np.full((1, *taps, 8), -127 * sign)
        return plain_layer(image, weights, 0.25, sign * (4 * result - 65024), depthwise=True)

    given = _prefer(name, monkeypatch)
    check([layer(9, 32765), layer(10, 32769)], M55)
    fits = {work.window.x.size: HeliumOutput.of(work).fits_halves for work in given}
    assert fits == ({9: True} if name == "helium_filter" else {9: True, 10: False})
