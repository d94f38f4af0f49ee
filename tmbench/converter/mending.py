"""Turns a model into one that TFLM runs, by rewrites alone. Nothing here runs a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from tmbench.check.litert_model import with_valid_axis
from tmbench.compiler.program import obstacles_of
from tmbench.compiler.refusal import describe
from tmbench.converter import choices
from tmbench.converter.net import CannotMend, Change, Net, Rewritten, from_graph, to_subgraphs
from tmbench.converter.rewrites import (
    clamps,
    comparisons,
    composites,
    concatenation,
    constant_types,
    dense_weights,
    detection,
    dilation,
    float_weights,
    floor_division,
    gather,
    gelu,
    int4_weights,
    int64_results,
    list_updates,
    masks,
    power,
    select,
    static_shapes,
    tables,
    tile,
    uint8,
    uint8_casts,
)
from tmbench.model.compression import Unusable, expand
from tmbench.model.graph import DTYPES, Graph, Model, Signature
from tmbench.model.reader import COMPRESSION_METADATA, parse_model
from tmbench.model.writer import can_write, write_model

Rewrite = Callable[[Net], Rewritten]

# The rewrites of constants come first, since sparse and float16 data cannot be read before them.
_BEFORE_SHAPES: Sequence[Rewrite] = (
    composites.rewrite,
    dense_weights.rewrite,
    detection.rewrite,
    float_weights.rewrite,
    list_updates.rewrite,
)
AFTER_SHAPES: Sequence[Rewrite] = (
    int64_results.rewrite,
    uint8_casts.rewrite,
    uint8.rewrite,
    int4_weights.rewrite,
    concatenation.rewrite,
    concatenation.drop_empty_parts,
    comparisons.rewrite,
    floor_division.rewrite,
    masks.rewrite,
    dilation.rewrite,
    constant_types.rewrite,
    tile.rewrite,
    gather.rewrite,
    select.rewrite,
    tables.rewrite,
    gelu.rewrite,
    power.rewrite,
    clamps.rewrite,
)


@dataclass(frozen=True)
class Mended:
    original: Net  # the chosen subgraph as it was
    signature: Signature | None
    net: Net
    changes: tuple[Change, ...]

    def after(self, *rewrites: Rewrite) -> "Mended":
        net, changes = self.net, list(self.changes)
        for rewrite in rewrites:
            net, more = rewrite(net)
            changes += more
        return replace(self, net=net, changes=tuple(changes))


def mend(model: Model, shapes: Sequence[str] = (), key: str | None = None) -> Mended:
    graph = model.graph
    if COMPRESSION_METADATA in graph.metadata:
        raise CannotMend("it is compressed. Convert the original, and compress the result")
    signature = choices.signature(graph, key)
    original = from_graph(graph, signature.subgraph if signature else 0)
    wanted = choices.input_shapes(graph, signature, shapes)
    changes = [
        Change(f"Changed the input {tensor.name!r} from {list(tensor.shape)} to {list(shape)}")
        for tensor, shape in zip(original.inputs, wanted, strict=True)
        if tensor.shape != shape
    ]
    if signature and len(graph.signatures) > 1:
        changes.insert(0, Change(f"Kept only the signature {signature.key!r}"))
    if model.external_buffers:
        changes.append(Change("Moved the weights into the flatbuffer"))
    return Mended(original, signature, original, tuple(changes)).after(
        *_BEFORE_SHAPES, lambda net: static_shapes.rewrite(net, wanted), *AFTER_SHAPES
    )


def written(mended: Mended, source: Model) -> Model:
    """Writes the net as a model.

    Other programs' metadata describes the original, and is left out.
    """
    subgraphs = tuple(
        replace(subgraph, tensors=tuple(map(with_valid_axis, subgraph.tensors)))
        for subgraph in to_subgraphs(mended.net)
    )
    for subgraph in subgraphs:
        for operator in subgraph.operators:
            if not can_write(operator):
                raise CannotMend(f"{operator.name} is not a TFLM operator, and nothing replaces it")
        for tensor in subgraph.tensors:
            if tensor.unsupported:
                raise CannotMend(f"the tensor {tensor.name!r} {tensor.unsupported}")
    signatures: tuple[Signature, ...] = ()
    if old := mended.signature:
        was, now = source.graph.subgraphs[old.subgraph], subgraphs[0]
        inputs = _renumbered(old.inputs, was.inputs, now.inputs)
        signatures = (
            Signature(old.key, 0, inputs, _renumbered(old.outputs, was.outputs, now.outputs)),
        )
    ours = {key: data for key, data in source.graph.metadata.items() if key.startswith("tmbench")}
    graph = Graph(subgraphs, ours, signatures, source.graph.description)
    return parse_model(write_model(graph), source.path)


def require_runnable(model: Model) -> None:
    try:
        obstacles = obstacles_of(expand(model))
    except Unusable as unusable:
        raise CannotMend(unusable.reason) from None
    for tensor in (*model.graph.inputs, *model.graph.outputs):
        if tensor.type not in DTYPES:
            raise CannotMend(
                f"{tensor.name!r} is {tensor.type}, which TFLM cannot have as an input or output"
            )
    if obstacles:
        raise CannotMend(f"it has problems that `convert` cannot mend:\n{describe(obstacles)}")


def _renumbered(names: Mapping[str, int], old: Sequence[int], new: Sequence[int]) -> dict[str, int]:
    return {name: new[old.index(index)] for name, index in names.items() if index in old}
