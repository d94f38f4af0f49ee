"""Replaces a function of one int8 value that TFLM lacks by a table of its 256 results."""

import math
from collections.abc import Callable

import numpy as np

from tmbench.converter.net import Change, EachOperator, Replacement, ints
from tmbench.model.editing import LinkedOperator, constant
from tmbench.model.graph import Array
from tmbench.model.samples.outputs import is_quantized, quantized_levels, real_values


def _gelu(op: LinkedOperator, x: Array) -> Array:
    if op.options["approximate"]:
        return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
    return np.asarray(x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2)))


_FUNCTIONS: dict[str, Callable[[LinkedOperator, Array], Array]] = {
    "EXP": lambda op, x: np.exp(x),
    "GELU": _gelu,
    "LOG": lambda op, x: np.log(np.maximum(x, 0)),
    "NEG": lambda op, x: -x,
    "SQRT": lambda op, x: np.sqrt(np.maximum(x, 0)),
    "RELU_0_TO_1": lambda op, x: x.clip(0, 1),
    "RELU_N1_TO_1": lambda op, x: x.clip(-1, 1),
}


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name not in _FUNCTIONS:
        return None
    source, output = op.input(0), op.output
    if not all(tensor.type == "int8" and is_quantized(tensor) for tensor in (source, output)):
        return None
    every = constant(np.arange(-128, 128, dtype=np.int8), quantization=source.quantization)
    assert every.data
    results = _FUNCTIONS[op.name](op, real_values(every, every.data).astype(np.float64))
    levels = quantized_levels(results.astype(np.float32), output).clip(-128, 127)
    table = constant(levels.astype(np.int8), f"{output.name}/table", output.quantization)
    wide = new.step("CAST", [source], source, type="int32")
    new.add("GATHER", [table, new.combine("ADD", wide, ints(128))], [output])
    return Change(f"Replaced int8 {op.name} by a look-up table", "rounding")
