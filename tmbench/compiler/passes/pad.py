"""Lets a convolution or a maximum pool add its own padding, in place of a PAD before it."""

from dataclasses import replace

from tmbench.compiler.binding import scratch_bytes
from tmbench.compiler.ir import Ir, in_every_body, touches_state
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Body, Node
from tmbench.compiler.numerics.quantization import zero_point
from tmbench.compiler.ops.common.elementwise import clamp_parameters
from tmbench.compiler.ops.common.sliding import convolution_window
from tmbench.compiler.passes.common.fusing import Links, standing_for, with_nodes
from tmbench.compiler.passes.common.layers import CONVOLUTIONS
from tmbench.compiler.schedule.costs import node_cycles
from tmbench.model.graph import Array, Tensor

# With smaller pixels, copying the whole input is quicker than testing each tap against the border.
_LEAST_PIXEL_BYTES = 8


def pad(ir: Ir) -> Ir:
    return in_every_body(ir, _without_pads)


def _without_pads(body: Body) -> Body:
    links = Links(body)
    instead: dict[Node, Node | None] = {}
    for node in body.nodes:
        if node.name in (*CONVOLUTIONS, "MAX_POOL_2D") and not node.custom:
            instead |= _fused(node, links)
    return with_nodes(body, instead)


def _fused(node: Node, links: Links) -> dict[Node, Node | None]:
    padded = node.input(0)
    border = links.private_writer(padded, "PAD", "PADV2")
    if border is None or touches_state(border) or padded in node.inputs[1:]:
        return {}
    source, margins = border.input(0), border.constant(1).reshape(-1, 2)
    alike = source.quantization == padded.quantization and not margins[[0, 3]].any()
    if not (alike and source.size and source.data is None and _pads_alike(node, border)):
        return {}
    if (padding := _padding(node, margins)) is None:
        return {}
    fused = replace(
        standing_for(node, border),
        options={**node.options, "padding": padding},
        inputs=(source, *node.inputs[1:]),
    )
    return {border: None, node: fused} if _pays(fused, node, border) else {}


def _pays(fused: Node, node: Node, border: Node) -> bool:
    """Whether the fused node is no slower than the two, and needs no more scratch."""
    if node.input(0).shape[3] * node.input(0).dtype.itemsize < _LEAST_PIXEL_BYTES:
        return False
    before, after = (scratch_bytes(lowered(each).calls) for each in (node, fused))
    return after <= before and node_cycles(fused) <= node_cycles(node) + node_cycles(border)


def _pads_alike(node: Node, border: Node) -> bool:
    """Whether the node's own padding has the same effect as the PAD's value."""

    def zero(tensor: Tensor) -> float:
        return zero_point(tensor) if tensor.type == "int8" else 0

    value = zero(border.output)
    if given := border.optional(2):
        if given.data is None:
            return False
        value = given.values.item()
    if node.name in CONVOLUTIONS:
        return value == zero(node.input(0))
    least = clamp_parameters(node.output, node.options["fused_activation_function"])["low"]
    return bool(value <= least)


def _padding(node: Node, margins: Array) -> tuple[tuple[int, int], ...] | None:
    """Returns the node's own padding plus the margins, or None if a window would be all padding."""
    options, both = node.options, margins[1:3].astype(int)
    if node.name in CONVOLUTIONS:
        window = convolution_window(node, node.output.shape[3])
        axes = window.y, window.x
        both += [(axis.pad, max(axis.reach - axis.pad - axis.size, 0)) for axis in axes]
        spans = [(axis.taps - 1) * axis.dilation + 1 for axis in axes]
    elif options["padding"] == "VALID":
        spans = [options["filter_height"], options["filter_width"]]
    else:
        return None
    fits = (both.max(axis=1) < spans).all()
    return tuple((before, after) for before, after in both.tolist()) if fits else None
