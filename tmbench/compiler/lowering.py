"""What an operator's lowering function is given, and what it gives back."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from tmbench.model.graph import Array, Tensor

Simd = Literal["portable", "dsp", "helium", "pie"]  # PIE is the ESP32-S3's vector unit

# Every buffer and constant starts at a multiple of this, and owns its bytes up to the next one.
ALIGNMENT = 8

_DECODE_BLOCK_BYTES = 4096
_MOST_BLOCKS = 32


DAMAGED = "The file is damaged: convert the model again."


# "open_shape" means that a shape is known only at run time.
ObstacleKind = Literal["damaged", "open_shape", "other"]


class Obstacle(Exception):
    """Why an operator cannot be built, and what the user can do about it.

    If no remedy is given, the file is taken to be damaged.
    """

    def __init__(self, reason: str, remedy: str | None = None, kind: ObstacleKind = "other"):
        super().__init__(reason)
        self.reason = reason
        self.remedy = remedy or DAMAGED
        self.kind: ObstacleKind = kind if remedy else "damaged"


def require(condition: object, reason: str, remedy: str | None = None) -> None:
    """Raises an Obstacle unless the condition holds, since kernels trust the shapes they get.

    Give a remedy if an undamaged file can fail it.
    """
    if not condition:
        raise Obstacle(reason, remedy)


@dataclass(frozen=True, eq=False)
class Scratch:
    """Arena memory for one operator. Its content is undefined when the operator starts."""

    count: int
    type: str = "int8"


@dataclass(frozen=True)
class View:
    """A pointer `start` elements into a tensor or scratch buffer, as another type if given."""

    of: Tensor | Scratch
    start: int = 0
    type: str | None = None


@dataclass(frozen=True, eq=False)
class Packed:
    """A constant's elements in the order that a kernel wants; -1 in `order` stands for a zero.

    Unlike a rearranged array, this can stay compressed in flash.
    """

    tensor: Tensor
    order: Array  # flat indices into the tensor
    alignment: int = ALIGNMENT  # a compressed tensor cannot have more than the default


@dataclass(frozen=True)
class CType:
    """A type as a compile-time parameter. It is an element type such as "int8", or is declared in
    `header`."""

    name: str
    header: str = ""  # in templates/kernels/; the type is then in namespace tmbench


class Assembly:
    """A function in assembly as a compile-time parameter. A kernel calls it as `P::name(...)`.

    The scheduler rejects most of the code that it tries. So `lines` may be a generator, which runs
    only when the text is first needed.
    """

    _writing = threading.RLock()  # two threads must not each get a part of one generator's lines

    def __init__(self, arguments: Iterable[str], clobbers: Iterable[str], lines: Iterable[str]):
        self.arguments = tuple(arguments)  # the registers in which it takes its pointers
        self.clobbers = tuple(clobbers)  # the other registers that it changes and does not restore
        self._lines = lines

    @property
    def lines(self) -> tuple[str, ...]:
        with self._writing:
            self._lines = tuple(self._lines)
            return self._lines

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Assembly) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    @cached_property
    def _content(self) -> str:
        """One string, because Python remembers a string's hash and not a tuple's."""
        return "\n".join((*self.arguments, "", *self.clobbers, "", *self.lines))


# Tensors, views and scratch arrive as typed pointers, arrays as const pointers, None as nullptr.
Argument = Tensor | View | Scratch | Packed | Array | bool | int | float | None
# A mapping becomes a nested struct.
Parameter = CType | Assembly | bool | int | float | tuple[int, ...] | Mapping[str, "Parameter"]


@dataclass(frozen=True)
class Call:
    """`kernel<P>(arguments...)`, where the struct P has a constexpr member for each parameter.

    Calls with equal parameters share their code. Without parameters it is `kernel(arguments...)`.
    """

    header: str  # in templates/kernels/
    kernel: str  # in namespace tmbench
    parameters: Mapping[str, Parameter]
    arguments: tuple[Argument, ...]
    can_fail: bool = False  # returns false, having touched nothing out of bounds, on a bad index
    waits: bool = False  # returns false to end the inference early, because it needs more data
    # How many times it goes through all of its constants, such as once for each strip of pixels.
    # Reading a small block of them many times in a row counts as once, since a cache holds that.
    passes: int = 1
    # The cycles in the engine's cost that stand for waiting for its first constant in flash.
    assumed_waits: float = 0


@dataclass(frozen=True)
class Lowered:
    calls: tuple[Call, ...] = ()
    kernel: str = "portable"  # for the report
    # The first output may share memory with each of these inputs if it starts at least that many
    # bytes before it. 0 allows work in place.
    leads: Mapping[Tensor, int] = field(default_factory=dict)
    alias: Tensor | None = None  # the only output is this input's bytes, so nothing runs
    values: tuple[Array, ...] | None = None  # the outputs, known at build time
    cycles: int = 0  # a rough estimate, for choosing between schedules; 0 if there is none
    period: int = 1  # for a call that waits: one inference in this many gets past it
    # For an output that depends only on each channel's sum over all pixels: the call that makes it
    # from those sums (int32, or float32). A chain can then add the input up as its rows arrive.
    of_sums: Callable[[Tensor, Tensor], Call] | None = None


@dataclass(frozen=True)
class Cpu:
    """The core that code is generated for, and what limits the choice of engines."""

    simd: Simd = "portable"
    isa: str = ""  # the architecture's short name, such as "armv6-m", for choosing a loop shape
    pipeline: str = ""  # the core's family, such as "cortex-m7", for ordering instructions
    lean: bool = False  # whether engines should save RAM rather than time
    most_scratch: int | None = None  # only an engine that needs at most these bytes is chosen
    # compiler/tuning.py sets these two for a chip whose flash is slow.
    engine_rank: int = 0  # skip this many of the engines that are fastest on the bare core
    most_weights: int | None = None  # roughly the most bytes of weights for one call


class Origin(NamedTuple):
    """An operator of the model."""

    subgraph: int
    operator: int


@dataclass(frozen=True)
class Body:
    """Nodes in the order in which they run: the model itself, or what a node calls."""

    inputs: tuple[Tensor, ...]
    nodes: tuple["Node", ...]
    outputs: tuple[Tensor, ...]
    subgraph: int = 0  # the model's subgraph that it was made from


@dataclass(frozen=True, eq=False)
class Node:
    """An operator with its tensors. An input whose writer was folded away is a constant here.

    A window's option "padding" is "SAME", "VALID" or ((top, bottom), (left, right)).
    """

    name: str
    options: Mapping[str, Any]
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    intermediates: tuple[Tensor, ...] = ()
    custom: bool = False
    cpu: Cpu = Cpu()
    # The model's operators that it stands for. Its time is reported as that of the first.
    origins: tuple[Origin, ...] = ()
    bodies: tuple[Body, ...] = ()

    def optional(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def input(self, position: int) -> Tensor:
        tensor = self.optional(position)
        if tensor is None:
            raise Obstacle(f"input {position} is missing")
        return tensor

    def constant(self, position: int) -> Array:
        """Returns an input that decides a shape or a layout, and so must be known when building."""
        tensor = self.input(position)
        if tensor.data is None:
            raise Obstacle(
                f"input {position} ({tensor.name!r}) is computed at run time, "
                "so a shape is not known when building",
                "Convert the model with static shapes and a fixed batch size.",
                "open_shape",
            )
        return tensor.values

    @property
    def output(self) -> Tensor:
        require(len(self.outputs) == 1, f"it has {len(self.outputs)} outputs instead of 1")
        return self.outputs[0]


@dataclass(frozen=True)
class Op:
    """A row of the table of operators."""

    lower: Callable[[Node], Lowered]
    types: tuple[str, ...]  # the types that the main input may have
    main: int = 0  # the position of that input
    note: str = ""  # for the docs
    custom: bool = False  # whether the model has it as a custom operator


def channel_blocks(weights: Tensor, multiple: int = 1, most: int | None = None) -> list[range]:
    """Returns the output channels (the weights' first axis) that each call should compute.

    Compressed weights are decoded for one call at a time, so they are split to need little RAM.
    Others are split only to keep each call's within about `most` bytes.
    Every block but the last has a `multiple` of channels.
    """
    channels = weights.shape[0]
    if weights.lookup is not None:
        most = _DECODE_BLOCK_BYTES
    elif most is None or weights.nbytes <= most:
        return [range(channels)]
    by_size = most * channels // max(weights.nbytes, 1)
    step = max(by_size, -(-channels // _MOST_BLOCKS), multiple)
    step -= step % multiple
    return [range(first, min(first + step, channels)) for first in range(0, channels, step)]
