"""The two kinds of work that an engine can be given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tmbench.compiler.engines.common.window import Layout, Window
from tmbench.compiler.lowering import Argument, CType, Node, Parameter, View
from tmbench.compiler.numerics.rescale import Rescale
from tmbench.model.graph import Array, Tensor


@dataclass(frozen=True)
class Weighted:
    """Outputs of the form rescale(bias + sum((input - input_zero) * (weight - weight_zero)))."""

    input_type: str
    weights: Tensor
    bias: Tensor | None
    rescale: Rescale
    input_zero: int = 0
    weight_zero: int = 0

    @property
    def foldable(self) -> bool:
        """Whether the input's zero point can be folded into the bias, as most int8 engines need."""
        known = self.weights.data is not None and (self.bias is None or self.bias.data is not None)
        return known and self.input_type == "int8" and self.weight_zero == 0

    def folded(self, rows: Array, channels: range, added: int = 0) -> tuple[Rescale, Array]:
        """Returns the rescale and the int64 bias of some channels, with the input's zero point
        folded in. `rows` are their weights, and `added` is what the engine adds to each input."""
        bias = np.zeros(len(channels), np.int64)
        if self.bias is not None:
            bias += self.bias.values.ravel()[channels.start : channels.stop]
        rescale, bias = self.rescale.of(channels).without_dead_channels(bias)
        return rescale, bias - (self.input_zero + added) * rows.sum(axis=1, dtype=np.int64)

    def plain_bias(self, channels: range) -> Argument:
        """Returns the model's own bias, in the type of the sums."""
        if self.bias is None:
            return None
        if self.bias.type == self.rescale.sum:
            return View(self.bias, channels.start)
        return self.bias.values.ravel()[channels.start : channels.stop].astype(self.rescale.sum)

    def partial_type(self, depth: int, rows: Array | None) -> str:
        """Returns the type to add products up in. It has 32 bits wherever that is enough."""
        if self.rescale.sum != "int64":
            return self.rescale.sum
        if rows is None:
            weight = np.iinfo(self.weights.dtype)
            reach = depth * (abs(self.weight_zero) - weight.min)
        else:
            reach = int(np.abs(rows.astype(np.int64) - self.weight_zero).sum(axis=1).max())
        return "int32" if reach * (2**15 + abs(self.input_zero)) < 2**31 else "int64"

    def parameters(self, partial: str, folded: bool) -> dict[str, Parameter]:
        return {
            "Input": CType(self.input_type),
            "Weight": CType(self.weights.dtype.name),
            "Partial": CType(partial),
            "input_offset": 0 if folded else -self.input_zero,
            "weight_offset": -self.weight_zero,
            "padding": self.input_zero,
            "bias_first": partial == self.rescale.sum != "float32",
        }


@dataclass(frozen=True, eq=False)
class Work:
    """Some output channels of a layer."""

    node: Node
    layer: Weighted
    channels: range
    # For each channel, the flat indices of its weights, with -1 for a zero. It is None if the
    # weights are computed at run time.
    matrix: Array | None
    source: Argument
    to: Argument

    @cached_property
    def values(self) -> Array | None:
        """The values of each channel's weights."""
        if self.matrix is None:
            return None
        return np.where(self.matrix < 0, 0, self.layer.weights.values.ravel()[self.matrix])

    @cached_property
    def largest_sums(self) -> Array:
        """For each channel, a bound on the size of its sum of products with int8 inputs."""
        assert self.values is not None
        return np.asarray(128 * np.abs(self.values.astype(np.int16)).sum(axis=1, dtype=np.int64))

    @property
    def has_plain_weights(self) -> bool:
        """Whether the weights are int8 and not compressed, so that an engine may change them."""
        return self.layer.weights.lookup is None and self.layer.weights.type == "int8"

    @property
    def foldable(self) -> bool:
        return self.layer.foldable and self.matrix is not None

    @cached_property
    def rescale(self) -> Rescale:
        return self.folded()[0] if self.foldable else self.layer.rescale.of(self.channels)

    def folded(self, added: int = 0) -> tuple[Rescale, Array]:
        """Returns `Weighted.folded` for these channels."""
        assert self.values is not None
        return self.layer.folded(self.values, self.channels, added)


@dataclass(frozen=True, eq=False)
class Product(Work):
    """Each window of the input times each channel's weights. The channels are in equal groups."""

    layout: Layout
    computed: Argument = None  # where weights computed at run time lie, channel after channel

    @property
    def macs(self) -> int:
        return self.layout.window.pixels * self.layout.depth * len(self.channels)

    @cached_property
    def partial(self) -> str:
        return self.layer.partial_type(self.layout.depth, self.values)


@dataclass(frozen=True, eq=False)
class Depthwise(Work):
    """Each output channel filters one input channel, which `multiplier` neighbours share."""

    window: Window
    multiplier: int

    @property
    def taps(self) -> int:
        return self.window.y.taps * self.window.x.taps

    @property
    def copies(self) -> bool:
        """Whether its input lines are first copied, to add padding or to repeat channels."""
        return self.window.y.padded or self.window.x.padded or self.multiplier > 1

    @property
    def macs(self) -> int:
        return self.window.pixels * self.taps * len(self.channels)

    @cached_property
    def partial(self) -> str:
        return self.layer.partial_type(self.taps, self.values)
