"""`convert --quantize` turns a float model into an int8 one that gives nearly the same outputs."""

import numpy as np
import pytest

import tmbench
from tests.converter.running import convert
from tests.converter.test_rewrites import weights
from tests.support import needs
from tests.support.graphs import floats, graph, op
from tests.support.models import dense
from tmbench.model.reader import read_model


@pytest.mark.full
def test_a_quantised_gru_is_int8_and_within_two_points():
    needs.converter()
    needs.target("x86")
    folder = needs.shared("faults/0.2.0")
    data = {"input": str(folder / "digits.npy"), "labels": str(folder / "digits_labels.npy")}
    conversion = convert(folder / "gru_float32.tflite", quantize=True, **data)
    assert not [change for change in conversion.changes if "float32" in change.what]
    result = tmbench.run("out.tflite", iterations=1, cflags="-O0", **data)
    assert result.verified == "exact"
    assert result.accuracy.top1 >= conversion.original_accuracy - 0.02 > 0.9


@pytest.mark.parametrize("turned", [False, True])
def test_attention_is_quantised(turned):
    needs.converter()
    source, queries, keys, mixed, result = (floats(1, 6, 8) for _ in range(5))
    scores, shares = floats(1, 6, 6), floats(1, 6, 6)
    model = graph(
        op("BATCH_MATMUL", [source, weights(8, 8)], [queries], adj_y=turned),
        op("BATCH_MATMUL", [source, weights(1, 8, 8)], [keys]),
        op("BATCH_MATMUL", [queries, keys], [scores], adj_y=True),
        op("SOFTMAX", [scores], [shares], beta=1.0),
        op("BATCH_MATMUL", [shares, source], [mixed]),
        op("BATCH_MATMUL", [weights(6, 6), mixed], [result], adj_x=turned),
    )
    np.save("samples.npy", np.random.default_rng(0).uniform(-0.3, 0.3, (20, 6, 8)))
    conversion = convert(model, quantize=True, input="samples.npy")
    assert (conversion.verified, len(conversion.changes)) == ("measured", 1)
    assert conversion.litert.largest < 0.05 * conversion.litert.peak


def test_calibration_covers_every_sample_in_any_order_and_leaves_sqrt_in_float():
    needs.converter()
    network = dense((8, 4), type="float32").main
    source, stored, hidden = (network.tensors[i] for i in (0, 1, 2))
    positive = floats(1, 4)
    model = graph(
        op("FULLY_CONNECTED", [source, stored, None], [hidden]),
        op("MUL", [hidden, hidden], [positive]),
        op("SQRT", [positive], [floats(1, 4)]),
    )
    samples = np.random.default_rng(0).uniform(-1, 1, (30, 8)).astype(np.float32)
    samples[3, :2] = 10, -10
    np.save("samples.npy", samples)
    np.save("labels.npy", np.abs(samples @ stored.values.T).argmax(axis=1))
    conversion = convert(model, quantize=True, input="samples.npy", labels="labels.npy")
    assert conversion.original_accuracy == 1
    assert 0.5 < conversion.accuracy <= 1
    assert conversion.inputs[0].name == "input"
    assert conversion.inputs[0].scale == pytest.approx(20 / 255)
    assert "Left SQRT in float32" in [change.what for change in conversion.changes]
    assert conversion.litert.largest < 0.1 * conversion.litert.peak
    assert "int8" in {tensor.type for tensor in read_model("out.tflite").graph.main.tensors}
