"""Reads a .tflite file into a Graph in which every index is in range and every size is bounded."""

import math
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from tmbench.base.errors import InputError
from tmbench.base.model_paths import split_model_path
from tmbench.model import limits, schema
from tmbench.model.flatbuffer import Damage, Flatbuffer, FlatTable
from tmbench.model.graph import (
    ABSENT,
    BAD_SCALE,
    OPEN_SHAPE,
    Graph,
    Model,
    Operator,
    Quantization,
    Signature,
    SparseLevel,
    Sparsity,
    Subgraph,
    Tensor,
)
from tmbench.model.impostors import identify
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
from tmbench.model.source_text import BadText, FoundModel, extract_models

COMPRESSION_METADATA = "COMPRESSION_METADATA"
OFFLINE_PLAN = "OfflineMemoryAllocation"

_BLOCKWISE_DETAILS = (2, 3)
_INDEX_CODES = {1: "i", 2: "H", 3: "B"}  # by the type of a sparse level's vector
_TEXT_PROBE = 4096


class _Unknown(Exception):
    """A value that a sound file may hold, but that tmbench has no meaning for."""

    def __init__(self, who: str, what: str):
        super().__init__(
            f"cannot be read: {who} has {what}. A converter newer than tmbench may have written "
            "that; if not, copy or convert the model again"
        )


def read_model(source: str | PathLike[str] | bytes) -> Model:
    """Reads a file or its bytes: a .tflite model, or a C array or a hex dump of one."""
    if isinstance(source, bytes | bytearray | memoryview):
        return parse_model(bytes(source))
    content, array = read_file(source)
    return parse_model(content, str(source), array)


def read_file(source: str | PathLike[str]) -> tuple[bytes, str | None]:
    """The bytes of a model's file, and the name of the array if `source` gives one."""
    file, array = split_model_path(str(source))
    try:
        if file.is_dir():
            saved = " (a TensorFlow SavedModel)" if (file / "saved_model.pb").exists() else ""
            raise InputError(f"{source} is a folder{saved}, not a .tflite file.")
        limits.check(file.stat().st_size, limits.FILE_BYTES, "bytes")
        with file.open("rb") as stream:  # a pipe or a device has no size, and may have no end
            content = stream.read(-1 if file.is_file() else limits.FILE_BYTES + 1)
    except limits.OverLimit as excess:
        raise InputError(f"{source} {excess}.") from None
    except OSError as error:
        raise InputError(f"Cannot read the model {source}: {error.strerror}.") from None
    except ValueError:
        raise InputError(
            f"Cannot read the model {str(source)!r}: no file's name can hold such characters."
        ) from None
    return content, array


def parse_model(content: bytes, path: str = "model", array: str | None = None) -> Model:
    """`array` picks one of the models in a source file."""
    try:
        limits.check(len(content), limits.FILE_BYTES, "bytes")
        models = _flatbuffers(content)
        if not models:
            raise InputError(f"{path} {identify(content, path)}.")
        file = path.removesuffix(f":{array}") if array else path
        return _Reader(_picked(models, file, array)).model(path)
    except (limits.OverLimit, BadText, _Unknown) as refusal:
        raise InputError(f"{path} {refusal}.") from None
    except Damage as damage:
        raise InputError(f"{path} is damaged: {damage}. Copy or convert it again.") from None


def holds_model(path: str | Path) -> bool:
    """Whether writing over this file would lose a model, sound or not."""
    try:
        return bool(_flatbuffers(Path(path).read_bytes()))
    except (limits.OverLimit, BadText):
        return True


def _flatbuffers(content: bytes) -> list[FoundModel]:
    if content[4:8] == schema.IDENTIFIER:
        return [FoundModel(None, content)]
    return [] if b"\0" in content[:_TEXT_PROBE] else extract_models(content)


