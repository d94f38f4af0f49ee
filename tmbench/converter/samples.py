"""The samples on which a converted model is checked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tmbench.model.editing import LinkedOperator, link
from tmbench.model.graph import Graph, Tensor
from tmbench.model.samples.inputs import Sample, Samples, load_samples
from tmbench.model.samples.outputs import is_quantized, quantized_levels, real_values
from tmbench.options.inputs import SampleOptions

_RANDOM_SAMPLES = 4
_MOST_RANDOM_BYTES = 16 << 20  # a larger input gets only one random sample
_USUAL_INDEX_LIMIT = 100


def random_samples(graph: Graph, options: SampleOptions, lengths: Sequence[int] = ()) -> Samples:
    """Integer inputs without a scale are taken for tokens or indices.

    Each is kept below the length of every axis that it may index, and below `lengths`.
    """
    size = sum(tensor.nbytes for tensor in graph.inputs)
    count = options.samples or (_RANDOM_SAMPLES if size < _MOST_RANDOM_BYTES else 1)
    samples = load_samples(graph, options, count)

    def usable(tensor: Tensor, data: bytes) -> bytes:
        if tensor.type not in ("int32", "int64") or is_quantized(tensor):
            return data
        limit = min([*_indexed_lengths(graph, tensor), *lengths], default=_USUAL_INDEX_LIMIT)
        return bytes((np.frombuffer(data, tensor.dtype) % max(limit, 1)).data)

    data = tuple(tuple(map(usable, graph.inputs, sample)) for sample in samples.data)
    return replace(samples, data=data)


def _indexed_lengths(graph: Graph, source: Tensor) -> Iterator[int]:
    """Yields the length of each axis that is picked from with indices which depend on `source`.

    What a variable holds, and all that is computed in a called subgraph, may depend on any input.
    """
    depending = {source}
    for subgraph in graph.subgraphs:
        for op in link(subgraph):
            stateful = op.name == "READ_VARIABLE" or any(t and t.is_variable for t in op.inputs)
            if stateful or not depending.isdisjoint(op.inputs):
                depending.update(op.outputs)
            indices, lengths = _indexing(op)
            in_call = subgraph is not graph.main
            if indices and indices.data is None and (in_call or indices in depending):
                yield from lengths


def _indexing(op: LinkedOperator) -> tuple[Tensor | None, Sequence[int]]:
    """An operator's indices, if it has any, and the lengths of the axes that they pick from."""
    if op.name == "EMBEDDING_LOOKUP":
        return op.input(0), op.input(1).shape[:1]
    if op.name == "GATHER":
        return op.input(1), [op.input(0).shape[op.options.get("axis", 0)]]
    if op.name == "GATHER_ND":
        return op.input(1), op.input(0).shape[: op.input(1).shape[-1]]
    return None, ()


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
