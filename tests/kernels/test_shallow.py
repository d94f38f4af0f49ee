"""The engine for one short row, at every depth that it takes, against the wheel."""

import numpy as np

from tests.kernels import layers
from tests.kernels.test_engines import BY_NAME, prefer
from tests.support.graphs import graph
from tests.support.rig import Case, check


def test_every_depth(monkeypatch):
    given = prefer(BY_NAME["dsp_shallow"], monkeypatch)
    rng = np.random.default_rng(0)
    found = [layers.fully_connected(rng, "int8", 1, depth, 20 - depth) for depth in range(1, 18)]
    check([Case(graph(layer)) for layer in found], "cortex_m_qemu:cortex-m4")
    assert {work.layout.depth for work in given} == set(range(1, 17))
