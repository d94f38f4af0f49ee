"""Works out what --signature and --shape mean for a model."""

import re
from collections.abc import Sequence

from tmbench.base.errors import InputError
from tmbench.model.graph import Graph, Signature
from tmbench.model.operators.shapes import Shape

_SHAPE = re.compile(
    r"[\[(]?\s*([0-9]{1,9}(?:\s*[x,\N{MULTIPLICATION SIGN}]\s*[0-9]{1,9})*),?\s*[\])]?"
)


def signature(graph: Graph, key: str | None) -> Signature | None:
    keys = ", ".join(repr(found.key) for found in graph.signatures)
    if key is None:
        if len(graph.signatures) > 1:
            raise InputError(f"The model has the signatures {keys}. Pick one with --signature.")
        return graph.signatures[0] if graph.signatures else None
    for found in graph.signatures:
        if found.key == key:
            return found
    raise InputError(f"The model has no signature {key!r}. It has {keys or 'none'}.")


def given_shapes(graph: Graph, chosen: Signature | None, specs: Sequence[str]) -> dict[int, Shape]:
    """Returns the shapes that --shape gives, by the position of their input."""
    subgraph = graph.subgraphs[chosen.subgraph if chosen else 0]
    inputs = [subgraph.tensors[index] for index in subgraph.inputs]
    positions = {str(position): position for position in range(len(inputs))}
    for name, index in chosen.inputs.items() if chosen else ():
        positions |= {name: subgraph.inputs.index(index)} if index in subgraph.inputs else {}
    positions |= {tensor.name: p for p, tensor in enumerate(inputs) if tensor.name}
    listed = ", ".join(f"{p} ({t.name!r}, {list(t.shape)})" for p, t in enumerate(inputs))

    given: dict[int, Shape] = {}
    for spec in specs:
        name, _, text = spec.rpartition("=")
        position = positions.get(name, 0 if not name and len(inputs) == 1 else None)
        if position is None:
            raise InputError(f"--shape {spec}: write NAME=SHAPE. The model's inputs are {listed}.")
        shape = _parse(text)
        if len(shape) != len(inputs[position].shape):
            raise InputError(
                f"--shape {spec} has {len(shape)} lengths, and the input has "
                f"{len(inputs[position].shape)}: {list(inputs[position].shape)}."
            )
        if given.setdefault(position, shape) != shape:
            raise InputError(f"--shape gives input {position} two different shapes.")
    return given


def input_shapes(graph: Graph, chosen: Signature | None, specs: Sequence[str]) -> list[Shape]:
    """Returns every input's shape.

    An open batch becomes 1, and other open lengths must be given.
    """
    subgraph = graph.subgraphs[chosen.subgraph if chosen else 0]
    inputs = [subgraph.tensors[index] for index in subgraph.inputs]
    given = given_shapes(graph, chosen, specs)
    for position, tensor in enumerate(inputs):
        lengths = list(zip(tensor.shape_signature or (), tensor.shape, strict=False))
        if position not in given and (-1, 1) in lengths[1:]:
            example = "x".join(
                "N" if a and pair == (-1, 1) else str(pair[1]) for a, pair in enumerate(lengths)
            )
            raise InputError(
                f"The model leaves the size of its input {tensor.name!r} open. Give --shape "
                f"{f'{position}=' * (len(inputs) > 1)}{example}, with a number for each N."
            )
    return [given.get(position, tensor.shape) for position, tensor in enumerate(inputs)]


def _parse(text: str) -> Shape:
    found = _SHAPE.fullmatch(text.strip().lower())
    shape = tuple(map(int, re.findall(r"[0-9]+", found[1]))) if found else ()
    if not shape or 0 in shape:
        raise InputError(f"--shape: {text!r} is not a shape such as 1x96x96x3.")
    return shape
