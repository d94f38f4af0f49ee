"""The Flex operators on lists that Keras writes for a recurrent layer with an open batch."""

import numpy as np
import pytest

from tests.converter.running import convert, in_tflm
from tests.support import needs, rig
from tests.support.graphs import constant, graph, ints, op, subgraph, tensor
from tests.support.models import save
from tmbench.base.errors import InputError
from tmbench.converter.mending import mend, written
from tmbench.model.reader import read_model


def a_list():
    return tensor([], "variant")


def open_floats(*shape):
    return tensor(np.abs(shape), "float32", shape_signature=shape)


def recurrent_layer(source, weights, first_subgraph, every_step, from_a_list):
    """state = tanh(state @ weights.T + step), over a time-major input.

    Keras 2 reads the steps from a list, and Keras 3 from the tensor. Returns the operators, their
    output and the loop's two subgraphs.
    """
    steps, units = source.shape[0], len(weights)
    length, item_shape = steps if every_step else 1, ints([-1, units])

    def state():
        return open_floats(-1, units)

    def carried():
        inputs = a_list() if from_a_list else open_floats(steps, -1, units)
        return [tensor([], "int32"), a_list(), state(), inputs]

    tested, more = carried(), tensor([], "bool")
    condition = subgraph(op("LESS", [tested[0], ints(steps)], [more]), inputs=tested)
    (time, stored, old, inputs), (later, longer, new, _) = carried(), carried()
    step, mixed, total = state(), state(), state()
    body = subgraph(
        op("FlexTensorListGetItem", [inputs, time, item_shape], [step])
        if from_a_list
        else op("GATHER", [inputs, time], [step]),
        op("FULLY_CONNECTED", [old, constant(weights), None], [mixed]),
        op("ADD", [mixed, step], [total]),
        op("TANH", [total], [new]),
        op("FlexTensorListSetItem", [stored, time if every_step else ints(0), new], [longer]),
        op("ADD", [time, ints(1)], [later]),
        inputs=[time, stored, old, inputs],
        outputs=[later, longer, new, inputs],
    )
    blank, listed, first, zeros, last = a_list(), a_list(), state(), state(), carried()
    output = open_floats(length, -1, units)
    operators = [
        op("FlexTensorListReserve", [item_shape, ints(length)], [blank]),
        op("FlexTensorListFromTensor", [source, item_shape], [listed]),
        op("GATHER", [source, ints(0)], [first]),
        op("ZEROS_LIKE", [first], [zeros]),
        op(
            "WHILE",
            [ints(0), blank, zeros, listed if from_a_list else source],
            last,
            cond_subgraph_index=first_subgraph,
            body_subgraph_index=first_subgraph + 1,
        ),
        op("FlexTensorListStack", [last[1], item_shape], [output]),
    ]
    return operators, output, (condition, body)


def stacked_layers(seed):
    """The mended model, an input, and the output by the layers' formula."""
    rng = np.random.default_rng(seed)
    steps, batch, units, layers = (
        rng.integers(2, 7),
        rng.integers(1, 4),
        rng.integers(1, 6),
        seed % 3,
    )
    expected = sample = rng.normal(size=(steps, batch, units)).astype(np.float32)
    output = source = open_floats(steps, -1, units)
    operators, subgraphs = [], ()
    for layer in range(layers + 1):
        weights = rng.normal(0, 0.5, (units, units)).astype(np.float32)
        every_step = layer < layers or seed % 2
        more, output, called = recurrent_layer(
            output, weights, 1 + len(subgraphs), every_step, from_a_list=rng.random() < 0.5
        )
        operators, subgraphs = operators + more, subgraphs + called
        states = [np.zeros((batch, units))]
        for step in expected:
            states.append(np.tanh(states[-1] @ weights.T + step))
        expected = np.array(states[1:] if every_step else states[-1:])
    model = read_model(save(graph(*operators, outputs=[output], subgraphs=subgraphs)))
    assert model.graph.inputs[0].shape == source.shape
    return written(mend(model, [f"{steps}x{batch}x{units}"]), model).graph, sample, expected


def test_stacked_layers_give_their_formulas_values():
    needs.wheel()
    cases = list(map(stacked_layers, range(6)))
    for result, sample, expected in cases:
        (found,) = in_tflm(save(result), sample)
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, atol=1e-5)
    rig.check([rig.Case(result, [[sample]]) for result, sample, _ in cases])


def test_a_gru_gives_what_keras_gave():
    needs.converter()
    folder = needs.shared("faults/0.2.0")
    convert(folder / "gru_flex.tflite")
    samples = np.load(folder / "gru_flex_input.npy").reshape(-1, 1, 10, 4)
    expected = np.load(folder / "gru_flex_keras_output.npy").reshape(-1, 1, 3)
    found = [in_tflm("out.tflite", sample)[0] for sample in samples]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    rig.check([rig.Case(read_model("out.tflite").graph, [[sample] for sample in samples])])


def stored_once(name, index):
    blank, filled, item = a_list(), a_list(), tensor([2], "float32")
    return graph(
        op("FlexTensorListReserve", [ints([-1]), ints(3)], [blank]),
        op(name, [blank, ints(index), item], [filled]),
        op("FlexTensorListStack", [filled, ints([-1])], [open_floats(3, -1)]),
    )


def test_items_that_were_never_stored_are_zeros():
    needs.converter()
    convert(stored_once("FlexTensorListSetItem", 1))
    assert in_tflm("out.tflite", np.float32([4, 5]))[0].tolist() == [[0, 0], [4, 5], [0, 0]]


@pytest.mark.parametrize(
    ("name", "index", "cause"),
    [
        ("FlexTensorListSetItem", 3, "it stores item 3 in a list of 3"),
        ("FlexTensorListPushBack", 0, "FlexTensorListPushBack.*lists of a fixed length"),
    ],
)
def test_a_list_that_grows_is_refused_with_the_cause(name, index, cause):
    with pytest.raises(InputError, match=cause):
        convert(stored_once(name, index))
