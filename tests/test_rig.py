"""Most tests of kernels trust support/rig.py, so it must not pass without having compared."""

from dataclasses import replace

import pytest

from tests.support import rig
from tests.support.models import dense


def test_a_wrong_output_fails():
    with pytest.raises(AssertionError, match="1 outputs differ"):
        rig.check([rig.Case(dense((8, 4)), twin=dense((8, 4), seed=1))])


def test_an_inference_that_the_wheel_did_not_answer_fails(monkeypatch):
    ask = rig.run_references
    monkeypatch.setattr(
        rig, "run_references", lambda work: [replace(each, outputs=()) for each in ask(work)]
    )
    with pytest.raises(AssertionError, match="the wheel gave no answer"):
        rig.check([rig.Case(dense((8, 4)))])


@pytest.mark.parametrize("cases", [[], [rig.Case(dense(), samples=[])]], ids=["cases", "samples"])
def test_an_empty_list_fails(cases):
    with pytest.raises(AssertionError, match="nothing to compare"):
        rig.check(cases)
