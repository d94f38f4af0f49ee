"""Measures how far two models' outputs are apart, and says how far each change may move them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tmbench.converter.net import Effect
from tmbench.converter.records import Deviation
from tmbench.model.graph import Array, Graph, Tensor
from tmbench.model.samples.outputs import class_count, is_quantized

Values = Sequence[Sequence[Array]]  # real values: for each sample, each output


class Bound(NamedTuple):
    """The difference that is allowed. Of its two limits, the larger one holds."""

    share: float  # of the output's peak
    steps: int  # of a quantised output


BOUNDS: dict[Effect, Bound | None] = {
    "none": Bound(1e-5, 0),
    "rounding": Bound(1e-3, 3),
    "precision": Bound(0.2, 16),
    "quantisation": None,
}
BETWEEN_RUNTIMES = Bound(0.1, 8)  # TFLM and LiteRT round some layers differently


def deviation(
    old: Values, new: Values, outputs: Sequence[Tensor], allowed: Bound | None
) -> Deviation:
    """Finds the output that comes closest to its bound, or goes furthest past it."""
    found = [
        _of_output([s[p] for s in old], [s[p] for s in new], p, tensor, allowed)
        for p, tensor in enumerate(outputs)
    ]
    return max(found, key=lambda d: (not d.held, (d.largest or 0) / (d.bound or d.peak or 1)))


def _of_output(
    old: Sequence[Array], new: Sequence[Array], position: int, tensor: Tensor, allowed: Bound | None
) -> Deviation:
    if [values.shape for values in old] != [values.shape for values in new]:
        return Deviation(largest=None, bound=None, output=position, peak=0.0, held=False)
    a, b = (np.array(side, np.float64).reshape(len(old), -1) for side in (old, new))
    with np.errstate(invalid="ignore"):
        gaps = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.abs(a - b))
    largest = float(gaps.max(initial=0))
    peak = float(np.abs(a[np.isfinite(a)]).max(initial=0))
    step = max(tensor.quantization.scales) if tensor.quantization and is_quantized(tensor) else 0
    bound = None
    if allowed and (step or tensor.dtype.kind == "f"):
        bound = max(allowed.share * peak, (allowed.steps + 0.01) * step)
    elif allowed == BOUNDS["none"]:  # any rounding can flip a class or a flag
        bound = 0.0
    is_finite = math.isfinite(largest)
    has_classes = position == 0 and tensor.size > 1 and class_count(tensor)
    return Deviation(
        largest=largest if is_finite else None,
        bound=bound,
        output=position,
        peak=peak,
        steps=round(largest / step, 1) if step and is_finite else None,
        top1_agreement=float(np.mean(a.argmax(1) == b.argmax(1))) if has_classes else None,
        held=is_finite and (bound is None or largest <= bound),
    )


def tensors_with_output_steps(graph: Graph) -> list[Tensor]:
    """Returns the outputs, with each dequantised one replaced by its quantised source.

    A difference in such an output is counted in the source's steps.
    """
    main = graph.main
    sources = {op.outputs[0]: op.inputs[0] for op in main.operators if op.name == "DEQUANTIZE"}
    return [main.tensors[sources.get(index, index)] for index in main.outputs]
