"""A conversion whose check compared nothing is called unchecked."""

import numpy as np

from tests.converter.running import convert
from tests.support import needs
from tests.support.graphs import constant, floats, graph, op


def test_only_nans_are_unchecked_and_real_samples_are_checked():
    needs.converter()
    path = needs.shared("faults/0.2.0/pow.tflite")
    conversion = convert(path)
    assert (conversion.verified, conversion.litert, conversion.tflm) == ("unchecked", None, None)
    assert "--input" in conversion.notes[0]
    np.save("positive.npy", np.random.default_rng(0).uniform(0.1, 2, (3, 16)))
    assert convert(path, input="positive.npy").verified == "close"


def test_one_output_of_nans_is_not_hidden_by_a_sound_one():
    needs.converter()
    source, negative = floats(1, 4), floats(1, 4)
    model = graph(
        op("SUB", [source, constant([5], "float32")], [negative]),
        op("RELU", [source], [floats(1, 4)]),
        op("LOG", [negative], [floats(1, 4)]),
    )
    conversion = convert(model)
    assert conversion.verified == "unchecked"
    assert conversion.notes[0].startswith("Output 1 was not checked")


def test_no_values_are_unchecked():
    needs.converter()
    model = graph(op("RELU", [floats(1, 4)], [floats(1, 4)]), outputs=[])
    conversion = convert(model)
    assert conversion.verified == "unchecked"
    assert "no values" in conversion.notes[0]
