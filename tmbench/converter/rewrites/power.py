"""Replaces a float32 POW whose exponent or base is one constant."""

import math

from tmbench.converter.net import Change, EachOperator, Replacement, floats, ints
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor

_LARGEST_MULTIPLIED_EXPONENT = 1024


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name != "POW" or op.output.type != "float32":
        return None
    base, exponent = _one_value(op.input(0)), _one_value(op.input(1))
    if exponent is not None:
        result = _raised(op.input(0), exponent, new)
    elif base is not None and base > 0:
        result = new.step(
            "EXP", [new.combine("MUL", op.input(1), floats(math.log(base)))], op.input(1)
        )
    else:
        return None
    if result.shape != op.output.shape:
        new.step("BROADCAST_TO", [result, ints(op.output.shape)], op.output)
    if new.operators:
        new.ends_in(op.output)
    else:
        new.reshape(result, op.output)
    used = dict.fromkeys(operator.name for operator in new.operators)
    return Change(f"Replaced POW by {' and '.join(used)}", "rounding")


def _one_value(tensor: Tensor) -> float | None:
    if tensor.data is None or not tensor.size or (tensor.values != tensor.values.flat[0]).any():
        return None
    return float(tensor.values.flat[0])


def _raised(x: Tensor, exponent: float, new: Replacement) -> Tensor:
    if abs(exponent) == 0.5:
        return new.step("SQRT" if exponent > 0 else "RSQRT", [x], x)
    if not exponent.is_integer() or abs(exponent) > _LARGEST_MULTIPLIED_EXPONENT:
        return new.step("EXP", [new.combine("MUL", new.step("LOG", [x], x), floats(exponent))], x)
    if exponent == 0:
        return new.step("FILL", [ints(x.shape), floats(1)], x)
    if exponent < 0:
        return new.combine("DIV", floats(1), _raised(x, -exponent, new))
    result = x
    for bit in f"{int(exponent):b}"[1:]:
        result = new.combine("MUL", result, result)
        if bit == "1":
            result = new.combine("MUL", result, x)
    return result
