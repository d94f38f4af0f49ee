"""Replaces the way that a loop stores a step's result by DYNAMIC_UPDATE_SLICE.

TensorFlow joins the rows before the step, the new row, and the rows after it. Those two slices
change length from round to round, which TFLM cannot follow.
"""

from collections.abc import Mapping

from tmbench.converter.net import Change, EachOperator, Net, Replacement, Rewritten, ints
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor


def rewrite(net: Net) -> Rewritten:
    writers = {tensor: op for op in net.all_operators() for tensor in op.outputs}

    def rule(op: LinkedOperator, new: Replacement) -> Change | None:
        if op.name != "CONCATENATION" or len(op.inputs) != 3 or op.options["axis"] != 0:
            return None
        before, after = (writers.get(op.input(position)) for position in (0, 2))
        if not (before and after and _are_around_a_row(before, after, writers)):
            return None
        rows, size = before.input(0), before.input(2)
        start = new.combine("MUL", size, ints([1] + [0] * (size.size - 1)))
        new.add("DYNAMIC_UPDATE_SLICE", [rows, op.input(1), start], [op.output])
        return Change("Replaced two SLICEs of changing length by DYNAMIC_UPDATE_SLICE")

    return EachOperator(rule)(net)


def _are_around_a_row(
    before: LinkedOperator, after: LinkedOperator, writers: Mapping[Tensor, LinkedOperator]
) -> bool:
    """Whether the two slices are rows[:i] and rows[i + 1:]."""

    def first_of(vector: Tensor) -> Tensor | None:
        joined = writers.get(vector)
        lifted = writers.get(joined.input(0)) if joined and joined.name == "CONCATENATION" else None
        return lifted.input(0) if lifted and lifted.name in ("RESHAPE", "EXPAND_DIMS") else None

    if (before.name, after.name) != ("SLICE", "SLICE") or before.input(0) is not after.input(0):
        return False
    if before.input(2).type != "int32" or not _is_all(before.input(1), 0):
        return False
    index, following = first_of(before.input(2)), first_of(after.input(1))
    step = writers.get(following) if following else None
    return (
        step is not None
        and step.name == "ADD"
        and step.input(0) is index
        and _is_all(step.input(1), 1)
        and _is_all(after.input(2), -1)
    )


def _is_all(tensor: Tensor, value: int) -> bool:
    return tensor.data is not None and bool((tensor.values == value).all())