def _picked(models: list[FoundModel], file: str, array: str | None) -> bytes:
    matching = {model.content for model in models if array in (None, model.name)}
    if len(matching) == 1:
        return matching.pop()
    names = list(dict.fromkeys(model.name for model in models if model.name))
    choices = " or ".join(f"{file}:{name}" for name in names)
    if not matching:
        raise InputError(f"{file} has no model in an array named {array}. Give {choices or file}.")
    if array is None and len(names) > 1:
        remedy = f"Pick one by its array's name: {choices}"
    else:  # as in the two branches of an #if
        remedy = "No array's name tells them apart, so put each in a file of its own"
    raise InputError(f"{file} holds {len(matching)} different models. {remedy}.")


def _in_range(index: int, count: int, who: str, what: str) -> int:
    if not 0 <= index < count:
        raise Damage(f"{who} refers to {what} {index}, and there are {count}")
    return index


class _Reader:
    def __init__(self, content: bytes):
        self.source = Flatbuffer(content)
        self.root = root = self.source.root()
        version = root.number(MODEL.version, "I")
        if version != schema.VERSION:
            raise _Unknown("it", f"the schema version {version} instead of {schema.VERSION}")
        self.subgraph_tables = self._subgraph_tables()
        self.external_buffers = False
        self.constant_bytes = 0
        self.buffers = tuple(self._buffer(table) for table in root.tables(MODEL.buffers))
        self.opcodes = [_opcode(table) for table in root.tables(MODEL.opcodes)]
        self.metadata = {
            table.text(METADATA.name): self._data(table.number(METADATA.buffer, "I"), "metadata")
            for table in root.tables(MODEL.metadata)
        }

    def model(self, path: str) -> Model:
        subgraphs = tuple(self._subgraph(*pair) for pair in enumerate(self.subgraph_tables))
        signatures = tuple(_signature(t, subgraphs) for t in self.root.tables(MODEL.signatures))
        graph = Graph(subgraphs, self.metadata, signatures, self.root.text(MODEL.description))
        return Model(path, self.source.content, graph, self.buffers, self.external_buffers)

    def _subgraph_tables(self) -> list[FlatTable]:
        limits.check(self.root.length(MODEL.subgraphs), limits.SUBGRAPHS, "subgraphs")
        tables = self.root.tables(MODEL.subgraphs)
        if not tables:
            raise Damage("it has no subgraph")
        operators = sum(table.length(SUBGRAPH.operators) for table in tables)
        limits.check(operators, limits.OPERATORS, "operators")
        limits.check(sum(t.length(SUBGRAPH.tensors) for t in tables), limits.TENSORS, "tensors")
        limits.check(self.root.length(MODEL.buffers), 2 * limits.TENSORS, "buffers")
        return tables

    def _buffer(self, table: FlatTable) -> bytes:
        return table.data(BUFFER.data) or self._outside(table, BUFFER.offset, BUFFER.size)

    def _outside(self, table: FlatTable, offset_slot: int, size_slot: int) -> bytes:
        """Bytes that follow the flatbuffer in its file. An offset of 0 or 1 means none."""
        offset, size = table.number(offset_slot, "Q"), table.number(size_slot, "Q")
        if offset <= 1 or not size:
            return b""
        self.external_buffers = True
        return self.source.take(offset, size)

    def _data(self, index: int, who: str) -> bytes:
        if index == 0 and not self.buffers:
            return b""
        return self.buffers[_in_range(index, len(self.buffers), who, "buffer")]

    def _subgraph(self, number: int, table: FlatTable) -> Subgraph:
        where = f" of subgraph {number}" if number else ""
        tensors = tuple(
            self._tensor(tensor, f"tensor {index}{where}")
            for index, tensor in enumerate(table.tables(SUBGRAPH.tensors))
        )
        operators = tuple(
            self._operator(operator, len(tensors), f"operator {index}{where}")
            for index, operator in enumerate(table.tables(SUBGRAPH.operators))
        )
        inputs, outputs = table.numbers(SUBGRAPH.inputs, "i"), table.numbers(SUBGRAPH.outputs, "i")
        for index in inputs + outputs:
            _in_range(index, len(tensors), f"subgraph {number}", "tensor")
        return Subgraph(tensors, operators, inputs, outputs, table.text(SUBGRAPH.name))

    def _tensor(self, table: FlatTable, who: str) -> Tensor:
        code = table.number(TENSOR.type, "b")
        if code not in schema.TYPE_NAMES:
            raise _Unknown(who, f"the unknown type {code}")
        shape = table.numbers(TENSOR.shape, "i")
        signature = table.numbers(TENSOR.shape_signature, "i")
        limits.check(max(len(shape), len(signature)), limits.RANK, f"dimensions in {who}")
        if min(shape, default=0) < -1:
            raise Damage(f"{who} has the shape {list(shape)}")
        is_variable = table.number(TENSOR.is_variable, "?", False)
        data = self._data(table.number(TENSOR.buffer, "I"), who)
        type_name = schema.TYPE_NAMES[code].lower()
        quantization = _quantization(table.table(TENSOR.quantization), who)
        unsupported = _unsupported(table, shape)
        odd = [s for s in quantization.scales if not 0 <= s < math.inf] if quantization else []
        if odd:  # Converters write these after calibrating on infinite values.
            quantization = None
            if "float" not in type_name:
                unsupported = f"{BAD_SCALE} {odd[0]}"
        tensor = Tensor(
            name=table.text(TENSOR.name),
            type=type_name,
            shape=tuple(map(abs, shape)),
            quantization=quantization,
            data=None if is_variable else data or None,  # TFLM ignores a variable's buffer
            is_variable=is_variable,
            shape_signature=signature or (shape if -1 in shape else None),
            unsupported=unsupported,
            sparsity=_sparsity(table.table(TENSOR.sparsity)),
        )
        # An empty tensor's other dimensions still drive loops.
        extent = math.prod(filter(None, tensor.shape))
        limits.check(max(tensor.nbytes, extent), limits.TENSOR_BYTES, f"bytes in {who}")
        if tensor.data is None or tensor.unsupported:
            return tensor
        self.constant_bytes += tensor.nbytes
        limits.check(self.constant_bytes, limits.CONSTANT_BYTES, "or more bytes of constants")
        if len(data) < tensor.nbytes and COMPRESSION_METADATA not in self.metadata:
            raise Damage(f"{who} needs {tensor.nbytes:,} bytes, and its buffer has {len(data):,}")
        if len(data) > tensor.nbytes > 0:
            return replace(tensor, data=data[: tensor.nbytes])
        return tensor

    def _operator(self, table: FlatTable, tensor_count: int, who: str) -> Operator:
        opcode = _in_range(table.number(OPERATOR.opcode, "I"), len(self.opcodes), who, "opcode")
        name, custom, version = self.opcodes[opcode]
        inputs, outputs = table.numbers(OPERATOR.inputs, "i"), table.numbers(OPERATOR.outputs, "i")
        intermediates = table.numbers(OPERATOR.intermediates, "i")
        for index in (*(i for i in inputs if i != ABSENT), *outputs, *intermediates):
            _in_range(index, tensor_count, who, "tensor")

        # Like TFLM, take a table of the wrong type for an absent one.
        stored_type = schema.OPTIONS_NAMES.get(table.number(OPERATOR.options_type, "B"))
        options_type = None if custom else schema.options_type_of(name) or stored_type
        stored = table.table(OPERATOR.options) if stored_type == options_type else None
        fields = schema.option_fields(options_type) if options_type else ()
        options = {field.name: _option(stored, field, who) for field in fields}
        if options_type == "MirrorPadOptions" and stored is None:
            options["mode"] = "SYMMETRIC"  # TFLM's default is not the schema's
        is_composite = table.number(OPERATOR.second_options_type, "B") == schema.COMPOSITE_OPTIONS
        composite = table.table(OPERATOR.second_options) if is_composite else None
        if composite and name == "STABLEHLO_COMPOSITE":
            options = {"decomposition_subgraph_index": composite.number(COMPOSITE.subgraph, "i")}
        for key, value in options.items():
            if key.endswith("subgraph_index"):
                _in_range(value, len(self.subgraph_tables), who, "subgraph")

        custom_options = table.data(OPERATOR.custom_options) or self._outside(
            table, OPERATOR.custom_offset, OPERATOR.custom_size
        )
        return Operator(
            name,
            inputs,
            outputs,
            options,
            custom=custom,
            custom_options=custom_options,
            intermediates=intermediates,
            version=version,
            options_type=options_type,
        )


