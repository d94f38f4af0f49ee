"""Instruction counts are exact, so none may grow. `make record-counts` accepts new ones."""

import json
import warnings

import pytest

from benchmarks import against_tflm
from tests.support import needs

FEWER_INSTRUCTIONS = {"cortex-m55": 1.5, "cortex-m4": 1.5, "cortex-m0plus": 1.3}


@pytest.mark.parametrize("core", against_tflm.TARGETS)
def test_no_count_grows_and_none_is_above_tflms(core):
    needs.shared()
    needs.wheel()
    needs.target(against_tflm.TARGETS[core])
    rows = [against_tflm.measure(theirs, "build") for theirs in against_tflm.baseline(core)]
    assert len(rows) == 8
    for row in rows:
        assert all(ours <= theirs for ours, theirs in (row.instructions, row.ram, row.flash)), row
    recorded = json.loads(against_tflm.COUNTS.read_text()).get(rows[0].compiler)
    if recorded is None:
        warnings.warn(
            f"No counts are recorded for {rows[0].compiler}: only 'no more than TFLM' is checked.",
            stacklevel=1,
        )
        return
    assert not [row for row in rows if row.instructions[0] > recorded[core][row.model]]
    fewer, ram, flash = against_tflm.means(rows)
    assert fewer >= FEWER_INSTRUCTIONS[core]
    assert max(ram, flash) <= 0.6
