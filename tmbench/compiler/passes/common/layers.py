"""Quantised layers whose weights are known, as the passes that read those weights see them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tmbench.compiler.engines.common.work import Weighted
from tmbench.compiler.ir import Ir, all_nodes, touches_state
from tmbench.compiler.lowering import Node
from tmbench.compiler.ops.common.sliding import convolution_window
from tmbench.compiler.ops.common.weighted import weighted
from tmbench.model.graph import Array, LookupTable, Tensor

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
QUANTIZED = ("int8", "int16")


@dataclass(frozen=True)
class KnownLayer:
    operands: Weighted
    # The weights less their zero point, as [output channel, tap, input channel]. In a depthwise
    # layer, each output channel has just one input channel.
    weights: Array
    bias: Array
    padded: bool


def known_layer(node: Node) -> KnownLayer | None:
    """Describes a quantised convolution without groups, a depthwise convolution or a fully
    connected layer, if its weights are constant. Returns None for any other node."""
    if node.name not in (*CONVOLUTIONS, "FULLY_CONNECTED") or node.custom or touches_state(node):
        return None
    source, weights, bias = node.input(0), node.input(1), node.optional(2)
    if source.type not in QUANTIZED or any(t and t.data is None for t in (weights, bias)):
        return None
    if node.name == "CONV_2D" and weights.shape[3] != source.shape[3]:
        return None
    channels = node.output.shape[-1]
    operands = weighted(node, source, channels, bias)
    values = weights.values.astype(np.int16) - operands.weight_zero
    if node.name == "DEPTHWISE_CONV_2D":
        values = values.reshape(-1, channels).T[:, :, None]
    else:
        values = values.reshape(channels, -1, weights.shape[-1])
    window = convolution_window(node, channels) if node.name in CONVOLUTIONS else None
    return KnownLayer(
        operands,
        values,
        bias.values.ravel().astype(np.int64) if bias else np.zeros(channels, np.int64),
        padded=window is not None and (window.y.padded or window.x.padded),
    )


def shared_weights(ir: Ir) -> set[bytes]:
    """Returns the weights that several layers use. Changing those would store a copy for each."""
    layers = (n for n in all_nodes(ir.main) if n.name in (*CONVOLUTIONS, "FULLY_CONNECTED"))
    uses = Counter(node.input(1).data for node in layers)
    return {data for data, count in uses.items() if data and count > 1}


def taken(tensor: Tensor, axis: int, kept: Array, *, with_scales: bool = False) -> Tensor:
    """Returns the constant with only some positions along an axis. It stays compressed."""
    axis %= len(tensor.shape)
    values = tensor.values.take(kept, axis)
    data = values.tobytes()
    if tensor.type == "int4":
        nibbles = np.append(values, np.zeros(values.size % 2, np.int8)).view(np.uint8) & 15
        data = (nibbles[::2] | nibbles[1::2] << 4).tobytes()
    steps, lookup = tensor.quantization, tensor.lookup
    if with_scales and steps and len(steps.scales) > 1:
        scales = tuple(steps.scales[at] for at in kept)
        steps = replace(steps, scales=scales, zero_points=steps.zero_points[: len(kept)])
    if isinstance(lookup, LookupTable):
        tables = lookup.tables[kept] if lookup.axis == axis else lookup.tables
        lookup = replace(lookup, indices=lookup.indices.take(kept, axis), tables=tables)
    return replace(tensor, shape=values.shape, data=data, quantization=steps, lookup=lookup)


def macs(node: Node) -> int:
    """The node must be one that `known_layer` describes."""
    return node.output.size * node.input(1).size // node.output.shape[-1]


def with_fewer_macs(ir: Ir, name: str, why: str, layers: Iterable[tuple[Node, Node]]) -> Ir:
    """Notes for the user what the pass `name` has saved. `layers` has each one before and after."""
    saved = {old.origins[0].operator: macs(old) - macs(new) for old, new in layers}
    if not any(saved.values()):
        return ir
    note = (
        f"{sum(saved.values()):,} MACs were removed, because with these weights {why}. "
        f"The outputs are the same. To measure the network for any weights, add --no-pass {name}."
    )
    removed = Counter(ir.removed_macs) + Counter(saved)
    return replace(ir, notes=(*ir.notes, note), removed_macs=removed)
