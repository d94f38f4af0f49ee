"""LiteRT as the reference gives the wheel's values, or says that it cannot."""

import numpy as np
import pytest

import tmbench
from tests.operators.cases import case, like
from tests.operators.test_operators import PAIRS, cases
from tests.support import needs
from tests.support.graphs import op
from tests.support.models import dense, parsed, save
from tests.support.rig import samples_of
from tmbench.check import interpreters
from tmbench.check.interpreters import LITERT
from tmbench.check.reference import run_references
from tmbench.check.tolerance import Tolerance, tolerances
from tmbench.check.values import gap
from tmbench.results import words


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target("x86")


def compared(found):
    """Compares LiteRT's values with the wheel's, and returns how many cases both answered."""
    work = []
    for each in found:
        model = parsed(each.graph)
        main = model.graph.main
        if not any(
            LITERT.lacks(o, main) or LITERT.computes_otherwise(o, main, False)
            for o in main.operators
        ):
            work.append((model, samples_of(each, model.graph)))
    answers = zip(work, run_references(work), run_references(work, by=LITERT), strict=True)
    answered, wrong = 0, set()
    for (model, _), wheel, litert in answers:
        graph, rounded = model.graph, tolerances(model.graph)
        answered += not (litert.unavailable or wheel.unavailable)
        for expected, given in zip(wheel.outputs, litert.outputs, strict=False):
            for index, right, data in zip(graph.main.outputs, expected, given, strict=True):
                tensor, operator = graph.main.tensors[index], graph.main.operators[-1]
                found = gap(tensor, data, right, rounded.get((0, index), Tolerance.NONE))
                known = LITERT.computes_otherwise(operator, graph.main, found.largest() == 1)
                if found.wrong.any() and not known:
                    wrong.add((operator.name, tensor.type))
    assert not wrong
    return answered


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 30), marks=pytest.mark.full)])
def test_every_operator_and_type(seeds):
    assert compared(cases(PAIRS, seeds)) > 0.9 * len(PAIRS) * len(seeds)


def test_multipliers_to_their_last_bit():
    rng = np.random.default_rng(0)
    arities = {"ABS": 1, "RELU": 1, "QUANTIZE": 1, "ADD": 2, "SUB": 2, "MUL": 2}
    operators = [
        op(name, [like(rng, [30_000], "int16") for _ in range(n)], [like(rng, [30_000], "int16")])
        for name, n in [*arities.items()] * 12
    ]
    assert compared([case(rng, operator) for operator in operators]) > 48


def test_it_stands_in_where_the_wheel_is_missing_and_is_named(monkeypatch):
    model = save(dense())
    assert "equal TFLM's" in words.verdict(tmbench.run(model))
    assert "equal LiteRT's" in words.verdict(tmbench.run(model, reference="litert"))
    find_spec = interpreters.importlib.util.find_spec
    without_wheel = lambda name, *a: None if name == "tflite_micro" else find_spec(name, *a)  # noqa: E731
    monkeypatch.setattr(interpreters.importlib.util, "find_spec", without_wheel)
    assert "equal LiteRT's" in words.verdict(tmbench.run(model))
    assert tmbench.run(model, reference="tflm").verified == "unchecked"


@pytest.mark.parametrize(
    ("name", "operator"),
    [("audio_preprocessor_int8", "SignalRfft"), ("mnist_lstm_int8", "SEQUENCE_LSTM")],
)
def test_an_operator_that_it_lacks_is_named_and_leaves_the_run_unchecked(name, operator):
    (model,) = needs.shared("models").glob(f"**/{name}.tflite")
    result = tmbench.run(model, reference="litert")
    assert result.verified == "unchecked" and operator in result.check.reason


@pytest.mark.parametrize(
    "name",
    [
        name if "person_detect.tflite" in name else pytest.param(name, marks=pytest.mark.full)
        for name in needs.manifest()
    ],
)
def test_a_public_model_gets_the_wheels_verdict(name):
    wheel, litert = (
        tmbench.run_all([needs.shared("models") / name], reference=reference, iterations=1)[0]
        for reference in ("tflm", "litert")
    )
    if wheel.verified == "unchecked":
        pytest.skip("TFLM gives no answer to compare with")
    if litert.verified == "unchecked":
        assert "LiteRT" in litert.check.reason
    else:  # the two libraries' floats may round differently
        assert {wheel.verified, litert.verified} <= {"exact", "close"}
        assert litert.verified == "exact" or litert.check.max_error
