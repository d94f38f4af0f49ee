"""Settles the shape of each of an ONNX model's inputs."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx

from tmbench.base.errors import InputError
from tmbench.converter import choices
from tmbench.converter.net import CannotMend, Change, within_limits
from tmbench.model.graph import Graph, Subgraph, Tensor
from tmbench.model.operators.shapes import Shape
from tmbench.onnx_reader.document import Damaged
from tmbench.onnx_reader.flow import real_inputs
from tmbench.onnx_reader.values import Unsupported, stored_type

_BATCH = re.compile(r"batch|^[bn]$", re.IGNORECASE)
_NOT_A_BATCH = re.compile(r"seq|time|len|frame|step|sample|token|^[tl]$", re.IGNORECASE)


class Input(NamedTuple):
    name: str
    type: str  # by NumPy's name
    shape: Shape
    declared: tuple[int | str, ...]  # an open length is its name, which may be empty


def settled_inputs(graph: onnx.GraphProto, specs: Sequence[str]) -> list[Input]:
    """Gives each input a shape. An open batch becomes 1, and `specs` must give other lengths."""
    inputs = [_declared(value) for value in real_inputs(graph)]
    if not inputs:
        raise CannotMend("it has no input, so it computes the same on every run")
    tensors = tuple(Tensor(found.name, found.type, found.shape) for found in inputs)
    stand_in = Graph((Subgraph(tensors, (), tuple(range(len(tensors))), ()),))
    given = choices.given_shapes(stand_in, None, specs)
    # A name stands for one length wherever it occurs.
    named = {
        name: length
        for at, shape in given.items()
        for name, length in zip(inputs[at].declared, shape, strict=True)
        if isinstance(name, str) and name
    }
    for found in inputs:
        for axis, name in enumerate(found.declared):
            if isinstance(name, str) and name and _is_batch(name, axis, len(found.declared)):
                named.setdefault(name, 1)
    settled = []
    for at, found in enumerate(inputs):
        lengths = given.get(at) or [
            named.get(n, int(_is_batch(n, axis, len(found.declared)))) if isinstance(n, str) else n
            for axis, n in enumerate(found.declared)
        ]
        if not all(lengths):
            example = "x".join(str(length or "N") for length in lengths)
            raise InputError(
                f"The model leaves the size of its input {found.name!r} open: "
                f"{list(found.declared)}. Export it with a fixed shape, or give `tmbench convert` "
                f"--shape {f'{at}=' * (len(inputs) > 1)}{example}, with a number for each N."
            )
        within_limits(Tensor(found.name, found.type, tuple(lengths)))
        settled.append(found._replace(shape=tuple(lengths)))
    return settled


def _is_batch(name: str, axis: int, rank: int) -> bool:
    return bool(_BATCH.search(name)) or (axis == 0 and rank > 1 and not _NOT_A_BATCH.search(name))


def _declared(value: onnx.ValueInfoProto) -> Input:
    tensor = value.type.tensor_type
    if not value.type.HasField("tensor_type") or not tensor.HasField("shape"):
        raise CannotMend(
            f"its input {value.name!r} is not a tensor with a known number of axes. Export the "
            "model again, with an example of each input"
        )
    try:
        type = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
        stored_type(type)
    except KeyError:
        raise Damaged(f"its input {value.name!r} has no type") from None
    except Unsupported as found:
        raise CannotMend(f"for the input {value.name!r}, {found.reason}. {found.remedy}") from None
    declared = tuple(d.dim_value if d.dim_value > 0 else d.dim_param for d in tensor.shape.dim)
    return Input(
        value.name, type, tuple(n if isinstance(n, int) else 1 for n in declared), declared
    )


def value_info(name: str, type: str, shape: Shape) -> onnx.ValueInfoProto:
    code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(type))
    return onnx.helper.make_tensor_value_info(name, code, shape)


def shape_changes(inputs: Sequence[Input]) -> list[Change]:
    return [
        Change(f"Changed the input {i.name!r} from {list(i.declared)} to {list(i.shape)}")
        for i in inputs
        if i.declared != i.shape
    ]
