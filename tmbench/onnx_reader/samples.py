"""The samples on which a model that came from ONNX is checked."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tmbench.converter.samples import random_samples
from tmbench.model.graph import Graph, Tensor
from tmbench.model.samples.inputs import Samples, load_samples
from tmbench.model.samples.outputs import as_array, real_values
from tmbench.onnx_reader.probing import Probed
from tmbench.options.inputs import SampleOptions

_MOST_SAMPLES = 32  # the most that are compared, unless an accuracy needs them all


def check_samples(probed: Probed, graph: Graph, options: SampleOptions) -> Samples:
    if options.input:
        samples = load_samples(graph, options, 0)
        return samples if samples.labels else replace(samples, data=samples.data[:_MOST_SAMPLES])
    samples, main = random_samples(graph, options, [*_indexed_lengths(probed)]), graph.main
    rounded = {op.inputs[0]: op.outputs[0] for op in main.operators if op.name == "QUANTIZE"}

    def spread(index: int, data: bytes) -> bytes:
        """Spreads the values over all levels of a quantised input. -1 to 1 may cover only a few."""
        if index not in rounded or main.tensors[index].type != "float32":
            return data
        levels = main.tensors[rounded[index]]
        shares = np.frombuffer(data, np.float32).astype(float)
        stored = (shares * np.iinfo(levels.dtype).max).round().astype(levels.dtype)
        return real_values(levels, stored.tobytes()).tobytes()

    return replace(samples, data=tuple(tuple(map(spread, main.inputs, s)) for s in samples.data))


def _indexed_lengths(probed: Probed) -> Iterator[int]:
    """Yields the lengths of the axes that GatherElements and GatherND pick from.

    The translation merges those axes, so the converted model no longer shows their lengths.
    """
    shapes = {tensor.name: tuple(tensor.dims) for tensor in probed.model.graph.initializer}
    shapes |= {given.name: given.shape for given in probed.inputs}
    shapes |= {name: found.shape for name, found in probed.found.items()}
    for node in probed.nodes:
        if node.op_type in ("GatherElements", "GatherND") and node.input[1] in probed.computed:
            table, indices = (shapes[name] for name in node.input)
            numbers = {attribute.name: attribute.i for attribute in node.attribute}
            if node.op_type == "GatherElements":
                yield table[numbers.get("axis", 0)]
            else:
                yield from table[numbers.get("batch_dims", 0) :][: indices[-1]]


def made_positive(graph: Graph, samples: Samples) -> Samples:
    def positive(tensor: Tensor, data: bytes) -> bytes:
        return np.abs(as_array(tensor, data)).tobytes() if tensor.type == "float32" else data

    return replace(samples, data=tuple(tuple(map(positive, graph.inputs, s)) for s in samples.data))
