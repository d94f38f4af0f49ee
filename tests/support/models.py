"""Small models for the tests that run whole jobs."""

from pathlib import Path

import numpy as np

from tests.support.graphs import constant, graph, op, tensor
from tmbench.model.reader import parse_model
from tmbench.model.writer import write_model


def dense(widths=(64, 48, 32, 8), seed=0, type="int8"):
    """Fully connected layers, scaled so that no output saturates."""
    rng = np.random.default_rng(seed)
    scale = 0.05 if type == "int8" else None
    operators, source = [], tensor([1, widths[0]], type, scale, name="input")
    for number, width in enumerate(widths[1:]):
        shape = (width, source.shape[1])
        step = 1 / (73 * np.sqrt(shape[1]))
        values = rng.integers(-127, 128, shape)
        weights = constant(values, "int8", step) if scale else constant(values * step, type)
        output = tensor([1, width], type, scale, name=f"dense{number}")
        operators.append(op("FULLY_CONNECTED", [source, weights, None], [output]))
        source = output
    return graph(*operators)


def parsed(model):
    """Gives the Model that tmbench would read from this graph's file."""
    return parse_model(write_model(model))


def save(model, name="model.tflite"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(write_model(model))
    return path
