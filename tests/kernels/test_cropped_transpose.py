"""TRANSPOSE_CONV whose output is not a whole number of strides.

Its padding then crops the output, and some of its phases do not start at the first input.
"""

import numpy as np
import pytest

from tests.kernels import layers
from tests.kernels.test_engines import BY_NAME, TARGETS, prefer
from tests.support.graphs import constant, graph, op
from tests.support.rig import Case, check
from tmbench.compiler.program import compile_graph
from tmbench.compiler.refusal import Refusal

# Along y and along x: the input's size, the output's size, the taps and the stride.
_AXES = [
    ((1, 1, 1, 1), (2, 4, 3, 3)),
    ((2, 4, 3, 3), (1, 1, 1, 1)),
    ((5, 13, 3, 3), (8, 22, 3, 3)),
    ((4, 8, 3, 2), (8, 29, 4, 4)),
    ((4, 13, 4, 4), (6, 12, 3, 2)),
]


def _layer(kind, y, x, images=1, known=True, depth=16, channels=8):
    shapes = (
        (images, y[0], x[0], depth),
        (channels, y[2], x[2], depth),
        (images, y[1], x[1], channels),
    )
    rng = np.random.default_rng([*y, *x])
    source, weights, bias, output = layers.operands(rng, kind, shapes, depth, 0, channels, known)
    inputs = [constant(shapes[2], "int32"), weights, source, bias]
    layer = op("TRANSPOSE_CONV", inputs, [output], padding="SAME", stride_h=y[3], stride_w=x[3])
    return Case(graph(layer))


# These find their inputs in loops of their own, and not through conv.h.
@pytest.mark.parametrize("name", ["scalar_fours", "dsp_triples", "helium_tile"])
def test_engines_with_their_own_loops(name, monkeypatch):
    engine = BY_NAME[name]
    given = prefer(engine, monkeypatch)
    check([_layer("int8", *axes) for axes in _AXES], TARGETS[engine.needs][0])
    assert given


def test_several_images_of_each_type_under_sanitizers():
    kinds = ("int8", True), ("int8", False), ("16x8", True), ("float", True)
    check([_layer(kind, *axes, 2, known) for kind, known in kinds for axes in _AXES[2:4]])


def test_an_input_that_is_too_small_is_refused():
    with pytest.raises(Refusal, match="its input is too small for its output"):
        compile_graph(_layer("int8", (1, 1, 1, 1), (2, 13, 3, 3)).graph)
