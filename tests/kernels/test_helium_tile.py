"""`helium_tile` against the wheel, on both sides of each choice that shapes its loops."""

import numpy as np
import pytest

from tests.kernels import layers
from tests.kernels.layers import pick
from tests.kernels.test_engines import ENGINES, prefer
from tests.support.graphs import graph
from tests.support.rig import Case, check

M55 = "cortex_m_corstone_300"
# Around one and two steps, which stay in registers, and around the most steps that are unrolled.
_DEPTHS = (3, 4, 8, 16, 17, 32, 33, 48, 64, 256, 257, 640, 641)
_SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in (1, 2, 3))]


def _check(found, monkeypatch):
    given = prefer(next(engine for engine in ENGINES if engine.name == "helium_tile"), monkeypatch)
    check([Case(graph(layer)) for layer in found], M55)
    assert len({work.node.input(1) for work in given}) == len(found)


@pytest.mark.parametrize("seed", _SEEDS)
def test_each_depth_with_few_and_many_outputs(seed, monkeypatch):
    rng, found = np.random.default_rng(seed), []
    for depth in _DEPTHS:
        for outputs in (int(rng.integers(1, 200)), 1100):
            channels = pick(rng, 8, 16, 24, 32, 40, 120, 121, *rng.integers(1, 50, 7).tolist())
            rows = outputs // channels + int(rng.integers(2, 5))
            found.append(layers.convolution(rng, "int8", (1, 1, rows, depth), channels))
    _check(found, monkeypatch)


@pytest.mark.parametrize("seed", _SEEDS)
def test_strips_that_slide_and_are_filled_anew(seed, monkeypatch):
    rng, found = np.random.default_rng(seed), []
    for depth in (1, 2, 3, 4, 6, 8, 16, 20) * 2:
        taps = pick(rng, 2, 3, 3, 5), pick(rng, 1, 2, 3, 3)
        strides = int(rng.integers(1, taps[0])), pick(rng, 1, 1, 2)
        image = (pick(rng, 1, 2), int(rng.integers(50, 90)), int(rng.integers(5, 14)), depth)
        window = taps, strides, (1, pick(rng, 1, 1, 2)), pick(rng, "SAME", "SAME", "VALID")
        found.append(layers.convolution(rng, "int8", image, int(rng.integers(2, 12)), *window))
    _check(found, monkeypatch)