def _opcode(table: FlatTable) -> tuple[str, bool, int]:
    # Writers fill one field, the other or both, and the one left out reads as ADD.
    code = max(table.number(OPCODE.deprecated_code, "b"), table.number(OPCODE.code, "i"))
    name = schema.OPERATOR_NAMES.get(code, f"BUILTIN_{code}")
    custom = name == "CUSTOM"
    if custom:
        name = table.text(OPCODE.custom_code) or name
    return name, custom, table.number(OPCODE.version, "i", 1)


def _option(table: FlatTable | None, field: schema.Field, who: str) -> Any:
    if table is None:
        value = field.default
    elif field.kind == "number":
        value = table.number(field.slot, field.code, field.default)
    elif field.kind == "vector":
        value = table.numbers(field.slot, field.code)
    else:
        value = table.text(field.slot)
    if field.enumeration is None:
        return value
    if value not in field.enumeration:
        raise _Unknown(who, f"the unknown {field.name} {value}")
    return field.enumeration[value]


def _quantization(table: FlatTable | None, who: str) -> Quantization | None:
    if table is None:
        return None
    scales = table.numbers(QUANTIZATION.scales, "f")
    zero_points = table.numbers(QUANTIZATION.zero_points, "q")
    if not scales or not zero_points:  # TFLM needs both
        return None
    if len(zero_points) == 1:
        zero_points *= len(scales)
    if len(zero_points) != len(scales):
        raise Damage(f"{who} has {len(scales)} scales and {len(zero_points)} zero points")
    return Quantization(scales, zero_points, table.number(QUANTIZATION.axis, "i"))


