"""Checks that a resized model still reads all of its input.

The original cannot run at the new shape, since its constants are for the old one. So each model
runs at its own shape, on inputs that differ only at one end of an axis.
"""

from collections.abc import Sequence

import numpy as np

from tmbench.converter import litert
from tmbench.model.graph import Array, Graph, Model, Subgraph, Tensor
from tmbench.model.samples.inputs import Sample, random_sample
from tmbench.model.samples.outputs import as_array

_TRIES = 3


def ignored_parts(original: Model, subgraph: int, result: Model) -> tuple[str, ...]:
    """Reports each enlarged axis whose end affects the original, but not the result."""
    chosen = original.graph.subgraphs[subgraph]
    old, new = [chosen.tensors[index] for index in chosen.inputs], result.graph.inputs
    grown = [
        (position, axis)
        for position, (was, now) in enumerate(zip(old, new, strict=True))
        for axis, length in enumerate(was.shape)
        if now.shape[axis] > length
    ]
    if not grown or not litert.is_installed():
        return ()
    cases = [
        litert.case(model, _probes(inputs, grown), [t.shape for t in inputs], number, reset=True)
        for model, inputs, number in ((original, old, subgraph), (result, new, 0))
    ]
    answer = litert.ask("run", cases, result, 2 * len(cases[0]["samples"]))
    if "error" in answer:
        return ()
    before, after = (_outputs_changed(answers, len(grown)) for answers in answer["answers"])
    return tuple(
        f"The result ignores the last quarter of input {position} along axis {axis}, and the "
        "original does not. Export the model again with the new shape."
        for n, (position, axis) in enumerate(grown)
        # Outputs that hardly ever move, such as saturated ones, prove nothing.
        if before[:, n, 1].all() and after[:, n, 0].all() and not after[:, n, 1].any()
    )


def _probes(inputs: Sequence[Tensor], axes: Sequence[tuple[int, int]]) -> list[Sample]:
    """Makes each try's samples: a random one, and two altered copies for each axis.

    One copy has other values in the first quarter of the axis, and the other in the last.
    """
    alone = Graph((Subgraph(tuple(inputs), (), tuple(range(len(inputs))), ()),))
    probes = []
    for seed in range(_TRIES):
        sample, other = random_sample(alone, seed), random_sample(alone, seed + _TRIES)
        probes.append(sample)
        for position, axis in axes:
            tensor = inputs[position]
            quarter = -(-tensor.shape[axis] // 4)
            for part in slice(quarter), slice(-quarter, None):
                values, where = as_array(tensor, sample[position]).copy(), (slice(None),) * axis
                values[*where, part] = as_array(tensor, other[position])[*where, part]
                probes.append((*sample[:position], values.tobytes(), *sample[position + 1 :]))
    return probes


def _outputs_changed(answers: Sequence[object], axes: int) -> Array:
    """Returns flags, indexed by the try, by the axis, and by the first or the last quarter."""
    count = 1 + 2 * axes
    tries = [answers[start : start + count] for start in range(0, len(answers), count)]
    moved = [[answer != first for answer in others] for first, *others in tries]
    return np.reshape(moved, (len(tries), axes, 2))
