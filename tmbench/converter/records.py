"""What a conversion did and found, as `convert --json` writes it."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from tmbench.converter.net import Change, Effect
from tmbench.model.graph import Tensor
from tmbench.model.samples.outputs import is_quantized
from tmbench.results import Record
from tmbench.results.streaming import Streaming

Verdict = Literal["exact", "close", "measured", "differs", "unchecked"]


class Changed(Record, frozen=True, kw_only=True):
    what: str
    times: int
    effect: Effect  # on the results: "none", "rounding", "precision" or "quantisation"


class Deviation(Record, frozen=True, kw_only=True):
    """How far one model's outputs are from another's, in real units, for the worst output."""

    largest: float | None  # None where the shapes differ, or only one side is NaN
    bound: float | None  # None if nothing is promised
    output: int
    peak: float  # the largest magnitude in that output
    steps: float | None = None  # `largest` in steps of a quantised output
    top1_agreement: float | None = None
    held: bool


class Edge(Record, frozen=True, kw_only=True):
    name: str
    type: str
    shape: tuple[int, ...]
    scale: float | None = None
    zero_point: int | None = None


class Conversion(Record, frozen=True, kw_only=True):
    schema: int = 1
    status: Literal["passed", "failed"]
    output: str | None  # None if nothing was written
    size: int
    original_size: int
    inputs: tuple[Edge, ...]
    outputs: tuple[Edge, ...]
    changes: tuple[Changed, ...]
    verified: Verdict
    samples: int
    random_input: bool
    litert: Deviation | None = None  # the result against the original, both in LiteRT
    tflm: Deviation | None = None  # the result in TFLM against the result in LiteRT
    onnxruntime: Deviation | None = None  # the result in TFLM against the ONNX file
    layers_compared: int = 0  # the layers of a quantised ONNX file that were compared one by one
    accuracy: float | None = None
    original_accuracy: float | None = None
    streaming: Streaming | None = None  # with --stream
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def counted(changes: Sequence[Change]) -> tuple[Changed, ...]:
    return tuple(
        Changed(what=change.text, times=times, effect=change.effect)
        for change, times in Counter(changes).items()
    )


def edges(tensors: Sequence[Tensor]) -> tuple[Edge, ...]:
    def edge(tensor: Tensor) -> Edge:
        steps = tensor.quantization if is_quantized(tensor) else None
        return Edge(
            name=tensor.name,
            type=tensor.type,
            shape=tensor.shape,
            scale=steps.scales[0] if steps else None,
            zero_point=steps.zero_points[0] if steps else None,
        )

    return tuple(map(edge, tensors))
