"""Writes a Graph as a .tflite file."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers
from flatbuffers import number_types

from tmbench.model import schema
from tmbench.model.graph import Graph, Operator, Quantization, Signature, Sparsity, Subgraph, Tensor
from tmbench.model.schema import (
    BUFFER,
    COMPOSITE,
    METADATA,
    MODEL,
    OPCODE,
    OPERATOR,
    QUANTIZATION,
    SIGNATURE,
    SPARSE_LEVEL,
    SPARSITY,
    SUBGRAPH,
    TENSOR,
    TENSOR_MAP,
)

_BUFFER_ALIGNMENT = 16
_INT32_VECTOR = 1  # among the types of a sparse level's vector
_OFFSET = "offset"
_FLAGS = {
    "?": number_types.BoolFlags,
    "b": number_types.Int8Flags,
    "B": number_types.Uint8Flags,
    "i": number_types.Int32Flags,
    "I": number_types.Uint32Flags,
    "q": number_types.Int64Flags,
    "f": number_types.Float32Flags,
}
_OPERATOR_CODES = {name: code for code, name in schema.OPERATOR_NAMES.items()}
_TYPE_CODES = {name.lower(): code for code, name in schema.TYPE_NAMES.items()}
_OPTIONS_CODES = {name: code for code, name in schema.OPTIONS_NAMES.items()}

# A table's field: a `struct` code or _OFFSET, and the value. None leaves the field out.
_Value = tuple[str, Any] | None


def write_model(graph: Graph) -> bytes:
    """Equal constants share a buffer. A name that the schema lacks is a custom operator's."""
    return _Writer().model(graph)


def can_write(operator: Operator) -> bool:
    """Returns False if the operator is unknown, or has its options in the schema's second union."""
    second_union = operator.name.startswith(("STABLEHLO_", "DILATE", "REDUCE_WINDOW"))
    return operator.custom or (operator.name in _OPERATOR_CODES and not second_union)


def _number(code: str, value: Any, default: Any = 0) -> _Value:
    return None if value == default else (code, value)


