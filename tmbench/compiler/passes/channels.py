"""Removes the channels that are the same for every input, and those that no weight uses.

Training leaves many such channels. A constant one goes into the bias of the layers that read it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.ir import Ir, readers
from tmbench.compiler.lowering import Body, Node
from tmbench.compiler.passes.common.bounds import (
    Bounds,
    IntervalAnalysis,
    channels_of,
    channelwise_inputs,
)
from tmbench.compiler.passes.common.layers import (
    KnownLayer,
    known_layer,
    shared_weights,
    taken,
    with_fewer_macs,
)
from tmbench.model.graph import Array, Tensor

_UNTRAINED = (
    "With these weights an output does not depend on the input, so they were taken for "
    "placeholders, and no channel was removed."
)


@dataclass(eq=False)
class _Family:
    """Tensors that must keep the same channels, such as those before and after a pool.

    The channels repeat along the last axis of a tensor that was flattened.
    """

    tensors: list[Tensor]
    period: int
    kept: Array = field(init=False)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.kept))

    def keeps(self, length: int) -> Array:
        return np.tile(self.kept, length // self.period)

    def of_any(self, mask: Array) -> Array:
        """Returns which channels are true anywhere in a mask. Its last axis is that of one of the
        family's tensors."""
        return np.asarray(mask.reshape(-1, self.period).any(axis=0))

    def round_up(self, multiple: int, live: Array) -> None:
        """Keeps more channels, up to a multiple. It prefers constant ones, which need no inputs."""
        spare = np.flatnonzero(~self.kept)
        missing = -self.count % multiple if self.count else multiple
        self.kept[spare[np.argsort(live[spare], kind="stable")[:missing]]] = True


def channels(ir: Ir) -> Ir:
    body = ir.main
    layers = {node: layer for node in body.nodes if (layer := known_layer(node))}
    if not layers:
        return ir
    analysis = IntervalAnalysis(body, layers)
    fixed = {tensor for tensor, bounds in analysis.bounds.items() if bounds.constant.all()}
    if fixed and _outputs_reached(ir, fixed) != _outputs_reached(ir, set()):
        return replace(ir, notes=(*ir.notes, _UNTRAINED))

    shared = shared_weights(ir)
    layers = {node: layer for node, layer in layers.items() if node.input(1).data not in shared}
    families = _families(body, layers)
    _choose(families, layers, analysis)
    kept = {
        tensor: np.flatnonzero(family.keeps(channels_of(tensor)))
        for tensor, family in families.items()
        if not family.kept.all()
    }
    narrow = {t: replace(t, shape=(*t.shape[:-1], len(some))) for t, some in kept.items()}
    sources = dict(ir.sources)
    for tensor in narrow.keys() & sources.keys():
        sources[narrow[tensor]] = sources[tensor]._replace(channels=tuple(kept[tensor].tolist()))

    def narrowed(node: Node) -> Node:
        if not any(tensor in kept for tensor in (*node.inputs, *node.outputs)):
            return node
        if node in layers:
            inputs = _layer_inputs(node, layers[node], analysis.seen[node], families)
        else:
            wide = [t for t in channelwise_inputs(node) if t.data is not None]
            inputs = [
                t and (taken(t, -1, kept[node.output]) if t in wide else t) for t in node.inputs
            ]
        options = node.options
        if _is_depthwise(node) and node.input(0) not in kept:
            options = {**options, "depth_multiplier": len(kept[node.output])}
        return replace(
            node,
            options=options,
            inputs=tuple(t and narrow.get(t, t) for t in inputs),
            outputs=(narrow.get(node.output, node.output),),
        )

    nodes = {node: narrowed(node) for node in body.nodes}
    ir = replace(ir, main=replace(body, nodes=tuple(nodes.values())), sources=sources)
    why = "some channels are constant or unused"
    return with_fewer_macs(ir, "channels", why, ((node, nodes[node]) for node in layers))


def _outputs_reached(ir: Ir, fixed: set[Tensor]) -> set[Tensor]:
    """Returns the outputs that the model's inputs reach without passing through a fixed tensor."""
    by_tensor = readers(ir.main)
    reached, waiting = set(), list(ir.main.inputs)
    while waiting:
        if (tensor := waiting.pop()) not in reached and tensor not in fixed:
            reached.add(tensor)
            for node in by_tensor.get(tensor, ()):
                waiting += (*node.outputs, *(ir.state if node.bodies else ()))
    return reached & set(ir.main.outputs)


