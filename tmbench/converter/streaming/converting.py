"""The last step of `convert --stream`: rewrite the mended model, and check it window by window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from tmbench.base.errors import InputError
from tmbench.check.interpreters import interpreter_named
from tmbench.check.reference import run_reference
from tmbench.check.values import nothing_to_compare
from tmbench.converter.streaming import CannotStream, stream
from tmbench.model.graph import Model
from tmbench.model.reader import parse_model
from tmbench.model.samples.inputs import Sample, random_sample
from tmbench.model.writer import write_model
from tmbench.options.converting import ConvertOptions
from tmbench.results.streaming import Streaming

_WINDOWS = 32  # how many windows the check compares


@dataclass(frozen=True)
class Streamed:
    model: Model
    streaming: Streaming
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def stream_and_check(model: Model, options: ConvertOptions) -> Streamed:
    try:
        graph, found = stream(model.graph, options.time_axis)
    except CannotStream as reason:
        raise InputError(f"{model.path} cannot be streamed: {reason}.") from None
    result, by = parse_model(write_model(graph), model.path), interpreter_named(None)
    windows, steps = _slid_over_noise(model, result, found.axis, options.seed)
    expected, answer = run_reference(model, windows, by=by), run_reference(result, steps, by=by)
    arrays = (
        np.frombuffer(data, tensor.dtype)
        for outputs in expected.outputs
        for tensor, data in zip(model.graph.outputs, outputs, strict=True)
    )
    if why := expected.unavailable or answer.unavailable or nothing_to_compare(arrays):
        return Streamed(result, found, notes=(f"The streamed model was not checked: {why}.",))
    found = replace(found, windows_compared=len(windows))
    if answer.outputs[-len(windows) :] != expected.outputs:
        failure = f"In {by.title}, the streamed model's outputs differ from the original's."
        return Streamed(result, found, failures=(failure,))
    return Streamed(result, found)


def _slid_over_noise(
    original: Model, result: Model, axis: int, seed: int
) -> tuple[Sequence[Sample], Sequence[Sample]]:
    """Cuts one random signal into windows for the original, and into steps for the result."""
    (whole,), (part,) = original.graph.inputs, result.graph.inputs
    size, step = whole.shape[axis], part.shape[axis]
    to_fill = -(-size // step)
    ends = range(step, (to_fill + _WINDOWS) * step, step)
    noise = (random_sample(original.graph, seed + n)[0] for n in range(ends[-1] // size + 1))
    signal = np.concatenate(
        [np.frombuffer(d, whole.dtype).reshape(whole.shape) for d in noise], axis
    )

    def ending_at(end: int, length: int) -> Sample:
        return (signal.take(range(end - length, end), axis).tobytes(),)

    return [ending_at(e, size) for e in ends[to_fill - 1 :]], [ending_at(e, step) for e in ends]
