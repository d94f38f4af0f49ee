"""Without --input, an input of indices gets random values from all over the axis that it picks."""

import numpy as np
import pytest

from tests.converter.running import convert, in_tflm
from tests.onnx_reader.building import in_onnxruntime, in_this_process, maker
from tests.support import needs
from tests.support.graphs import constant, graph, op, tensor
from tmbench.onnx_reader import ops
from tmbench.onnx_reader.values import Constant

INDICES = np.array([[2, 0, 1]] * 40)


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    needs.converter()
    in_this_process(monkeypatch)


@pytest.mark.parametrize(
    ("name", "indices", "attributes"),
    [
        ("Gather", INDICES[0], {"axis": 1}),
        ("GatherElements", INDICES, {"axis": 1}),
        ("GatherND", INDICES[:, :2], {}),
    ],
)
def test_indices_stay_within_a_short_later_axis(name, indices, attributes):
    m = maker()
    output = m.node(name, m.input(m.floats([40, 3])), m.input(indices), **attributes)
    assert convert(m.save(output)).verified == "exact"
    values, _ = m.feed.values()
    (found,) = in_tflm("out.tflite", values, indices.astype(np.int32))
    np.testing.assert_array_equal(found, in_onnxruntime(m.model(output), m.feed)[0])


def test_indices_stay_within_a_short_later_axis_of_a_tflite_model():
    inputs = [constant(np.arange(120).reshape(40, 3), "float32"), tensor([5], "int32")]
    model = graph(op("GATHER", inputs, [tensor([40, 5], "float32")], axis=1, batch_dims=0))
    assert convert(model).verified == "exact"


def test_a_wrong_table_is_noticed_although_its_first_axis_has_one_position(monkeypatch):
    def right_only_at_index_zero(b, node):
        table = node.x.values.copy()
        table[:, 1:] += 1
        return b.gather(Constant(table), 1, node.input(1))

    m = maker()
    path = m.save(m.node("Gather", m.floats([1, 50, 4]), m.input(np.arange(6)), axis=1))
    monkeypatch.setitem(ops.table(), "Gather", right_only_at_index_zero)
    assert convert(path).verified == "differs"


def test_a_short_table_does_not_hide_a_fault_in_the_table_of_another_input(monkeypatch):
    def right_only_in_two_rows(b, node):
        table = node.x.values.copy()
        table[2:] += 1
        return b.gather(Constant(table), 0, node.input(1))

    m = maker()
    tokens = m.node("Gather", m.floats([50, 4]), m.input(np.arange(6)))
    segments = m.node("Gather", m.floats([2, 4]), m.input(np.arange(6) % 2))
    path = m.save(m.node("Add", tokens, segments))
    assert convert(path).verified == "exact"
    monkeypatch.setitem(ops.table(), "Gather", right_only_in_two_rows)
    assert convert(path).verified == "differs"