def _is_depthwise(node: Node) -> bool:
    return node.name == "DEPTHWISE_CONV_2D"


def _families(body: Body, layers: Mapping[Node, KnownLayer]) -> dict[Tensor, _Family]:
    families: dict[Tensor, _Family] = {}

    def family(tensor: Tensor) -> _Family:
        return families.setdefault(tensor, _Family([tensor], max(channels_of(tensor), 1)))

    def join(a: Tensor, b: Tensor) -> None:
        small, large = sorted((family(a), family(b)), key=lambda found: len(found.tensors))
        if small is not large:
            large.tensors += small.tensors
            large.period = math.gcd(large.period, small.period)
            families.update(dict.fromkeys(small.tensors, large))

    whole: list[Tensor | None] = [*body.inputs, *body.outputs]
    for node in body.nodes:
        if node not in layers:
            tied = channelwise_inputs(node)
            for tensor in (tensor for tensor in tied if tensor.data is None):
                join(tensor, node.output)
            whole += (tensor for tensor in node.inputs if tensor not in tied)
            whole += node.outputs if all(tensor.data is not None for tensor in tied) else ()
            continue
        source, _ = family(node.input(0)), family(node.output)
        if node.input(0).data is not None:
            whole.append(node.input(0))
        if not _is_depthwise(node):
            source.period = math.gcd(source.period, node.input(1).shape[-1])
        elif node.options["depth_multiplier"] == 1:
            join(node.input(0), node.output)
        else:
            whole += (node.input(0), None if channels_of(node.input(0)) == 1 else node.output)
    needed = {family(tensor) for tensor in whole if tensor}
    for found in set(families.values()):
        found.kept = np.full(found.period, found in needed)
    return families


def _choose(
    families: Mapping[Tensor, _Family], layers: dict[Node, KnownLayer], analysis: IntervalAnalysis
) -> None:
    """Keeps every channel that a kept one is computed from, so that all can be checked on TFLM."""
    live = {node: ~analysis.of(node.output).constant for node in layers}
    uses = {
        node: layer.weights.any(axis=1) & ~analysis.seen[node].constant
        for node, layer in layers.items()
        if not _is_depthwise(node)
    }
    distinct = set(families.values())

    def sweep(rounded: bool) -> bool:
        """Returns whether it kept more channels. Residual connections may need a further sweep."""
        before = sum(family.count for family in distinct)
        for node in reversed(layers):
            source, output = families[node.input(0)], families[node.output]
            if rounded:
                output.round_up(_multiple(node), output.of_any(live[node]))
            if node in uses:
                computed = output.keeps(len(live[node])) & live[node]
                source.kept |= source.of_any(uses[node][computed])
        return sum(family.count for family in distinct) > before

    for rounded in (False, True):
        while sweep(rounded):
            pass


def _multiple(node: Node) -> int:
    """Returns how many channels the engines work on at once."""
    return max(4, 2 * vectors_of(node).words)


def _layer_inputs(
    node: Node, layer: KnownLayer, seen: Bounds, families: Mapping[Tensor, _Family]
) -> list[Tensor | None]:
    source, weights, bias = node.input(0), node.input(1), node.optional(2)
    count, _, depth = layer.weights.shape
    outputs = np.flatnonzero(families[node.output].keeps(count))
    offsets = layer.bias
    if _is_depthwise(node):
        weights = taken(weights, -1, outputs, with_scales=True)
    else:
        inputs = families[source].keeps(depth)
        # Where a removed channel is not constant, any of its values gives the same outputs.
        stand_ins = np.where(inputs, 0, np.clip(0, seen.low, seen.high))
        offsets = offsets + layer.weights.sum(axis=1, dtype=np.int64) @ stand_ins
        weights = taken(
            weights, -2 if node.name == "FULLY_CONNECTED" else 0, outputs, with_scales=True
        )
        weights = taken(weights, -1, np.flatnonzero(inputs))
    if bias or offsets.any():
        total = layer.operands.rescale.sum
        data = offsets[outputs].astype(total).tobytes()
        bias = Tensor(bias.name if bias else "bias", total, (len(outputs),), data=data)
    return [source, weights, bias]
