"""Modelled cycles, RAM and flash are the same on every run, so none may grow.

`make record-counts` accepts new figures. Where cycles are modelled, the count of instructions may
grow, because quicker code often has more of them.
"""

import json

import pytest

from benchmarks import against_tflm
from benchmarks.against_tflm import BENCHES, mean_share
from tests.support import needs

# How many times faster than TFLM each core must be, in the mean.
FASTER = {
    "cortex-m55": 3.8,
    "cortex-m4": 2.8,
    "cortex-m0plus": 3.0,
}


@pytest.mark.parametrize(
    "core",
    [
        pytest.param(core, marks=() if bench.has_rival else pytest.mark.full)
        for core, bench in BENCHES.items()
    ],
)
def test_no_figure_grows_and_none_is_above_the_rivals(core):
    bench = BENCHES[core]
    needs.shared()
    needs.wheel()
    needs.target(bench.target)
    theirs = against_tflm.baseline(core)
    rows = [against_tflm.measure(core, "build", *entry) for entry in theirs.items()]
    assert len(rows) == 8
    assert not [row for row in rows if any(row.share(figure) > 1 for figure in row.theirs)]
    if bench.has_rival:
        assert 1 / mean_share(rows, bench.time) >= FASTER[core]
        assert max(mean_share(rows, "ram"), mean_share(rows, "flash")) <= 0.6

    recorded = json.loads(against_tflm.COUNTS.read_text()).get(rows[0].compiler, {}).get(core)
    if recorded is None:
        pytest.skip(f"no figures are recorded for {rows[0].compiler}, so none can be seen to grow")
    grown = {
        (row.model, figure): (recorded[row.model][figure], row.ours[figure])
        for row in rows
        for figure in (bench.time, "ram", "flash")
        if row.ours[figure] > recorded[row.model][figure]
    }
    assert not grown
