"""Float curves are only close to TFLM's, but a model may floor or compare their ends and middle."""

import numpy as np
import pytest

from tests.support.graphs import graph, op, tensor
from tests.support.rig import Case, check


@pytest.mark.parametrize("target", ["x86", "cortex_m_corstone_300"])
def test_the_ends_and_the_middle_of_curves_are_exact(target):
    def case(name, values):
        layer = op(name, [tensor([8], "float32")], [tensor([8], "float32")])
        return Case(graph(layer), [[np.resize(np.float32(values), 8)]], exact=True)

    check([case("LOGISTIC", [0, 30, 1000]), case("TANH", [0, 30, -30, 1000, -1000])], target)
