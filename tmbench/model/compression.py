"""TFLM's two formats of compression: DECODE operators, and the older metadata."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from tmbench.base.errors import InputError
from tmbench.model import limits
from tmbench.model.codings import huffman_decoded, unpruned
from tmbench.model.flatbuffer import Damage, Flatbuffer
from tmbench.model.graph import (
    ABSENT,
    BAD_SCALE,
    Array,
    Coding,
    Graph,
    LookupTable,
    Model,
    Operator,
    Subgraph,
    Tensor,
)
from tmbench.model.reader import COMPRESSION_METADATA

DECODE = "TFLM_DECODE"
WIDTHS = range(1, 8)
TYPES = ("int8", "int16", "int32", "int64", "float32", "bool")

# DECODE's ancillary data: this header, then the tables.
_HEADER_BYTES = 16
_METHOD, _HEADER_VERSION, _METHOD_VERSION, _WIDTH_AND_AXIS, _STRIDE = 0, 1, 4, 5, 6
_ONE_TABLE = 15  # in place of an axis
_TABLE, _HUFFMAN, _PRUNING = range(3)
_HUFFMAN_LAYOUT = 5


class Unusable(InputError):
    """A readable model whose constants cannot be used as they are stored."""

    def __init__(self, path: str, reason: str, remedy: str):
        super().__init__(f"{path}: {reason}. {remedy}")
        self.reason = reason
        self.remedy = remedy


class _MiddleAxis(Damage):
    """Quantisation that is sound, but that TFLM's decoding cannot follow."""


def is_decode(operator: Operator) -> bool:
    return operator.name == DECODE


def compression_format(model: Model) -> Literal["decode", "metadata"] | None:
    graph = model.graph
    if any(is_decode(op) for subgraph in graph.subgraphs for op in subgraph.operators):
        return "decode"
    return "metadata" if COMPRESSION_METADATA in graph.metadata else None


def expand(model: Model) -> Graph:
    """The graph with `data` and `lookup` on each compressed tensor. Its operators are unchanged."""
    graph = model.graph
    for subgraph in graph.subgraphs:
        for tensor in subgraph.tensors:
            if tensor.unsupported:
                raise Unusable(
                    model.path,
                    f"the tensor {tensor.name!r} {tensor.unsupported}, which TFLM cannot run",
                    "Calibrate it again, on samples that give only finite values."
                    if tensor.unsupported.startswith(BAD_SCALE)
                    else "Convert the model again with static shapes and dense int8 weights.",
                )
    if compression_format(model) is None:
        return graph
    try:
        return _Expander(model).graph()
    except limits.OverLimit as excess:
        raise Unusable(model.path, f"it {excess}", "Use a smaller model.") from None
    except _MiddleAxis as why:
        remedy = "TFLM cannot decode that: leave this tensor uncompressed."
        raise Unusable(model.path, str(why), remedy) from None
    except Damage as damage:
        reason = f"its compression data is damaged: {damage}"
        raise Unusable(model.path, reason, "Compress the original model again.") from None


def decoding_event(tensor: Tensor) -> str:
    """Returns the log's name for decoding a compressed tensor. It starts as TFLM's names do."""
    how = tensor.lookup
    assert how is not None
    ending = f"Width{how.bits}" if isinstance(how, LookupTable) else how.method.title()
    return f"DecompressToBuffer{ending}"


def known_fault(model: Model) -> str | None:
    """Says why TFLM would answer wrongly without an error, if it would."""
    if model.external_buffers:
        return "the model stores buffers outside the flatbuffer, and TFLM takes them for empty"
    return _misread_by_tflm(model)


def _misread_by_tflm(model: Model) -> str | None:
    """Says why TFLM would silently decode other weights than the file holds, if it would."""
    for subgraph in model.graph.subgraphs:
        for operator in filter(is_decode, subgraph.operators):
            try:
                for _, ancillary, index in _pairs(subgraph, operator):
                    tensor, has_table = subgraph.tensors[index], ancillary[_METHOD] == _TABLE
                    if has_table and _table_count(tensor, ancillary) < channels(tensor):
                        return (
                            f"{tensor.name!r} has one look-up table for per-channel weights, "
                            "and TFLM reads past that table and answers wrongly"
                        )
            except Damage:
                continue  # `expand` reports it
    return None


def channels(tensor: Tensor) -> int:
    return len(tensor.quantization.scales) if tensor.quantization else 1


