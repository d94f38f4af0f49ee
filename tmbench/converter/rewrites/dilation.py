"""Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND back into a dilated convolution.

TensorFlow splits one up like that. TFLM gets the three wrong without an error: it does not pad
with the zero point, and the batch between them is a placeholder.
"""

from collections.abc import Mapping
from dataclasses import replace

from tmbench.converter.net import (
    Change,
    EachOperator,
    Net,
    Replacement,
    Rewritten,
    ints,
    without_unused,
)
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor
from tmbench.model.operators import Trait, operators_with
from tmbench.model.operators.shapes import pairs, values

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
_VIEWS = operators_with(Trait.RESHAPES)


def rewrite(net: Net) -> Rewritten:
    writers = {t: op for op in net.all_operators() for t in op.outputs}

    def rule(op: LinkedOperator, new: Replacement) -> Change | None:
        chain = _chain(op, writers) if op.name == "BATCH_TO_SPACE_ND" else None
        return _fuse(*chain, op, new) if chain else None

    net, changes = EachOperator(rule)(net)
    return without_unused(net), changes


def _chain(
    last: LinkedOperator, writers: Mapping[Tensor, LinkedOperator]
) -> tuple[LinkedOperator, LinkedOperator] | None:
    """Finds the SPACE_TO_BATCH_ND and the convolution before `last`.

    In a model with one spatial axis, reshapes around the convolution add and drop a height of 1.
    """

    def source(op: LinkedOperator | None) -> LinkedOperator | None:
        found = writers.get(op.input(0)) if op else None
        if found and found.name in _VIEWS:
            short, long = sorted((found.input(0).shape, found.output.shape), key=len)
            return writers.get(found.input(0)) if long == (short[0], 1, *short[1:]) else None
        return found

    convolution = source(last)
    if not convolution or convolution.name not in _CONVOLUTIONS:
        return None
    first = source(convolution)
    if not first or first.name != "SPACE_TO_BATCH_ND":
        return None
    steps = ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")
    is_plain = all(convolution.options[name] == 1 for name in steps)
    is_plain &= convolution.options["padding"] == "VALID"
    return (first, convolution) if is_plain and values(first, 1) == values(last, 1) else None


def _fuse(
    first: LinkedOperator, convolution: LinkedOperator, last: LinkedOperator, new: Replacement
) -> Change | None:
    source, blocks = first.input(0), values(first, 1)
    margins = [
        (pad[0] - crop[0], pad[1] - crop[1])
        for pad, crop in zip(pairs(first, 2), pairs(last, 2), strict=True)
    ]
    if min(map(min, margins)) < 0 or len(source.shape) != len(blocks) + 2:
        return None
    shape = last.output.shape
    if len(blocks) == 1:
        blocks, margins, shape = [1, *blocks], [(0, 0), *margins], (shape[0], 1, *shape[1:])
        lifted = (source.shape[0], 1, *source.shape[1:])
        source = new.step("RESHAPE", [source, ints(lifted)], source, shape=lifted)
    spans = [
        (taps - 1) * n for taps, n in zip(convolution.input(1).shape[1:3], blocks, strict=True)
    ]
    is_same = margins == [(span // 2, span - span // 2) for span in spans]
    if not is_same and any(map(any, margins)):
        margins = [(0, 0), *margins, (0, 0)]
        padded = [length + sum(pair) for length, pair in zip(source.shape, margins, strict=True)]
        source = new.step("PAD", [source, ints(margins)], source, shape=padded)
    options = {
        **convolution.options,
        "padding": "SAME" if is_same else "VALID",
        "dilation_h_factor": blocks[0],
        "dilation_w_factor": blocks[1],
    }
    result = replace(convolution.output, shape=shape)
    new.add(convolution.name, [source, *convolution.inputs[1:]], [result], **options)
    if shape == last.output.shape:
        new.ends_in(last.output)
    else:
        new.reshape(result, last.output)
    return Change(
        "Joined SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND into a dilated convolution",
        "rounding" if source.type == "float32" else "none",
    )
