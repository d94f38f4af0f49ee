"""A float LSTM's curves on cores without vectors, from tiny gates to those beyond their clamps."""

import numpy as np
import pytest

from tests.kernels import recurrent
from tests.support.graphs import graph
from tests.support.rig import Case, check


@pytest.mark.parametrize("target", ["x86", "cortex_m_qemu:cortex-m4"])
def test_gates_of_any_size_are_close_to_tflms(target):
    rng = np.random.default_rng(0)
    cases = []
    for _ in range(3):
        layer = recurrent.any_lstm(rng, "float32", steps=12)
        shape = layer[1][0].shape
        sizes = (1e-4, 1, 10, 100, 1e4, 1e20)
        samples = [[(size * rng.standard_normal(shape)).astype(np.float32)] for size in sizes]
        cases.append(Case(graph(layer), samples))
    check(cases, target)