def _sparsity(table: FlatTable | None) -> Sparsity | None:
    def vector(level: FlatTable, type_slot: int, slot: int) -> tuple[int, ...]:
        code, holder = _INDEX_CODES.get(level.number(type_slot, "B")), level.table(slot)
        return holder.numbers(0, code) if holder and code else ()

    if table is None:
        return None
    levels = tuple(
        SparseLevel(
            is_dense=level.number(SPARSE_LEVEL.format, "b") == 0,
            size=level.number(SPARSE_LEVEL.size, "i"),
            segments=vector(level, SPARSE_LEVEL.segments_type, SPARSE_LEVEL.segments),
            indices=vector(level, SPARSE_LEVEL.indices_type, SPARSE_LEVEL.indices),
        )
        for level in table.tables(SPARSITY.levels)
    )
    return Sparsity(
        table.numbers(SPARSITY.order, "i"), table.numbers(SPARSITY.blocked, "i"), levels
    )


def _unsupported(table: FlatTable, shape: tuple[int, ...]) -> str | None:
    quantization = table.table(TENSOR.quantization)
    if quantization and quantization.number(QUANTIZATION.details_type, "B") in _BLOCKWISE_DETAILS:
        return "is quantised blockwise"
    if table.table(TENSOR.sparsity):
        return "is sparse"
    if table.number(TENSOR.external_buffer, "I"):
        return "keeps its data in another file"
    if -1 in shape:
        return OPEN_SHAPE
    return None


def _signature(table: FlatTable, subgraphs: tuple[Subgraph, ...]) -> Signature:
    who = "a signature"
    number = _in_range(table.number(SIGNATURE.subgraph, "I"), len(subgraphs), who, "subgraph")
    count = len(subgraphs[number].tensors)
    inputs, outputs = (
        {
            entry.text(TENSOR_MAP.name): _in_range(
                entry.number(TENSOR_MAP.tensor, "I"), count, who, "tensor"
            )
            for entry in table.tables(slot)
        }
        for slot in (SIGNATURE.inputs, SIGNATURE.outputs)
    )
    return Signature(table.text(SIGNATURE.key), number, inputs, outputs)
