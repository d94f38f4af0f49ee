"""Comparing values: when there is nothing to compare, and how much rounding is let through."""

import numpy as np
import pytest

from tests.support.graphs import tensor
from tmbench.check.values import difference, nothing_to_compare


def test_one_number_among_all_the_samples_is_something_to_compare():
    assert nothing_to_compare([np.full(3, np.nan), np.array([np.inf, 0.0])]) is None
    assert nothing_to_compare([np.zeros(0), np.array([False])]) is None


def test_no_values_and_no_numbers_are_nothing_to_compare():
    assert "no values" in nothing_to_compare([])
    assert "no values" in nothing_to_compare([np.zeros((0, 4))])
    assert "NaN" in nothing_to_compare([np.array([np.nan, -np.inf]), np.zeros(0)])


EXPECTED = np.linspace(-3, 3, 100, dtype=np.float32)


def wrong(found, approximate=True):
    like = tensor([100], "float32")
    return difference(like, found.astype(np.float32).tobytes(), EXPECTED.tobytes(), approximate)


def test_rounding_passes_only_where_there_is_float_arithmetic():
    rounded = np.nextafter(EXPECTED, np.float32(9))
    assert not wrong(rounded)
    assert wrong(rounded, approximate=False)


@pytest.mark.parametrize(
    "found",
    [
        EXPECTED * 1.001,
        np.roll(EXPECTED, 1),
        EXPECTED.astype(np.float16),
        np.where(EXPECTED[50] == EXPECTED, 0, EXPECTED),
        np.where(EXPECTED[50] == EXPECTED, np.nan, EXPECTED),
    ],
    ids=["scaled", "shifted", "half precision", "one value lost", "NaN"],
)
def test_a_wrong_kernel_fails(found):
    assert wrong(found)
