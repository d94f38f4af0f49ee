"""A fully connected layer at the end of a chain. It keeps a running sum for each channel, and adds
the products of each band of its input as that arrives."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.lower import constant_like
from tmbench.compiler.lowering import Argument, Call, Node, Parameter
from tmbench.compiler.numerics.rescale import words
from tmbench.compiler.ops.common.weighted import weighted
from tmbench.compiler.schedule import costs
from tmbench.compiler.schedule.actions import Action, fill, own_store
from tmbench.compiler.schedule.stages import Stage, Store
from tmbench.model.graph import Tensor

_HEADER = "dense_sums.h"
# By the lanes of a dot product: the cycles of one product, with its loads.
_PRODUCT_CYCLES = {1: 6.0, 4: 2.5, 16: 0.3}
_CHANNEL_CYCLES = 12  # in each turn, to load and store a sum and to start its loop
_OUTPUT_CYCLES = 30
_SLOWER = 1.15  # at least, than the engine that would run the layer whole
_BLOCK = 4  # channels whose sums are in registers together


def running_sums(stage: Stage) -> tuple[Action, Action, Action]:
    """Clears the sums, takes a band in, and makes the output."""
    node, source = stage.node, stage.inputs[0]
    channels = node.output.size
    parameters, lanes, sum_type, tables = _constants(node)
    band = Tensor("band", node.input(0).type, (node.input(0).size // stage.turns,))
    # Each turn's weights are a row of a store, so that the pointer to them moves on with the turns.
    weights = _by_turns(node.input(1), channels, stage.turns, lanes)
    its_weights = Tensor("weights", weights.type, weights.shape[1:])
    weights_store = Store(weights, stage.turns, its_weights.nbytes, rolls=False)
    sums, output = Tensor("sums", sum_type, (channels,)), replace(node.output)
    own = {sums: own_store(sums)}

    take = Call(
        _HEADER, "take_products", {**parameters, "count": band.size}, (band, its_weights, sums)
    )
    finish = Call(_HEADER, "outputs_of_sums", parameters, (sums, *tables, output))
    products = channels * (band.size * _PRODUCT_CYCLES[lanes] + _CHANNEL_CYCLES)
    turn = costs.turn_cycles(node)
    whole = _SLOWER * costs.node_cycles(node)
    taking = max(costs.on_core(node, products), whole / stage.turns) + turn
    finishing = costs.on_core(node, channels * _OUTPUT_CYCLES) + turn
    kernel = vectors_of(node).family if lanes > 1 else "portable"
    return (
        Action(stage, (fill(sums, 0),), {}, costs.copy_cycles(node, sums.nbytes), own=own),
        Action(stage, (take,), {band: source, its_weights: weights_store}, taking, own=own),
        Action(stage, (finish,), {output: stage.output}, finishing, kernel, output, own),
    )


@lru_cache(maxsize=4)  # one for each height of band
def _by_turns(weights: Tensor, channels: int, turns: int, lanes: int) -> Tensor:
    """For each turn, its weights in the order in which the kernel reads them. Flash is quickest
    when it is read straight through."""
    parts = []
    by_turn = weights.values.reshape(channels, turns, -1).swapaxes(0, 1)
    whole = by_turn.shape[2] // lanes * lanes
    for block in np.split(by_turn, range(_BLOCK, channels, _BLOCK), axis=1):
        vectors = block[:, :, :whole].reshape(turns, block.shape[1], whole // lanes, lanes)
        parts += [vectors.swapaxes(1, 2), block[:, :, whole:]]
    packed = np.hstack([part.reshape(turns, part.size // turns) for part in parts])
    return constant_like(replace(weights, shape=packed.shape, shape_signature=None), packed)


@lru_cache(maxsize=1)  # many chains that end in one node are tried
def _constants(node: Node) -> tuple[dict[str, Parameter], int, str, tuple[Argument, Argument]]:
    """The kernels' parameters, their lanes, the type of the sums, and the biases and scales."""
    channels = range(node.output.size)
    layer = weighted(node, node.input(0), len(channels), node.optional(2))
    rescale, bias, lanes = layer.rescale, layer.plain_bias(channels), 1
    if layer.foldable:
        rescale, folded = layer.folded(layer.weights.values.reshape(len(channels), -1), channels)
        bias, lanes = words(folded), vectors_of(node).dots.get("int8", 1)
    scales = None
    if rescale.scales is not None:
        scales = words(rescale.scalar_columns()[: 1 if rescale.uniform else None])
    parameters: dict[str, Parameter] = {
        **layer.parameters(rescale.sum, layer.foldable),
        **rescale.parameters(),
        "lanes": lanes,
        "channels": len(channels),
        "block": _BLOCK,
        "has_bias": bias is not None,
        "scale_words": 0 if rescale.uniform else 2,
    }
    return parameters, lanes, rescale.sum, (bias, scales)
