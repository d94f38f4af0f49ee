"""The engines for products of two activations, against the wheel."""

import numpy as np
import pytest

from tests.kernels import layers
from tests.kernels.layers import pick
from tests.kernels.test_engines import BY_NAME, prefer
from tests.support.graphs import graph, op, tensor
from tests.support.rig import Case, check

M4, M55 = "cortex_m_qemu:cortex-m4", "cortex_m_corstone_300"
_ENGINES = [
    ("dsp_int16", M4, "int16"),
    ("helium_int16", M55, "int16"),
    ("helium_heads", M55, "int8"),
]


def _product(left, right, output):
    return graph(op("BATCH_MATMUL", [left, right], [output], adj_x=False, adj_y=True))


def _any_product(rng, type):
    heads, rows, columns = rng.integers(1, [4, 8, 20]).tolist()
    depth = int(rng.integers(1, pick(rng, 9, 20, 60, 300)))
    left = layers.activations(rng, (heads, rows, depth), type)
    right = layers.activations(rng, (heads, columns, depth), type, depth**-0.5)
    output = layers.activations(rng, (heads, rows, columns), type, pick(rng, 0.5, 2, 20))
    return Case(_product(left, right, output))


def _extreme(type, depth, scale, values):
    """A sum of 1 is worth `scale` in the output."""
    zero = 127 if type == "int8" else 0
    left, right = (tensor((1, 2, depth), type, s, zero) for s in (1, scale))
    samples = [[np.full(left.shape, value) for value in values]]
    return Case(_product(left, right, tensor((1, 2, 2), type, 1)), samples)


@pytest.mark.parametrize(("name", "target", "type"), _ENGINES, ids=[e[0] for e in _ENGINES])
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.full) for n in (1, 2))])
def test_products_equal_tflm(name, target, type, seed, monkeypatch):
    given = prefer(BY_NAME[name], monkeypatch)
    rng, least = np.random.default_rng(seed), np.iinfo(type).min
    cases = [_any_product(rng, type) for _ in range(16)]
    # The largest sums, on both sides of the longest row, and scales on both sides of the largest.
    cases += [_extreme(type, depth, 2.0**-21 / -least, [least] * 2) for depth in (1900, 2050)]
    cases += [_extreme(type, 3, scale, [5, -7]) for scale in (0.49, 0.99, 1.7, 2.0**-31)]
    check(cases, target)
    assert len({work.node.input(1) for work in given}) > 16
