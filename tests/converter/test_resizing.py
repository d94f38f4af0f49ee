"""`--shape` gives the network that would have been built for the new shape, or refuses."""

from pathlib import Path

import numpy as np
import pytest

from tests.converter.running import convert, in_litert, in_tflm
from tests.support import needs
from tests.support.graphs import constant, floats, graph, ints, op
from tmbench.base.errors import InputError
from tmbench.converter import resizing
from tmbench.model.reader import read_model

OLD = (1, 8, 8, 4)


def random(shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def one(name, constants, made, **options):
    return graph(op(name, [floats(*OLD), *map(ints, constants)], [floats(*made)], **options))


def strided(begin, end, strides, made, **options):
    return one("STRIDED_SLICE", [begin, end, strides], made, **options)


def reshape(target):
    return one("RESHAPE", [target], np.zeros(OLD).reshape(target).shape)


def pool(height, width, padding):
    window = {"filter_height": height, "filter_width": width, "stride_h": height, "stride_w": width}
    return one("MAX_POOL_2D", [], (1, 8 // height, 8 // width, 4), padding=padding, **window)


def summed(name, factor):
    total = floats(1, 4)
    return graph(
        op("SUM", [floats(*OLD), ints([1, 2])], [total]),
        op(name, [total, constant([factor], "float32")], [floats(1, 4)]),
    )


CHANNELS = one("SLICE", [[0, 0, 0, 2], [1, 8, 8, 2]], (1, 8, 8, 2))
ADJUSTED = {
    "slice of channels": (CHANNELS, lambda x: x[..., 2:]),
    "slice of the first row": (
        one("SLICE", [[0, 0, 0, 0], [1, 1, 8, 4]], (1, 1, 8, 4)),
        lambda x: x[:, :1],
    ),
    "every other pixel": (
        strided([0, 1, 0, 0], OLD, [1, 2, 2, 1], (1, 4, 4, 4)),
        lambda x: x[:, 1::2, ::2],
    ),
    "last row": (
        strided([0, -1, 0, 0], [1, 0, 8, 4], [1] * 4, (1, 8, 4), shrink_axis_mask=2),
        lambda x: x[:, -1],
    ),
    "reshape with open channels": (
        reshape([1, 8, 8, 2, -1]),
        lambda x: x.reshape(*x.shape[:3], 2, 2),
    ),
    "reshape to boxes": (reshape([1, -1, 2]), lambda x: x.reshape(len(x), -1, 2)),
    "reshape to rows": (reshape([1, -1, 32]), lambda x: x.reshape(*x.shape[:2], -1)),
    "reshape to pixels": (reshape([64, 4]), lambda x: x.reshape(-1, 4)),
    "pool of whole columns": (pool(8, 1, "VALID"), lambda x: x.max(1, keepdims=True)),
    "global pool": (pool(8, 8, "SAME"), lambda x: x.max((1, 2), keepdims=True)),
    "broadcast": (one("BROADCAST_TO", [[2, *OLD]], (2, *OLD)), lambda x: np.stack([x, x])),
}


@pytest.mark.parametrize("name", ADJUSTED)
@pytest.mark.parametrize(
    "shape",
    [
        (2, 12, 16, 4),
        *(pytest.param(s, marks=pytest.mark.full) for s in [(3, 8, 8, 4), (1, 6, 4, 4)]),
    ],
)
def test_a_constant_for_the_old_shape_is_adjusted(name, shape):
    needs.converter()
    model, meaning = ADJUSTED[name]
    # LiteRT has no BROADCAST_TO of version 1, which is what these tests write.
    assert convert(model, shape=shape).verified == ("unchecked" if name == "broadcast" else "exact")
    (found,) = in_tflm("out.tflite", random(shape))
    np.testing.assert_array_equal(found, meaning(random(shape)), strict=True)


REFUSED = {
    "crop": (one("SLICE", [[0, 2, 2, 0], [1, 4, 4, 4]], (1, 4, 4, 4)), "SLICE.*picks 2:6 out of 8"),
    "last or eighth": (one("SLICE", [[0, 7, 0, 0], [1, -1, 8, 4]], (1, 1, 8, 4)), "picks 7:8"),
    "half": (strided([0] * 4, [1, 4, 8, 4], [1] * 4, (1, 4, 8, 4)), "picks 0:4"),
    "listed rows": (one("GATHER", [[7, 0]], (1, 2, 8, 4), axis=1), "fixed positions"),
    "listed pixels": (one("GATHER_ND", [[[0, 7, 7]]], (1, 4)), "fixed positions"),
    "windows": (reshape([1, 2, 4, 2, -1]), "RESHAPE.*to a fixed"),
    "mean by MUL": (summed("MUL", 1 / 64), "divides a SUM by 64"),
    "mean by DIV": (summed("DIV", 64), "divides a SUM by 64"),
    "table of positions": (
        graph(op("ADD", [floats(*OLD), constant(random(OLD))], [floats(*OLD)])),
        "ADD",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("shape", ["1x16x16x4", "1x1x1x4"])
def test_a_constant_that_could_be_adjusted_in_several_ways_is_refused(name, shape):
    model, words = REFUSED[name]
    with pytest.raises(InputError, match=words):
        convert(model, shape=shape)
    assert not Path("out.tflite").exists()


def test_a_loop_over_the_old_number_of_steps_is_refused():
    path = needs.shared("more_models/keras/lstm_seq_b1_float.tflite")
    batch, steps, features = read_model(path).graph.inputs[0].shape
    with pytest.raises(InputError, match="number of rounds"):
        convert(path, shape=(batch, 2 * steps, features))


def test_a_batch_is_not_taken_for_more_steps():
    with pytest.raises(InputError, match=r"RESHAPE.*to a fixed \[8, 1, 8, 4\]"):
        convert(reshape([8, 1, 8, 4]), shape="2x8x8x4")


def test_a_batch_whose_rows_would_be_dropped_is_refused(monkeypatch):
    monkeypatch.setattr(resizing, "_WITH_POSITIONS", {})
    with pytest.raises(InputError, match="4 rows would be mixed or dropped"):
        convert(CHANNELS, shape="4x8x8x4")


def test_a_transposed_convolution_whose_batch_is_computed_follows_the_resolution():
    path = needs.shared("more_models/keras/conv_transpose_int8.tflite")
    assert read_model(path).graph.inputs[0].shape[1:3] == (16, 16)
    assert read_model(path).graph.outputs[0].shape[1:3] == (16, 16)
    assert convert(path, shape="1x32x32x3").outputs[0].shape == (1, 32, 32, 2)


@pytest.mark.parametrize("shape", ["1x16x16x4", "1x8x12x4"])
def test_the_check_notices_a_slice_that_was_not_adjusted(shape, monkeypatch):
    needs.converter()
    monkeypatch.setattr(resizing, "_WITH_POSITIONS", {})
    assert convert(CHANNELS, shape=shape).verified == "differs"
    assert not Path("out.tflite").exists()


def test_each_row_of_a_larger_batch_gets_its_own_result():
    needs.converter()
    path, rows = needs.shared("faults/0.2.0/split.tflite"), random((4, 8, 8, 3))
    assert convert(path, shape=rows.shape).verified == "exact"
    expected = np.concatenate([in_litert(path, row[None])[0] for row in rows])
    np.testing.assert_allclose(in_tflm("out.tflite", rows)[0], expected, rtol=1e-4, atol=1e-5)


def test_a_channel_shuffle_at_a_smaller_size_computes_the_same_pixels():
    needs.converter()
    path, image = needs.shared("faults/0.2.0/shuffle.tflite"), random((1, 10, 10, 3))
    assert convert(path, shape="1x5x5x3").verified == "exact"
    expected = in_litert(path, image)[0][:, :5, :5]  # its convolutions are 1x1
    np.testing.assert_allclose(in_tflm("out.tflite", image[:, :5, :5])[0], expected, atol=1e-5)
