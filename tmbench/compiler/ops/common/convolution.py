"""Hands the work of a layer with weights to the engine that suits it."""

from collections.abc import Sequence

import numpy as np

from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.engines.common.work import Product, Weighted, Work
from tmbench.compiler.engines.table import choose, plan_of
from tmbench.compiler.lowering import Call, Lowered, Node, Scratch, View, channel_blocks
from tmbench.model.graph import Array, Tensor

_WIDEST_BLOCK = 4  # channels; blocks that are a multiple of this suit every engine


def lower_work(work: Work, source: Tensor | None = None) -> Lowered:
    """Lowers the work with the engine that suits it best.

    Pass `source` only if the work is the whole layer. The output may then overlap that input.
    """
    engine = choose(work)
    plan = plan_of(engine, work)
    leads = {}
    if source and plan.lead is not None and source not in (work.layer.weights, work.layer.bias):
        leads[source] = plan.lead
    return Lowered(plan.calls, engine.needs, leads, cycles=round(engine.cost(work)))


def in_turn(parts: Sequence[Lowered]) -> Lowered:
    """Joins parts that run one after another. The report names the last part's kernel."""
    calls = tuple(call for part in parts for call in part.calls)
    return Lowered(calls, parts[-1].kernel, cycles=sum(part.cycles for part in parts))


def lower_convolution(
    node: Node, layer: Weighted, layout: Layout, matrix: Array | None = None
) -> Lowered:
    """Lowers a whole layer, from input 0 to the output.

    Pass `matrix`, the flat indices of each channel's weights, if the tensor does not simply hold
    them one channel after another.
    """
    source, weights, output = node.input(0), layer.weights, node.output
    channels = layout.output_step
    blocks = [range(channels)]
    if matrix is None and weights.data is not None:
        matrix = np.arange(weights.size, dtype=np.int32).reshape(-1, layout.depth)
        if layout.groups == 1 and weights.shape[0] == channels:
            blocks = channel_blocks(weights, _WIDEST_BLOCK, node.cpu.most_weights)

    def product(block: range) -> Product:
        part = None if matrix is None else matrix[block.start : block.stop]
        return Product(node, layer, block, part, source, View(output, block.start), layout, weights)

    if len(blocks) == 1 and layout.groups == 1:
        return lower_work(product(blocks[0]), source)
    return in_turn([lower_work(product(block)) for block in blocks])


def rearranged(
    source: Tensor, start: int, shape: tuple[int, ...], steps: tuple[int, ...]
) -> tuple[Lowered, Scratch]:
    """Returns a call that copies a strided view with four axes, and the scratch that it fills."""
    scratch = Scratch(int(np.prod(shape)), source.type)
    parameters = {"shape": shape, "steps": steps}
    call = Call("conv.h", "rearrange", parameters, (View(source, start), scratch))
    return Lowered((call,)), scratch
