"""Plain C++ in the kernels must stay right where GCC could vectorise it for Helium."""

import numpy as np

from tests.kernels import layers
from tests.kernels.test_engines import ENGINES, prefer
from tests.support.graphs import graph
from tests.support.rig import Case, check


def test_comparisons_that_are_known_when_compiling(monkeypatch):
    """In an image this low, the compiler knows which of a patch's four lines are padding. If it
    compares them as a vector, GCC 12 takes every line after a padded one for padding too."""
    given = prefer(next(e for e in ENGINES if e.name == "helium_patches"), monkeypatch)
    rng = np.random.default_rng(0)
    found = [
        layers.convolution(rng, "int8", (1, 3, n, 8), 8, (3, 3), depthwise=True) for n in (3, 8)
    ]
    check([Case(graph(layer)) for layer in found], "cortex_m_corstone_300")
    assert given
