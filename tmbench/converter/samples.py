"""The samples on which a converted model is checked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tmbench.model.editing import link
from tmbench.model.graph import Graph, Tensor
from tmbench.model.samples.inputs import Sample, Samples, load_samples
from tmbench.model.samples.outputs import is_quantized, quantized_levels, real_values
from tmbench.options.inputs import SampleOptions

_RANDOM_SAMPLES = 4
_MOST_RANDOM_BYTES = 16 << 20  # a larger input gets only one random sample
_USUAL_INDEX_LIMIT = 100


def random_samples(graph: Graph, options: SampleOptions, lengths: Iterable[int] = ()) -> Samples:
    """Integer inputs without a scale are taken for tokens or indices.

    They are kept below the length of every axis that the model indexes, and below `lengths`.
    """
    limit = max(min([*_indexed_lengths(graph), *lengths], default=_USUAL_INDEX_LIMIT), 1)
    size = sum(tensor.nbytes for tensor in graph.inputs)
    count = options.samples or (_RANDOM_SAMPLES if size < _MOST_RANDOM_BYTES else 1)
    samples = load_samples(graph, options, count)

    def usable(tensor: Tensor, data: bytes) -> bytes:
        if tensor.type not in ("int32", "int64") or is_quantized(tensor):
            return data
        return bytes((np.frombuffer(data, tensor.dtype) % limit).data)

    data = tuple(tuple(map(usable, graph.inputs, sample)) for sample in samples.data)
    return replace(samples, data=data)


def _indexed_lengths(graph: Graph) -> Iterator[int]:
    """Yields the length of each axis that is picked from with indices computed at run time."""
    for op in (op for subgraph in graph.subgraphs for op in link(subgraph)):
        if op.name == "EMBEDDING_LOOKUP" and op.input(0).data is None:
            yield from op.input(1).shape[:1]
        elif op.name == "GATHER" and op.input(1).data is None:
            yield op.input(0).shape[op.options.get("axis", 0)]
        elif op.name == "GATHER_ND" and op.input(1).data is None:
            yield from op.input(0).shape[: op.input(1).shape[-1]]


def recoded(
    samples: Sequence[Sample], old: Sequence[Tensor], new: Sequence[Tensor]
) -> list[Sample]:
    """Gives the samples the types of the `new` inputs, and keeps their real values."""

    def recode(data: bytes, source: Tensor, target: Tensor) -> bytes:
        if source.type == target.type:
            return data
        values = real_values(source, data)
        if is_quantized(target):
            limits = np.iinfo(target.dtype)
            values = quantized_levels(values, target).clip(limits.min, limits.max)
        return values.astype(target.dtype).tobytes()

    return [tuple(map(recode, sample, old, new)) for sample in samples]
