"""Checks tensors that are never whole in memory. The firmware logs them row by row, and without the
channels that a pass removed.
"""

import numpy as np
import pytest

from tests.firmware import toy
from tests.support import needs
from tests.support.graphs import constant, graph, op, tensor
from tests.support.models import parsed
from tmbench.base.errors import ToolError
from tmbench.check.promise import Shown
from tmbench.check.step import Checker
from tmbench.firmware.build.harness import Harness

ROWS, CHANNELS, KEPT = 2000, 4, (0, 2, 3)
SHAPE = (ROWS, CHANNELS)
SOURCE, MIDDLE, OUTPUT = (tensor(SHAPE, "float32") for _ in range(3))
GRAPH = graph(
    op("ADD", [SOURCE, constant([1.5], "float32")], [MIDDLE]),
    op("MUL", [MIDDLE, constant([2, 0, 2, 2], "float32")], [OUTPUT]),
)
MODEL = parsed(GRAPH)
MIDDLE_ID, OUTPUT_ID = ((0, GRAPH.main.tensors.index(t)) for t in (MIDDLE, OUTPUT))
SAMPLES = ((np.random.default_rng(0).uniform(0, 1, SHAPE).astype(np.float32).tobytes(),),)
WHOLE = {MIDDLE_ID: Shown(), OUTPUT_ID: Shown()}
FUSED = {OUTPUT_ID: Shown()}
VIEWED = {MIDDLE_ID: Shown(view=True, channels=KEPT), OUTPUT_ID: Shown()}


def firmware(promise, addend="1.5f", skipped_row=-1):
    """Computes the model from the last row to the first, to show that the order does not matter."""
    narrow = promise is VIEWED
    body = f"""
        static float middle[{ROWS}][4];
        const auto* x = reinterpret_cast<const float(*)[4]>(in);
        auto* y = reinterpret_cast<float(*)[4]>(out);
        for (int row = {ROWS - 1}; row >= 0; --row) {{
          for (int c = 0; c < 4; ++c) middle[row][c] = x[row][c] + ({addend});
          for (int c = 0; c < 4; ++c) y[row][c] = c == 1 ? 0 : middle[row][c] * 2;
          const float kept[] = {{middle[row][0], middle[row][2], middle[row][3]}};
          if ({int(narrow)} && profiling() && row != {skipped_row}) {{
            trace_part({MIDDLE_ID[1]}, row * sizeof kept, kept, sizeof kept);
          }}
        }}
        if (!profiling()) return Outcome::kDone;
        if ({int(promise is WHOLE)}) trace_tensor({MIDDLE_ID[1]}, middle, sizeof middle);
        trace_tensor({OUTPUT_ID[1]}, out, sizeof middle);
    """
    return toy.project(body, in_size=SOURCE.nbytes, out_size=OUTPUT.nbytes)


def judged(promise, project, without_passes=None):
    needs.wheel()
    checker = Checker(MODEL, SAMPLES, promise)
    harness = checker.logging(Harness(SAMPLES, output_count=1, iterations=1))

    def rerun(harness, passes):
        return toy.run("x86", project if passes else without_passes, **vars(harness)), (
            promise if passes else WHOLE
        )

    return checker.judge(rerun(harness, True)[0], checker.reference(), harness, rerun)


@pytest.mark.parametrize("addend, verdict", [("1.5f", "exact"), ("1.500001f", "close")])
def test_rows_of_the_kept_channels(addend, verdict):
    found, check = judged(VIEWED, firmware(VIEWED, addend))
    assert (found, check.layers, check.tensors_whole, check.tensors_viewed) == (verdict, 2, 1, 1)


def test_a_fault_in_one_row_that_only_passes_make():
    broken = firmware(VIEWED, "row == 77 && c == 2 ? 1.6f : 1.5f")
    verdict, check = judged(VIEWED, broken, firmware(WHOLE))
    assert (verdict, check.first_differing_layer) == ("differs", 0)
    assert "by up to 0.1 in 1 of 8,000 values; with --no-pass all it agrees" in check.reason


def test_a_build_without_passes_names_the_fused_operator():
    verdict, check = judged(FUSED, firmware(FUSED, "1.6f"), firmware(WHOLE, "1.6f"))
    assert (verdict, check.first_differing_layer, check.tensors_unstored) == ("differs", 0, 1)


@pytest.mark.parametrize(
    "promise, project", [(VIEWED, firmware(VIEWED, skipped_row=5)), (WHOLE, firmware(FUSED))]
)
def test_a_tensor_that_is_missing_from_the_log_is_an_error(promise, project):
    with pytest.raises(ToolError, match="lacks all or part of the output of layer 0"):
        judged(promise, project)


def test_layers_that_a_runtime_does_not_show_leave_the_run_unchecked():
    verdict, check = judged(None, firmware(FUSED))
    assert (verdict, check.layers) == ("unchecked", 1)
    assert check.not_compared[0].startswith("1 of the layers were not compared")
