"""`analyze` names what an older TFLM lacks. The dates are those of TFLM's commits."""

import pytest

import tmbench
from tests.support import needs
from tests.support.graphs import constant, graph, op, tensor
from tests.support.models import save
from tmbench.analysis import text


def test_per_channel_dense_weights_need_a_recent_tflm():
    analysis = tmbench.analyze(needs.shared("faults/0.2.0/u8_perchannel.tflite"))
    words = " ".join(text.render(analysis).split())
    assert "needs a TFLM of 2024-09-27 or later, for per-channel weights" in words


def test_per_channel_convolutions_do_not():
    assert not tmbench.analyze(needs.shared("models/mlperf_tiny/kws_ref_model.tflite")).tflm.needs


@pytest.mark.parametrize(
    ("type", "expected"),
    [
        ("int8", [("REVERSE_V2", "2025-07-10")]),
        ("int16", [("REVERSE_V2", "2025-07-10"), ("int16 RELU", "2025-03-21")]),
    ],
)
def test_operators_and_types_are_listed_with_the_newest_first(type, expected):
    first, second, third = (tensor([1, 4], type, 0.1) for _ in range(3))
    model = graph(
        op("RELU", [first], [second]), op("REVERSE_V2", [second, constant([1], "int32")], [third])
    )
    assert [(f.what, f.since) for f in tmbench.analyze(save(model)).tflm.needs] == expected
