"""Replaces a float32 or int16 GELU by x * sigmoid(p(x)), where p is an odd polynomial."""

import math

from tmbench.converter.net import Change, EachOperator, Replacement, floats
from tmbench.model.editing import LinkedOperator

# The coefficients of p(x) / x in powers of x * x, the highest first. These two give exactly GELU's
# own tanh form.
_TANH_FORM = (0.044715 * math.sqrt(8 / math.pi), math.sqrt(8 / math.pi))
# These are fitted to the exact GELU, and differ from it by at most 4e-6. p rises everywhere.
ERF_FORM = (2.2382224e-06, -6.1162973e-05, -0.0002497187, 0.072937576, 1.5956563)


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name != "GELU" or op.output.type not in ("float32", "int16"):
        return None
    x = op.input(0)
    if x.type == "int16":
        x = new.step("DEQUANTIZE", [x], x, type="float32")
    first, *others = _TANH_FORM if op.options["approximate"] else ERF_FORM
    square, polynomial = new.combine("MUL", x, x), floats(first)
    for coefficient in others:
        polynomial = new.combine("ADD", new.combine("MUL", square, polynomial), floats(coefficient))
    gate = new.step("LOGISTIC", [new.combine("MUL", x, polynomial)], x)
    result = new.combine("MUL", x, gate)
    if op.output.type == "int16":
        new.add("QUANTIZE", [result], [op.output])
    new.ends_in(op.output)
    return Change("Replaced GELU by MUL, ADD and LOGISTIC", "rounding")
