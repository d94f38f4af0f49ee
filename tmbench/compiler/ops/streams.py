"""TFLM's custom operators that keep part of a stream from one inference to the next."""

import math

from tmbench.compiler.lowering import Call, Lowered, Node, Obstacle, Op, Scratch, View, require
from tmbench.compiler.ops.common.checks import (
    expect_elements,
    expect_output,
    expect_outputs,
    expect_shape,
)
from tmbench.compiler.ops.common.copies import (
    Selection,
    copy_kernel_name,
    copy_parameters,
    run_parameters,
)
from tmbench.compiler.ops.common.custom import framer_history, option, state_of
from tmbench.model.graph import Tensor

_HEADER = "streams.h"


def _copy(
    node: Node, shape: tuple[int, ...], source: tuple[View, tuple[int, ...]], to: View, pitch: int
) -> list[Call]:
    """Copies rows of elements from a strided view to dense rows that start `pitch` apart."""
    view, strides = source
    dense = (pitch, *(math.prod(shape[axis + 1 :]) for axis in range(1, len(shape))))
    read, write = Selection(view.start, shape, strides), Selection(to.start, shape, dense)
    parameters = copy_parameters(node, read, write, node.input(0).dtype.itemsize)
    return [Call("copy.h", "copy", parameters, (view, to))] if math.prod(shape) else []


def _frames(node: Node, history: Tensor, kept: int, size: int, step: int) -> list[Call]:
    """Cuts each row, with `kept` earlier samples before it, into frames that are `step` apart."""
    source, output = node.input(0), node.outputs[0]
    length = source.shape[-1]
    rows, count, whole = source.size // length, length // step, kept + length
    joined = Scratch(rows * whole, source.type)
    cut = View(joined), (whole, step, 1)
    return [
        *_copy(node, (rows, kept), (View(history), (kept, 1)), View(joined), whole),
        *_copy(node, (rows, length), (View(source), (length, 1)), View(joined, kept), whole),
        *_copy(node, (rows, count, size), cut, View(output), count * size),
        *_copy(node, (rows, kept), (View(joined, length), (whole, 1)), View(history), kept),
    ]


def _delay(node: Node) -> Lowered:
    source, delay = node.input(0), option(node, "delay_length")
    (history,) = state_of(node, 1, 1)
    expect_elements(source)
    expect_output(node, source.shape, "int16")
    calls = _frames(node, history, delay, source.shape[-1], source.shape[-1])
    return Lowered(tuple(calls), copy_kernel_name(node), {source: 0})


def _framer(node: Node) -> Lowered:
    source, size, step = node.input(0), option(node, "frame_size", 1), option(node, "frame_step", 1)
    prefill = bool(option(node, "prefill"))
    history, seen = state_of(node, 1, 2)
    expect_elements(source)
    count, rest = divmod(source.shape[-1], step)
    require(rest == 0, f"its input is not a whole number of steps of {step}")
    _, valid = expect_outputs(node, ([*source.shape[:-1], count, size], "int16"), ([], "bool"))
    kept = framer_history(size, step, prefill)
    warming = Call(_HEADER, "warm_up", {}, (seen, 0 if prefill else kept // step, count, valid))
    calls = *_frames(node, history, kept, size, step), warming
    return Lowered(calls, copy_kernel_name(node), {source: 0})


def _stacker(node: Node) -> Lowered:
    source = node.input(0)
    left, right = (option(node, f"stacker_{side}_context") for side in ("left", "right"))
    frames = left + right + 1
    history, countdown = state_of(node, 1, 2)
    expect_shape(node, source, [option(node, "num_channels", 1)])
    output, valid = expect_outputs(node, ([frames * source.size], "int16"), ([], "bool"))
    parameters = {
        "kept": frames - 1,
        "channels": source.size,
        "first_wait": right + 1,
        "step": option(node, "stacker_step", 1, frames),
        **run_parameters(node, source.nbytes, source.nbytes),
    }
    call = Call(_HEADER, "stack", parameters, (source, history, countdown, output, valid))
    return Lowered((call,), copy_kernel_name(node))


def _overlap_add(node: Node) -> Lowered:
    source = node.input(0)
    expect_elements(source)
    *outer, frames, size = source.shape
    step = option(node, "frame_step", 1, size)
    (tail,) = state_of(node, 1, 1)
    output = expect_output(node, [*outer, frames * step], source.type)
    parameters = {"rows": math.prod(outer), "frames": frames, "size": size, "step": step}
    call = Call(_HEADER, "overlap_add", parameters, (source, tail, output))
    return Lowered((call,), leads={source: 0})


def _circular_buffer(node: Node) -> Lowered:
    source, period = node.input(0), option(node, "cycles_max", 1)
    (seen,) = state_of(node, 1, 1)
    _, slots, *frame = node.output.shape
    output = expect_output(node, [slots, *frame], "int8")
    expect_shape(node, source, frame)
    expect_elements(output)
    if period > 1 and node.options["nested"]:
        raise Obstacle(
            "it would ask for more data from inside a subgraph",
            "Move it into the main graph, or use --runtime tflm.",
        )
    kept = output.size - source.size
    calls = [
        *_copy(node, (1, kept), (View(output, source.size), (kept, 1)), View(output), kept),
        *_copy(node, (1, source.size), (View(source), (0, 1)), View(output, kept), 0),
    ]
    if period > 1:
        calls.append(Call(_HEADER, "is_due", {}, (seen, period), waits=True))
    return Lowered(tuple(calls), copy_kernel_name(node), period=period)


_INT16 = ("int16",)

OPS = {
    "CIRCULAR_BUFFER": Op(
        _circular_buffer,
        ("int8",),
        note="Until it has collected enough new frames, the inference ends at this operator "
        "and asks for more data.",
        custom=True,
    ),
    "SignalDelay": Op(_delay, _INT16, custom=True),
    "SignalFramer": Op(_framer, _INT16, custom=True),
    "SignalOverlapAdd": Op(_overlap_add, ("float32", "int16"), custom=True),
    "SignalStacker": Op(_stacker, _INT16, custom=True),
}
