"""The shape rules give the shapes that the operators' own tests run with in TFLM."""

import pytest

from tests.operators.test_operators import PAIRS, cases
from tests.support.models import parsed
from tmbench.compiler import ops
from tmbench.model.editing import link
from tmbench.model.operators import OPERATORS, output_shapes
from tmbench.model.operators.shapes import NotStatic, ShapeError


@pytest.mark.parametrize("seed", range(2))
def test_the_rules_agree_with_every_operators_cases(seed):
    ruled, wrong = set(), []
    for case in cases(PAIRS, [seed]):
        for op in link(parsed(case.graph).graph.main):
            try:
                shapes = output_shapes(op)
            except NotStatic:
                continue
            except ShapeError as reason:
                shapes = str(reason)
            if shapes is not None:
                ruled.add(op.name)
                if shapes != [tensor.shape for tensor in op.outputs]:
                    wrong.append((op.name, [t.shape for t in op.inputs + op.outputs if t], shapes))
    assert not wrong
    assert len(ruled) > 80


def test_the_table_knows_every_operator_that_the_compiler_lowers():
    assert set(ops.table()) <= set(OPERATORS)
