"""Turns a translated Net into the written model, and tracks where each ONNX value goes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tmbench.converter.mending import AFTER_SHAPES, Mended, require_runnable, written
from tmbench.converter.net import Change, Net, to_subgraphs, with_tensors
from tmbench.model.graph import Graph, Model, Tensor
from tmbench.onnx_reader.fusing import Moved, fuse
from tmbench.onnx_reader.int8_layers import make_int8
from tmbench.onnx_reader.layout import Layout
from tmbench.onnx_reader.translation import Translated

_DESCRIPTION = "Converted from ONNX by tmbench"


@dataclass(frozen=True)
class Result:
    model: Model
    changes: Sequence[Change]
    places: Mapping[str, tuple[int, Layout]]  # the ONNX values that a tensor holds, with its index


def rewritten(translated: Translated, output_names: Sequence[str], path: str) -> Result:
    net, fused = fuse(translated.net)
    net, rounded, left = make_int8(net)
    net, named = _with_output_names(net, output_names)
    mended = Mended(net, None, net, (*translated.changes, *left)).after(*AFTER_SHAPES)
    model = written(mended, Model(path, b"", Graph((), description=_DESCRIPTION)))
    require_runnable(model)
    index = {tensor: at for at, tensor in enumerate(to_subgraphs(mended.net)[0].tensors)}

    def now(tensor: Tensor) -> Tensor:
        for moved in (fused, rounded, named):
            tensor = moved.get(tensor, tensor)
        return tensor

    places = {
        name: (index[now(value.tensor)], value.layout)
        for name, value in translated.values.items()
        if now(value.tensor) in index
    }
    return Result(model, mended.changes, places)


def _with_output_names(net: Net, names: Sequence[str]) -> tuple[Net, Moved]:
    named = {old: replace(old, name=name) for old, name in zip(net.outputs, names, strict=True)}
    operators = tuple(with_tensors(op, named) for op in net.operators)
    return replace(net, operators=operators, outputs=tuple(named.values())), named