def channel_axis(tensor: Tensor) -> int | None:
    """The axis along which TFLM changes tables. Raises Damage for one that it cannot follow."""
    if tensor.quantization is None or channels(tensor) == 1:
        return None
    axis = tensor.quantization.axis
    if not tensor.shape or axis not in (0, len(tensor.shape) - 1):
        raise _MiddleAxis(
            f"{tensor.name!r} is quantised along axis {axis}, neither its first nor last"
        )
    if tensor.shape[axis] != channels(tensor):
        raise Damage(
            f"{tensor.name!r} has {channels(tensor)} scales for {tensor.shape[axis]} channels"
        )
    return axis


def decoded(lookup: LookupTable) -> Array:
    if lookup.axis is None:
        return np.asarray(lookup.tables[0][lookup.indices])
    along_axis = [-1 if axis == lookup.axis else 1 for axis in range(lookup.indices.ndim)]
    rows = np.arange(len(lookup.tables)).reshape(along_axis)
    return np.asarray(lookup.tables[rows, lookup.indices])


def encode(lookup: LookupTable) -> tuple[bytes, bytes]:
    """The two inputs of DECODE: the packed indices and the ancillary data."""
    bits = np.unpackbits(lookup.indices.reshape(-1, 1), axis=1)[:, -lookup.bits :]
    header = bytearray(_HEADER_BYTES)
    header[_HEADER_VERSION] = header[_METHOD_VERSION] = 1
    header[_WIDTH_AND_AXIS] = (
        lookup.bits | (_ONE_TABLE if lookup.axis is None else lookup.axis) << 4
    )
    header[_STRIDE] = lookup.tables.shape[1]
    return np.packbits(bits).tobytes(), bytes(header) + lookup.tables.tobytes()


def _pairs(subgraph: Subgraph, operator: Operator) -> Iterator[tuple[bytes, bytes, int]]:
    """A DECODE's packed indices and ancillary data, for each of its outputs."""
    if not operator.outputs or len(operator.inputs) != 2 * len(operator.outputs):
        raise Damage(
            f"a DECODE has {len(operator.inputs)} inputs for {len(operator.outputs)} outputs"
        )
    data = [None if index == ABSENT else subgraph.tensors[index].data for index in operator.inputs]
    for packed, ancillary, output in zip(data[::2], data[1::2], operator.outputs, strict=True):
        if packed is None or ancillary is None:
            raise Damage("an input of a DECODE is not a constant")
        if len(ancillary) < _HEADER_BYTES:
            raise Damage(f"the header of {subgraph.tensors[output].name!r} is cut off")
        yield packed, ancillary, output


def _entries(tensor: Tensor, table_bytes: int) -> int:
    if tensor.type not in TYPES:
        raise Damage(f"{tensor.name!r} is {tensor.type}, which cannot be compressed")
    return table_bytes // tensor.dtype.itemsize


def _table_count(tensor: Tensor, ancillary: bytes) -> int:
    axis = ancillary[_WIDTH_AND_AXIS] >> 4
    entries = _entries(tensor, len(ancillary) - _HEADER_BYTES)
    # The first DECODE tool wrote 0 whatever the axis, so there only the size tells.
    if axis == _ONE_TABLE or (axis == 0 and entries == ancillary[_STRIDE]):
        return 1
    if axis not in (0, channel_axis(tensor)):
        raise Damage(f"{tensor.name!r} has tables along axis {axis}, but not its scales")
    return channels(tensor)


