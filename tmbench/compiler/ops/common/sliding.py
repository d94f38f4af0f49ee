"""Reads a convolution's window from its options."""

from tmbench.compiler.engines.common.window import Axis, Window
from tmbench.compiler.lowering import Node, require
from tmbench.model.graph import Tensor
from tmbench.model.operators.shapes import window_places

_WIDEST_WINDOW = 2**15


def window_axis(
    padding: str | tuple[int, int], size: int, taps: int, stride: int, dilation: int = 1
) -> Axis:
    """Returns how a window moves along one axis. `padding` is SAME, VALID, or the number of
    pixels to add before and after."""
    require(stride > 0 and dilation > 0, "its strides and dilations must be at least 1")
    span = (taps - 1) * dilation + 1
    require(span <= _WIDEST_WINDOW, f"its window spans {span} pixels")
    is_known = isinstance(padding, tuple) or padding in ("SAME", "VALID")
    require(is_known, f"its padding is {padding}")
    outputs, pad = window_places(padding, size, span, stride)
    return Axis(size, outputs, taps, stride if outputs > 1 else 1, dilation if taps > 1 else 1, pad)


def require_images(*tensors: Tensor) -> None:
    for tensor in tensors:
        require(len(tensor.shape) == 4, f"{tensor.name!r} has shape {tensor.shape}, not four axes")


def convolution_window(node: Node, channels: int) -> Window:
    """Returns the node's window, and checks that it gives the output's shape.

    A pass may set the padding to ((top, bottom), (left, right)).
    """
    source, weights, options = node.input(0), node.input(1), node.options
    padding = options["padding"]
    y, x = (
        window_axis(
            padding[axis - 1] if isinstance(padding, tuple) else padding,
            source.shape[axis],
            weights.shape[axis],
            options[f"stride_{name}"],
            options[f"dilation_{name}_factor"],
        )
        for axis, name in ((1, "h"), (2, "w"))
    )
    expected = (source.shape[0], y.outputs, x.outputs, channels)
    require(
        node.output.shape == expected,
        f"its output has shape {node.output.shape}, but its input and weights give {expected}",
    )
    return Window(source.shape[0], y, x)
