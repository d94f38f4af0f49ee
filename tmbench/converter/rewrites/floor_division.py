"""Replaces int32 FLOOR_DIV and FLOOR_MOD by DIV, which rounds towards zero, and a correction."""

from tmbench.converter.net import Change, EachOperator, Replacement, ints
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name not in ("FLOOR_DIV", "FLOOR_MOD") or op.output.type != "int32":
        return None
    dividend, divisor = op.input(0), op.input(1)
    quotient = new.combine("DIV", dividend, divisor)
    rest = new.combine("SUB", dividend, new.combine("MUL", quotient, divisor))
    excess = new.cast(_was_rounded_up(rest, divisor, new), "int32")
    if op.name == "FLOOR_DIV":
        new.add("SUB", [quotient, excess], [op.output])
    else:
        new.add("ADD", [rest, new.combine("MUL", excess, divisor)], [op.output])
    return Change(f"Replaced int32 {op.name} by DIV and a correction")


def _was_rounded_up(rest: Tensor, divisor: Tensor, new: Replacement) -> Tensor:
    """DIV has rounded up wherever the rest and the divisor have opposite signs."""
    if divisor.data is None or (divisor.values < 0).any():
        sign = new.combine("MAXIMUM", new.combine("MINIMUM", divisor, ints(1)), ints(-1))
        rest = new.combine("MUL", rest, sign)
    return new.step("LESS", [rest, ints(0)], rest, type="bool")