class _Expander:
    def __init__(self, model: Model):
        self.model = model
        self.tensors = [list(subgraph.tensors) for subgraph in model.graph.subgraphs]
        self.decoded_bytes = 0

    def graph(self) -> Graph:
        graph = self.model.graph
        metadata = dict(graph.metadata)
        if COMPRESSION_METADATA in metadata:
            self._follow_metadata(metadata.pop(COMPRESSION_METADATA))
        subgraphs = []
        for subgraph, tensors in zip(graph.subgraphs, self.tensors, strict=True):
            for operator in filter(is_decode, subgraph.operators):
                for packed, ancillary, index in _pairs(subgraph, operator):
                    tensors[index] = self._follow_header(tensors[index], packed, ancillary)
            for tensor in tensors:
                if tensor.data is not None and len(tensor.data) < tensor.nbytes:
                    raise Damage(f"{tensor.name!r} is too short, and not listed as compressed")
            subgraphs.append(replace(subgraph, tensors=tuple(tensors)))
        return replace(graph, subgraphs=tuple(subgraphs), metadata=metadata)

    def _follow_metadata(self, metadata: bytes) -> None:
        root = Flatbuffer(metadata).root()
        if (version := root.number(0, "I", 1)) > 1:
            raise Damage(f"its version is {version}, and only 1 exists")
        if root.length(1) > len(self.tensors):
            raise Damage("it lists more subgraphs than the model has")
        for subgraph, tensors in zip(root.tables(1), self.tensors, strict=False):
            for record in subgraph.tables(0):
                index, buffer = record.number(0, "i"), record.number(1, "I")
                if not 0 <= index < len(tensors) or buffer >= len(self.model.buffers):
                    raise Damage(f"it lists tensor {index} and buffer {buffer}, and one is missing")
                tensor, tables = tensors[index], self.model.buffers[buffer]
                if tensor.data is None or tensor.lookup:
                    raise Damage(f"{tensor.name!r} is listed twice, or is not a constant")
                count = channels(tensor)
                stride = _entries(tensor, len(tables)) // count
                bits = record.number(2, "B")
                tensors[index] = self._decode(tensor, tensor.data, bits, tables, count, stride)

    def _follow_header(self, tensor: Tensor, packed: bytes, ancillary: bytes) -> Tensor:
        method = ancillary[_METHOD]
        versions = ancillary[_HEADER_VERSION], ancillary[_METHOD_VERSION]
        if method not in (_TABLE, _HUFFMAN, _PRUNING) or versions != (1, 1):
            raise Damage(f"{tensor.name!r} has an unknown method or version of DECODE")
        if tensor.data is not None or tensor.is_variable:
            raise Damage(f"DECODE writes to {tensor.name!r}, which already has a value")
        if method != _TABLE:
            return self._uncode(tensor, packed, ancillary)
        bits, stride = ancillary[_WIDTH_AND_AXIS] & 7, ancillary[_STRIDE]
        count = _table_count(tensor, ancillary)
        return self._decode(tensor, packed, bits, ancillary[_HEADER_BYTES:], count, stride)

    def _uncode(self, tensor: Tensor, packed: bytes, ancillary: bytes) -> Tensor:
        rest = ancillary[_HEADER_BYTES:]
        self._count(tensor, rest)
        _entries(tensor, len(rest))
        channel_axis(tensor)
        if not tensor.size:
            raise Damage(f"{tensor.name!r} has no elements")
        if ancillary[_METHOD] == _PRUNING:
            values, coding = unpruned(tensor, packed, rest), Coding("pruning")
        else:
            values = huffman_decoded(tensor, packed, rest, ancillary[_HUFFMAN_LAYOUT])
            coding = Coding("huffman")
        return replace(tensor, data=values.tobytes(), lookup=coding)

    def _count(self, tensor: Tensor, tables: bytes) -> None:
        self.decoded_bytes += tensor.nbytes + len(tables)
        limits.check(self.decoded_bytes, limits.CONSTANT_BYTES, "or more bytes of decoded weights")

    def _decode(
        self, tensor: Tensor, packed: bytes, bits: int, tables: bytes, count: int, stride: int
    ) -> Tensor:
        self._count(tensor, tables)
        name = repr(tensor.name)
        if bits not in WIDTHS:
            raise Damage(f"{name} has indices of {bits} bits, not 1 to 7")
        if not tensor.size or 8 * len(packed) < tensor.size * bits:
            raise Damage(f"{name} has {len(packed):,} bytes for {tensor.size:,} {bits}-bit indices")
        if (entries := _entries(tensor, len(tables))) < count * stride:
            raise Damage(f"the tables of {name} have {entries:,} entries, not {count * stride:,}")
        stream = np.unpackbits(np.frombuffer(packed, np.uint8), count=tensor.size * bits)
        indices = np.packbits(stream.reshape(-1, bits), axis=1) >> (8 - bits)
        if indices.max() >= stride:
            raise Damage(f"{name} has the index {indices.max()} into a table of {stride} entries")
        lookup = LookupTable(
            bits,
            indices.reshape(tensor.shape),
            np.frombuffer(tables, tensor.dtype, count * stride).reshape(count, stride),
            channel_axis(tensor) if count > 1 else None,
        )
        return replace(tensor, data=decoded(lookup).tobytes(), lookup=lookup)
