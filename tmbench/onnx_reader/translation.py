"""Translates a probed ONNX model into a Net, one node after another."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from tmbench.converter.net import CannotMend, Change, Net, ints, without_unused
from tmbench.model.graph import Quantization, Tensor
from tmbench.onnx_reader import flow, layout, ops, refusals
from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.document import array_of, opset_of
from tmbench.onnx_reader.edges import Input
from tmbench.onnx_reader.node import Node
from tmbench.onnx_reader.ops.quantized import steps_of, with_steps
from tmbench.onnx_reader.probing import Probed
from tmbench.onnx_reader.runtime import Found
from tmbench.onnx_reader.values import Constant, Operand, Unsupported, Value, stored_type

_RESHAPES = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
_WINDOWS = ("AveragePool", "Conv", "ConvTranspose", "MaxPool", "QLinearConv")


@dataclass(frozen=True)
class Translated:
    net: Net
    values: Mapping[str, Value]  # where each computed ONNX value lies
    changes: Sequence[Change]


def translate(probed: Probed, channels_last: Collection[str] = ()) -> Translated:
    """The inputs named in `channels_last` have their axis 1 moved to the end."""
    with np.errstate(all="ignore"):
        return _Translation(probed).run(channels_last)


class _Translation:
    def __init__(self, probed: Probed):
        self.probed, self.opset = probed, opset_of(probed.model)
        self.b = Builder([*(found.name for found in probed.inputs), *probed.outputs])
        self.weights = {tensor.name: tensor for tensor in probed.model.graph.initializer}
        self.operands: dict[str, Operand] = {}
        self.found = {i.name: Found(i.type, i.shape, b"") for i in probed.inputs} | {**probed.found}
        self.read = {*probed.outputs, *(name for node in probed.nodes for name in node.input)}

    def run(self, channels_last: Collection[str]) -> Translated:
        probed, refused = self.probed, []
        before_windows = _before_windows(probed.nodes, self.found)
        for proto in probed.nodes:
            if probed.computed.isdisjoint(proto.output):
                self._carry_scales(proto)
        inputs = tuple(self._input(i, i.name in channels_last) for i in probed.inputs)
        for proto in probed.nodes:
            if not probed.computed.isdisjoint(proto.output):
                wanted_last = not before_windows.isdisjoint(proto.output)
                self.b.begin(flow.name_of(proto), proto.op_type, wanted_last)
                try:
                    self._translate(proto)
                except Unsupported as why:
                    refused.append((proto, why))
                    self._stand_in_for(proto)
        if refused:
            raise refusals.all_of(refused)
        outputs: dict[Tensor, str] = {}
        for name in probed.outputs:
            outputs[self._output(name, {*inputs, *outputs})] = name
        edges = zip(
            (*inputs, *outputs), (*(i.name for i in probed.inputs), *outputs.values()), strict=True
        )
        changes = [
            Change(
                f"Made {name!r} {tensor.type}, since TFLM has no {self.found[name].type}",
                "rounding",
            )
            for tensor, name in edges
            if tensor.type != self.found[name].type
        ]
        values = {name: x for name, x in self.operands.items() if isinstance(x, Value)}
        net = without_unused(Net(tuple(self.b.operators), inputs, tuple(outputs), "main"))
        return Translated(net, values, changes)

    def _operand(self, name: str) -> Operand:
        if name not in self.operands:
            stored = self.weights.get(name)
            if stored is None and self.found[name].type not in np.sctypeDict:
                stored_type(self.found[name].type)  # raises Unsupported for a type that TFLM lacks
            values = self.found[name].values if stored is None else array_of(stored)
            self.operands[name] = Constant(values)
        return self.operands[name]

    def _node(self, proto: onnx.NodeProto, inputs: Sequence[str] | None = None) -> Node:
        names = proto.input if inputs is None else inputs
        operands = [self._operand(name) if name else None for name in names]
        outputs = [self.found.get(name, Found("", (), b"")) for name in proto.output]
        return Node(
            op=proto.op_type,
            opset=self.opset,
            attributes={
                a.name: _plain(onnx.helper.get_attribute_value(a)) for a in proto.attribute
            },
            inputs=operands,
            input_types=[self.found[name].type if name in self.found else "" for name in names],
            shapes=[found.shape for found in outputs],
            types=[found.type for found in outputs],
            is_read=[bool(name) and name in self.read for name in proto.output],
        )

    def _carry_scales(self, proto: onnx.NodeProto) -> None:
        """Keeps the scales that weights were stored with, also through a transpose or a reshape."""
        if len(proto.output) != 1 or (name := proto.output[0]) not in self.found:
            return
        source = self.operands.get(proto.input[0]) if proto.input else None
        if proto.op_type == "DequantizeLinear":
            node = self._node(proto, ["", *proto.input[1:]])
            self.operands[name] = with_steps(self.found[name].values, node, 1, node.get("axis", 1))
        elif not isinstance(source, Constant) or source.scales is None:
            return
        elif proto.op_type == "Transpose":
            order = self._node(proto).get("perm") or range(len(source.shape))[::-1]
            self.operands[name] = self.b.transpose(source, order)
        elif proto.op_type in _RESHAPES and self.found[name].type == "float32":
            self.operands[name] = self.b.reshape(source, self.found[name].shape)

    def _translate(self, proto: onnx.NodeProto) -> None:
        if (translate := ops.table().get(flow.kind_of(proto))) is None:
            raise refusals.unknown(proto)
        for name in filter(None, (*proto.input, *proto.output)):
            if name in self.probed.computed:
                stored_type(self.found[name].type)  # raises Unsupported for a type that TFLM lacks
        try:
            node = self._node(proto)
            if not any(map(math.prod, node.shapes)):
                for position in range(1, len(node.inputs)):
                    node.require_fixed_shape(position)  # other data may not leave it empty
                results: Sequence[Operand | None] = [None] * len(node.shapes)
            else:
                made = translate(self.b, node)
                results = [made] if isinstance(made, Operand) else made
        except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
            raise Unsupported(f"tmbench cannot take this form of it ({error})") from error
        for at, name in enumerate(proto.output):
            result = results[at] if at < len(results) else None
            if not node.is_read[at]:
                continue
            if not math.prod(node.shapes[at]):
                result = Constant(np.zeros(node.shapes[at], node.types[at]))
            if result is None or result.shape != node.shapes[at]:
                raise Unsupported(f"tmbench cannot give its output {name!r} in this form")
            self.operands[name] = result

    def _stand_in_for(self, proto: onnx.NodeProto) -> None:
        """Makes up a refused node's outputs, so that later nodes can be tried and refused too."""
        for name in filter(None, proto.output):
            type, shape, _ = self.found[name]
            try:
                tensor = Tensor(name, stored_type(type), tuple(max(n, 1) for n in shape))
            except Unsupported:
                tensor = Tensor(name, "float32", ())
            self.operands[name] = self.b.from_plain(tensor)

    def _input(self, given: Input, channels_last: bool) -> Tensor:
        rank, type = len(given.shape), stored_type(given.type)
        order = layout.channels_last(rank) if channels_last else list(range(rank))
        edge = tensor = Tensor(given.name, type, tuple(given.shape[axis] for axis in order))
        if given.type == "uint16":
            raise CannotMend(f"its input {given.name!r} is uint16, which TFLM lacks. Make it int16")
        if type in ("int8", "int16"):
            scale, zero_point = self._steps_of_input(given.name)
            steps = Quantization((scale,), (zero_point,))
            edge = tensor = replace(edge, type=given.type, quantization=steps)
            if given.type == "uint8":
                self.b.begin(given.name)
                signed = steps_of("uint8", scale, zero_point)
                tensor = self.b.emit("QUANTIZE", [edge], type="int8", quantization=signed)
        self.operands[given.name] = Value(tensor, layout.dense(given.shape, order))
        return edge

    def _steps_of_input(self, name: str) -> tuple[float, int]:
        """Finds the scale and the zero point with which the model first reads an integer input."""
        names = {name}
        for proto in self.probed.nodes:
            if not proto.input or proto.input[0] not in names:
                continue
            if proto.op_type == "DequantizeLinear" or proto.op_type.startswith(
                ("QLinear", "QGemm")
            ):
                given = [
                    self._operand(n)
                    for n in proto.input[1:3]
                    if n and n not in self.probed.computed
                ]
                numbers = [x.values.flat[0] for x in given if isinstance(x, Constant)] or [1]
                if 0 < numbers[0] < np.inf:
                    return float(np.float32(numbers[0])), int([*numbers, 0][1])
            elif proto.op_type in (*_RESHAPES[1:], "Transpose"):
                names.update(proto.output)
        return 1.0, 0

    def _output(self, name: str, taken: Collection[Tensor]) -> Tensor:
        b, found = self.b, self.found[name]
        b.begin(name)
        try:
            if not math.prod(found.shape) or found.type == "uint16":
                raise Unsupported("it is empty or uint16", "Export the model without it.")
            tensor = b.plain(self._operand(name))
        except Unsupported as why:
            raise CannotMend(f"for the output {name!r}, {why.reason}. {why.remedy}") from None
        if found.type == "uint8":
            steps = tensor.quantization or steps_of("uint8", 1, 0)
            unsigned = replace(steps, zero_points=(steps.zero_points[0] + 128,))
            if not tensor.quantization:
                tensor = b.emit("RESHAPE", [tensor, ints(tensor.shape)], quantization=steps)
            return b.emit("QUANTIZE", [tensor], type="uint8", quantization=unsigned)
        if tensor in taken or tensor.data is not None:  # each output needs memory of its own
            return b.emit("RESHAPE", [tensor, ints(tensor.shape)])
        return tensor


def _plain(attribute: Any) -> Any:
    if isinstance(attribute, list):
        return list(map(_plain, attribute))
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else attribute


def _before_windows(nodes: Sequence[onnx.NodeProto], found: Mapping[str, Found]) -> set[str]:
    """Finds the values that reach a convolution or a pool with their axes unchanged."""
    names: set[str] = set()
    for node in reversed(nodes):
        if node.op_type in _WINDOWS:
            names.update(node.input[:1])
        elif node.op_type not in ("Transpose", "Reshape", "MatMul") and not names.isdisjoint(
            node.output
        ):
            rank = len(found[node.output[0]].shape) if node.output[0] in found else 0
            names.update(n for n in node.input if n in found and len(found[n].shape) == rank)
    return names
