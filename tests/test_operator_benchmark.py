"""benchmarks/operators.py gives modelled cycles or an error, and never zeros in their place."""

import pytest

from benchmarks import operators
from tests.operators.shapes import rows
from tests.support import needs


def measured(target):
    needs.wheel()
    needs.target(target)
    row = next(row for row in rows() if row.name == "ADD int8 small")
    return dict(operators.measure([row], target, "build"))


def test_a_row_gets_its_cycles_for_each_element():
    assert 1 < measured(operators.TARGETS["cortex-m4"])["ADD int8 small"] < 100


def test_a_target_without_modelled_cycles_is_an_error():
    with pytest.raises(RuntimeError, match="gave no modelled cycles"):
        measured("x86")
