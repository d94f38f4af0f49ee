"""int8 depthwise convolution with 3x3 taps, for cores with 32 registers."""

from collections.abc import Callable
from typing import TypeVar

from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.scalar_cores import scalar_core
from tmbench.compiler.engines.common.scalar_outputs import outputs_of
from tmbench.compiler.engines.common.work import Depthwise, Product, Work
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words

T = TypeVar("T")

_NAME = "scalar_3x3"
_WIDEST_UNROLLED, _WIDE = 6, 20  # both are pixels in a line


def _as_depthwise(work: Work) -> Depthwise | None:
    """A convolution of a one-channel image is a depthwise one, with a multiplier."""
    if not isinstance(work, Product):
        return work if isinstance(work, Depthwise) and work.multiplier == 1 else None
    layout, channels = work.layout, len(work.channels)
    if (layout.pixel_step, layout.output_step, layout.line_step) != (1, channels, 0):
        return None
    common = work.node, work.layer, work.channels, work.matrix, work.source, work.to
    return Depthwise(*common, layout.window, channels)


def _accepts(work: Depthwise) -> bool:
    y, x = work.window.y, work.window.x
    return (
        scalar_core(work).riscv
        and not work.node.cpu.lean
        and work.foldable
        and all((axis.taps, axis.dilation) == (3, 1) and axis.stride <= 2 for axis in (y, x))
        and x.pad <= 1
        and x.reach - x.pad <= x.size + 1
    )


def _lines(work: Depthwise) -> int:
    """It makes two lines at once, which share inputs and the loads of each channel's constants."""
    return min(work.window.y.outputs, 2)


def _together(work: Depthwise) -> int:
    """Returns the pixels in one turn of the loop along a line. The last ones follow the loop."""
    width = work.window.x.outputs
    return width if width <= _WIDEST_UNROLLED else 4 if width >= _WIDE else 2


def _plan(work: Depthwise) -> Plan:
    assert work.matrix is not None
    window, channels, outputs = work.window, len(work.channels), outputs_of(work)
    inputs = channels // work.multiplier
    parameters: dict[str, Parameter] = {
        **work.rescale.parameters(),
        **outputs.parameters(),
        **window.parameters(),
        "padding": work.layer.input_zero,
        "channels": channels,
        "input_channels": inputs,
        "lines": _lines(work),
        "together": _together(work),
    }
    arguments = (
        *(work.source, Packed(work.layer.weights, work.matrix.ravel())),
        *(words(outputs.bias), words(outputs.scales)),
        Scratch(window.x.size * inputs) if window.y.padded else None,
        work.to,
    )
    # It still reads the inputs of its lines after it has written all but one of their channels.
    lead = window.lead(channels, inputs, whole_lines=True)
    lead += _lines(work) * window.x.outputs * channels
    return Plan((Call(header(_NAME), "depthwise_scalar_3x3", parameters, arguments),), lead)


def _cost(work: Depthwise) -> float:
    """An output takes 18 cycles to multiply and add. Its lines share the loads of each column, 8
    for each turn of the loop, and 30 to start a channel."""
    window, lines = work.window, _lines(work)
    y, x = window.y, window.x
    loads = ((lines - 1) * y.stride + 3) * x.size
    sweeps = window.batches * -(-y.outputs // lines)
    sweep = loads + 8 * ((x.outputs - 1) // _together(work)) + 30
    channel = sweeps * sweep + window.pixels * (18 + scalar_core(work).output)
    return len(work.channels) * channel


def _taking_any_work(function: Callable[[Depthwise], T]) -> Callable[[Work], T]:
    def converted(work: Work) -> T:
        depthwise = _as_depthwise(work)
        assert depthwise is not None
        return function(depthwise)

    return converted


ENGINE: Engine[Work] = Engine(
    _NAME,
    Work,
    "portable",
    lambda work: (depthwise := _as_depthwise(work)) is not None and _accepts(depthwise),
    _taking_any_work(_cost),
    _taking_any_work(_plan),
)
