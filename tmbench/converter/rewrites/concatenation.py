"""Brings CONCATENATION and its opposite, SPLIT_V, within what TFLM takes."""

from collections.abc import Sequence
from dataclasses import replace

from tmbench.converter.net import (
    Change,
    EachOperator,
    Net,
    Replacement,
    Rewritten,
    ints,
    with_options,
)
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor

MOST_PARTS = 10  # the most inputs that TFLM's CONCATENATION takes


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name != "CONCATENATION" or len(op.inputs) <= MOST_PARTS:
        return None
    joined([op.input(position) for position in range(len(op.inputs))], op.options["axis"], new)
    new.ends_in(op.output)
    new.operators[-1] = with_options(new.operators[-1], **op.options)
    return Change(f"Split a CONCATENATION of more than {MOST_PARTS} tensors into several")


def joined(parts: Sequence[Tensor], axis: int, new: Replacement) -> Tensor:
    if len(parts) > MOST_PARTS:
        starts = range(0, len(parts), MOST_PARTS)
        return joined([joined(parts[s : s + MOST_PARTS], axis, new) for s in starts], axis, new)
    if len(parts) == 1:
        return parts[0]
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return new.step("CONCATENATION", parts, parts[0], shape=shape, axis=axis)


def drop_empty_parts(net: Net) -> Rewritten:
    """TFLM refuses a SPLIT_V with an empty part, which Keras 2 writes in some GRUs."""
    read = {tensor for op in net.all_operators() for tensor in op.inputs} | set(net.outputs)

    def rule(op: LinkedOperator, new: Replacement) -> Change | None:
        if op.name != "SPLIT_V" or not op.input(0).size:
            return None
        kept = tuple(part for part in op.outputs if part.size or part in read)
        if kept == op.outputs:
            return None
        axis = op.input(2)
        inputs = (op.input(0), ints([part.shape[axis.values.item()] for part in kept]), axis)
        options = {"num_splits": len(kept)}
        new.operators.append(replace(op, inputs=inputs, outputs=kept, options=options))
        return Change("Dropped an empty part of SPLIT_V")

    return EachOperator(rule)(net)