class _Writer:
    def __init__(self) -> None:
        self.builder = flatbuffers.Builder(1024)
        self.buffers = {b"": 0}
        self.opcodes: dict[tuple[str, bool, int], int] = {}

    def model(self, graph: Graph) -> bytes:
        subgraphs = self._tables([self._subgraph(subgraph) for subgraph in graph.subgraphs])
        metadata = [
            self._table({METADATA.name: self._text(name), METADATA.buffer: self._buffer(data)})
            for name, data in graph.metadata.items()
        ]
        signatures = [self._signature(signature) for signature in graph.signatures]
        buffers = [
            self._table({BUFFER.data: self._bytes(data, _BUFFER_ALIGNMENT) if data else None})
            for data in self.buffers
        ]
        root = self._table(
            {
                MODEL.version: ("I", schema.VERSION),
                MODEL.opcodes: self._tables([self._opcode(*key) for key in self.opcodes]),
                MODEL.subgraphs: subgraphs,
                MODEL.description: self._text(graph.description) if graph.description else None,
                MODEL.buffers: self._tables(buffers),
                MODEL.metadata: self._tables(metadata) if metadata else None,
                MODEL.signatures: self._tables(signatures) if signatures else None,
            }
        )
        self.builder.Finish(root, schema.IDENTIFIER)
        return bytes(self.builder.Output())

    def _table(self, fields: Mapping[int, _Value]) -> int:
        self.builder.StartObject(max(fields, default=-1) + 1)
        present = [(slot, *value) for slot, value in fields.items() if value]
        # One-byte fields go together, to need less padding.
        for slot, code, value in sorted(present, key=lambda field: field[1] in "?bB"):
            if code == _OFFSET:
                self.builder.PrependUOffsetTRelativeSlot(slot, value, 0)
            else:
                self.builder.PrependSlot(_FLAGS[code], slot, value, None)
        return int(self.builder.EndObject())

    def _tables(self, tables: Sequence[int]) -> _Value:
        self.builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            self.builder.PrependUOffsetTRelative(table)
        return _OFFSET, self.builder.EndVector()

    def _bytes(self, data: bytes, alignment: int = 4, item_size: int = 1) -> _Value:
        builder = self.builder
        builder.StartVector(item_size, len(data) // item_size, alignment)
        builder.head -= len(data)
        builder.Bytes[builder.head : builder.head + len(data)] = data
        return _OFFSET, builder.EndVector()

    def _numbers(self, code: str, values: Sequence[Any]) -> _Value:
        size = struct.calcsize(code)
        return self._bytes(struct.pack(f"<{len(values)}{code}", *values), size, size)

    def _text(self, text: str) -> _Value:
        return _OFFSET, self.builder.CreateSharedString(text)

    def _buffer(self, data: bytes | None) -> _Value:
        return _number("I", self.buffers.setdefault(data or b"", len(self.buffers)))

    def _opcode(self, name: str, custom: bool, version: int) -> int:
        code = _OPERATOR_CODES["CUSTOM" if custom else name]
        return self._table(
            {
                OPCODE.deprecated_code: _number("b", min(code, schema.LAST_OLD_OPCODE)),
                OPCODE.custom_code: self._text(name) if custom else None,
                OPCODE.version: _number("i", version, 1),
                OPCODE.code: _number("i", code),
            }
        )

    def _subgraph(self, subgraph: Subgraph) -> int:
        return self._table(
            {
                SUBGRAPH.tensors: self._tables([self._tensor(t) for t in subgraph.tensors]),
                SUBGRAPH.inputs: self._numbers("i", subgraph.inputs),
                SUBGRAPH.outputs: self._numbers("i", subgraph.outputs),
                SUBGRAPH.operators: self._tables([self._operator(o) for o in subgraph.operators]),
                SUBGRAPH.name: self._text(subgraph.name) if subgraph.name else None,
            }
        )

    def _tensor(self, tensor: Tensor) -> int:
        signature = tensor.shape_signature
        return self._table(
            {
                TENSOR.shape: self._numbers("i", tensor.shape),
                TENSOR.type: _number("b", _TYPE_CODES[tensor.type]),
                TENSOR.buffer: self._buffer(tensor.data),
                TENSOR.name: self._text(tensor.name) if tensor.name else None,
                TENSOR.quantization: self._quantization(tensor.quantization),
                TENSOR.is_variable: _number("?", tensor.is_variable),
                TENSOR.sparsity: self._sparsity(tensor.sparsity),
                TENSOR.shape_signature: self._numbers("i", signature) if signature else None,
                TENSOR.has_rank: _number("?", not tensor.shape),  # tells a scalar from no shape
            }
        )

    def _quantization(self, quantization: Quantization | None) -> _Value:
        if quantization is None:
            return None
        return _OFFSET, self._table(
            {
                QUANTIZATION.scales: self._numbers("f", quantization.scales),
                QUANTIZATION.zero_points: self._numbers("q", quantization.zero_points),
                QUANTIZATION.axis: _number("i", quantization.axis),
            }
        )

    def _sparsity(self, sparsity: Sparsity | None) -> _Value:
        if sparsity is None:
            return None
        levels = [
            self._table(
                {SPARSE_LEVEL.size: ("i", level.size)}
                if level.is_dense
                else {
                    SPARSE_LEVEL.format: ("b", 1),
                    SPARSE_LEVEL.segments_type: ("B", _INT32_VECTOR),
                    SPARSE_LEVEL.segments: (
                        _OFFSET,
                        self._table({0: self._numbers("i", level.segments)}),
                    ),
                    SPARSE_LEVEL.indices_type: ("B", _INT32_VECTOR),
                    SPARSE_LEVEL.indices: (
                        _OFFSET,
                        self._table({0: self._numbers("i", level.indices)}),
                    ),
                }
            )
            for level in sparsity.levels
        ]
        return _OFFSET, self._table(
            {
                SPARSITY.order: self._numbers("i", sparsity.order),
                SPARSITY.blocked: self._numbers("i", sparsity.blocked),
                SPARSITY.levels: self._tables(levels),
            }
        )

    def _operator(self, operator: Operator) -> int:
        custom = operator.custom or operator.name not in _OPERATOR_CODES
        key = (operator.name, custom, operator.version)
        options_type = operator.options_type or schema.options_type_of(operator.name)
        fields = {
            OPERATOR.opcode: _number("I", self.opcodes.setdefault(key, len(self.opcodes))),
            OPERATOR.inputs: self._numbers("i", operator.inputs),
            OPERATOR.outputs: self._numbers("i", operator.outputs),
        }
        if options_type and not custom:
            fields[OPERATOR.options_type] = "B", _OPTIONS_CODES[options_type]
            fields[OPERATOR.options] = _OFFSET, self._options(options_type, operator.options)
        elif (body := operator.options.get("decomposition_subgraph_index")) is not None:
            composite = {
                COMPOSITE.name: self._text(""),
                COMPOSITE.subgraph: ("i", body),
                COMPOSITE.attributes: self._bytes(b""),  # LiteRT needs the field
            }
            fields[OPERATOR.second_options_type] = "B", schema.COMPOSITE_OPTIONS
            fields[OPERATOR.second_options] = _OFFSET, self._table(composite)
        elif operator.options:
            raise ValueError(f"{operator.name} has no options")
        if operator.custom_options:
            fields[OPERATOR.custom_options] = self._bytes(operator.custom_options)
        if operator.intermediates:
            fields[OPERATOR.intermediates] = self._numbers("i", operator.intermediates)
        return self._table(fields)

    def _options(self, options_type: str, options: Mapping[str, Any]) -> int:
        known = {field.name: field for field in schema.option_fields(options_type)}
        fields = {}
        for name, value in options.items():
            if name not in known:
                raise ValueError(f"{options_type} has no field {name}, only {list(known)}")
            field = known[name]
            if field.enumeration:
                value = {name: code for code, name in field.enumeration.items()}[value]
            if field.kind == "number":
                fields[field.slot] = _number(field.code, value, field.default)
            elif field.kind == "vector":
                fields[field.slot] = self._numbers(field.code, value) if len(value) else None
            else:
                fields[field.slot] = self._text(value)
        return self._table(fields)

    def _signature(self, signature: Signature) -> int:
        return self._table(
            {
                SIGNATURE.inputs: self._tensor_maps(signature.inputs),
                SIGNATURE.outputs: self._tensor_maps(signature.outputs),
                SIGNATURE.key: self._text(signature.key),
                SIGNATURE.subgraph: _number("I", signature.subgraph),
            }
        )

    def _tensor_maps(self, tensors: Mapping[str, int]) -> _Value:
        return self._tables(
            [
                self._table({TENSOR_MAP.name: self._text(name), TENSOR_MAP.tensor: ("I", index)})
                for name, index in tensors.items()
            ]
        )
