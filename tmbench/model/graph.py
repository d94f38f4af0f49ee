"""A model as plain immutable values. Nothing here knows about flatbuffers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Two of the reasons in `Tensor.unsupported`. The second is followed by the scale.
OPEN_SHAPE = "has a shape known only at run time"
BAD_SCALE = "has the scale"

ABSENT = -1  # in an operator's inputs: an optional tensor that was left out

# The types that have whole-byte elements. int4 is stored two to a byte.
DTYPES: Mapping[str, np.dtype[Any]] = {
    name: np.dtype(name)
    for name in (
        *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        *("float16", "float32", "float64", "complex64", "complex128", "bool"),
    )
}


@dataclass(frozen=True)
class Quantization:
    scales: tuple[float, ...]  # each is exactly a float32
    zero_points: tuple[int, ...]
    axis: int = 0


@dataclass(frozen=True, eq=False)
class LookupTable:
    """How a constant is compressed: element i is `tables[channel of i, indices[i]]`."""

    bits: int
    indices: Array  # uint8, in the tensor's shape
    tables: Array  # [channels, stride], of the tensor's type
    axis: int | None  # the axis that picks the table; None for one table


@dataclass(frozen=True)
class Coding:
    """How a constant is compressed, where that is not by a look-up table."""

    method: Literal["huffman", "pruning"]


@dataclass(frozen=True)
class SparseLevel:
    is_dense: bool
    size: int  # of a dense level
    segments: tuple[int, ...]  # of a sparse one: where each parent's `indices` start
    indices: tuple[int, ...]


@dataclass(frozen=True)
class Sparsity:
    """Where a sparse constant's stored values belong."""

    order: tuple[int, ...]  # the axis of each level; those of the blocks follow the tensor's
    blocked: tuple[int, ...]  # the tensor's axes that are cut into blocks
    levels: tuple[SparseLevel, ...]


@dataclass(frozen=True, eq=False)
class Tensor:
    """Tensors compare and hash by identity."""

    name: str
    type: str  # the schema's name in lower case: "int8", "float32", "resource"
    shape: tuple[int, ...]
    quantization: Quantization | None = None
    data: bytes | None = field(default=None, repr=False)  # None unless constant
    is_variable: bool = False
    shape_signature: tuple[int, ...] | None = None
    # How it is compressed. Set by `compression.expand`, beside the decoded data.
    lookup: LookupTable | Coding | None = None
    # Why `data` or `shape` cannot be taken at face value: "is sparse". `expand` refuses these.
    unsupported: str | None = None
    sparsity: Sparsity | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("int8") if self.type == "int4" else DTYPES[self.type]

    @property
    def nbytes(self) -> int:
        if self.type == "int4":
            return (self.size + 1) // 2
        return self.size * DTYPES[self.type].itemsize if self.type in DTYPES else 0

    @property
    def values(self) -> Array:
        """A constant's elements, in its shape. int4 comes widened to int8."""
        assert self.data is not None
        if self.type == "int4":
            packed = np.frombuffer(self.data, np.int8, self.nbytes)
            nibbles = np.stack([(packed << 4) >> 4, packed >> 4], axis=1)
            return nibbles.ravel()[: self.size].reshape(self.shape)
        return np.frombuffer(self.data, self.dtype, self.size).reshape(self.shape)


@dataclass(frozen=True)
class Operator:
    name: str  # "CONV_2D", or a custom operator's own name
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    # By the schema's field names, with enumerations by name: {"stride_w": 1, "padding": "SAME"}.
    options: Mapping[str, Any] = field(default_factory=dict)
    custom: bool = False
    custom_options: bytes = b""
    intermediates: tuple[int, ...] = ()
    version: int = 1
    options_type: str | None = None  # "Conv2DOptions"; None lets the writer choose by `name`


@dataclass(frozen=True)
class Subgraph:
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    name: str = ""


@dataclass(frozen=True)
class Signature:
    key: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True)
class Graph:
    subgraphs: tuple[Subgraph, ...]
    metadata: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    signatures: tuple[Signature, ...] = ()
    description: str = ""

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(self.main.tensors[index] for index in self.main.inputs)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(self.main.tensors[index] for index in self.main.outputs)


@dataclass(frozen=True)
class Model:
    """A model file: its bytes as they were read, and what they say."""

    path: str
    content: bytes = field(repr=False)
    graph: Graph
    buffers: tuple[bytes, ...] = field(default=(), repr=False)  # the file's, by index
    external_buffers: bool = False  # some lie outside the flatbuffer
