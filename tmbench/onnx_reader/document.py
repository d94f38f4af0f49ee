"""Reads an ONNX file, and refuses a damaged one before anything trusts it."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import onnx
from onnx import inliner, numpy_helper, version_converter

from tmbench.base.errors import InputError
from tmbench.converter.net import CannotMend
from tmbench.model import limits
from tmbench.model.graph import Array
from tmbench.onnx_reader.weights_files import read_weights

_OLDEST_OPSET = 11
_UPGRADED_OPSET = 13
OWN_DOMAINS = ("", "ai.onnx")


class Damaged(Exception):
    """The file is damaged. The message is a clause that says how."""


@dataclass(frozen=True)
class Document:
    model: onnx.ModelProto  # with all its weights inside, and its functions written out
    weights: dict[str, bytes]  # the files beside it, by the names that it gives them


def read_document(content: bytes, path: Path) -> Document:
    try:
        model = onnx.ModelProto.FromString(content)
    except Exception:  # protobuf's kind of error depends on its back end
        raise Damaged("it is cut off, or is not an ONNX file") from None
    if not model.graph.output:
        raise Damaged("it has no graph, or one without outputs")
    if not (opset := opset_of(model)):
        raise Damaged("it names no opset, so it may be cut off")
    weights: dict[str, bytes] = {}

    @cache
    def stored(location: str) -> bytes:
        return read_weights(path, location)

    total = 0
    for tensor in _tensors(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            entries = {entry.key: entry.value for entry in tensor.external_data}
            location = entries.get("location", "")
            weights[location] = stored(location)
            tensor.raw_data = _part_of(weights[location], entries, path)
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")
        if min(tensor.dims, default=0) < 0:
            raise Damaged(f"the tensor {tensor.name!r} has a negative length")
        total += max(tensor.ByteSize(), math.prod(tensor.dims))
        limits.check(total, limits.FILE_BYTES, "bytes of constants")
    limits.check(_count_inlined_nodes(model), limits.OPERATORS, "nodes")
    try:
        if model.functions:
            model = inliner.inline_local_functions(model)
        if opset < _OLDEST_OPSET:
            model = version_converter.convert_version(model, _UPGRADED_OPSET)
    except Exception as error:  # the library raises many kinds
        raise CannotMend(
            f"it has functions or an opset ({opset}) that the onnx package cannot bring up to date "
            f"({str(error)[-200:]}). Export it again with opset {_OLDEST_OPSET} or higher"
        ) from None
    return Document(model, weights)


def opset_of(model: onnx.ModelProto) -> int:
    return max(
        (found.version for found in model.opset_import if found.domain in OWN_DOMAINS), default=0
    )


def array_of(tensor: onnx.TensorProto) -> Array:
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, LookupError):
        raise Damaged(f"the data of {tensor.name!r} does not fit its type and shape") from None


def _tensors(message: Any) -> Iterator[onnx.TensorProto]:
    """Yields every tensor, whether it is in a graph, an attribute, a branch or a function."""
    for field, found in message.ListFields():
        if field.type == field.TYPE_STRING:
            texts = found if field.is_repeated else [found]
            if field.name != "doc_string" and any(isinstance(text, bytes) for text in texts):
                raise Damaged("a name in it is not UTF-8")
        elif field.type == field.TYPE_MESSAGE and field.name != "metadata_props":
            for part in found if field.is_repeated else [found]:
                yield from _tensors(part)
    if isinstance(message, onnx.TensorProto):
        yield message


def _part_of(data: bytes, entries: dict[str, str], path: Path) -> bytes:
    offset, length = entries.get("offset", "0"), entries.get("length")
    if not all(text.isdecimal() and len(text) < 20 for text in (offset, length or "0")):
        raise Damaged("the place of some weights in their file is not a number")
    end = int(offset) + int(length) if length else max(len(data), int(offset))
    if end > len(data):
        raise InputError(
            f"{path} needs {end:,} bytes of its weights file {entries['location']!r}, which has "
            f"{len(data):,}. That file is cut off, or is another export's. Copy both again."
        )
    return data[int(offset) : end]


def _count_inlined_nodes(model: onnx.ModelProto) -> int:
    """Counts the nodes, with each call of a function replaced by the function's own nodes."""
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    known: dict[tuple[str, str, str], int] = {}

    def count(nodes: Any, depth: int) -> int:
        if depth > limits.RANK * 4:
            raise Damaged("its functions call each other without end")
        calls = Counter((node.domain, node.op_type, node.overload) for node in nodes)
        for key in calls.keys() & functions.keys() - known.keys():
            known[key] = count(functions[key].node, depth + 1)
        graphs = (a.g for node in nodes for a in node.attribute if a.HasField("g"))
        inner = sum(count(graph.node, depth + 1) for graph in graphs)
        return inner + sum(times * known.get(key, 1) for key, times in calls.items())

    return count(model.graph.node, 0)
