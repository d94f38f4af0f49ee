"""int8 convolution with 3x3 taps by Winograd's method, for cores with 32 registers."""

from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.scalar_cores import scalar_core
from tmbench.compiler.engines.common.scalar_outputs import outputs_of
from tmbench.compiler.engines.common.scratch import best_in_ample_room
from tmbench.compiler.engines.common.tiles import padded
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words

_NAME = "scalar_winograd"
_SUMS = 256  # 16 for each of four squares and four channels
# The most input channels. A sum needs 1,800 to pass 2**31, and the scratch allows far fewer.
_DEEPEST = 1024


def _across(work: Product) -> int:
    return -(-work.layout.window.x.outputs // 2)


def _all_squares(work: Product) -> int:
    window = work.layout.window
    return window.batches * -(-window.y.outputs // 2) * _across(work)


def _values(work: Product, squares: int) -> int:
    """Returns the int16 values in scratch: a strip's transformed inputs, four channels' transformed
    weights, and 64 more that the loop points to."""
    return 16 * work.layout.tap_depth * (squares + 4) + 64


def _scratch_bytes(work: Product, squares: int) -> int:
    return 2 * _values(work, squares) + 4 * _SUMS


def _cycles(work: Product, squares: int) -> float:
    """For each of 16 points, four squares and four channels take 40.7 cycles for each input channel
    and 42 to clear and store their sums. For each input channel, a square takes 76 to transform,
    and a channel's weights take 54 in each strip. A square takes 60 in calls, and for each channel
    66 beside its outputs."""
    depth, channels, total = work.layout.tap_depth, len(work.channels), _all_squares(work)
    products = -(-total // 4) * -(-channels // 4) * 16 * (40.7 * depth + 42)
    transforms = total * (76 * depth + 60) + -(-total // squares) * channels * depth * 54
    return products + transforms + total * channels * (66 + 4 * scalar_core(work).output)


def _squares(work: Product) -> int | None:
    """Returns how many squares of 2x2 outputs form a strip."""
    counts = range(4, min(_all_squares(work) + 4, 65), 4)
    return best_in_ample_room(work, counts, _cycles, lambda count: _scratch_bytes(work, count))


def _accepts(work: Product) -> bool:
    layout = work.layout
    return (
        scalar_core(work).riscv
        and work.foldable
        and all(
            (a.taps, a.stride, a.dilation) == (3, 1, 1) for a in (layout.window.y, layout.window.x)
        )
        and (layout.groups, layout.line_step, layout.pixel_step) == (1, 0, layout.tap_depth)
        and layout.tap_depth % 4 == 0
        and layout.tap_depth <= _DEEPEST
        and _squares(work) is not None
    )


def _plan(work: Product) -> Plan:
    assert work.matrix is not None
    layout, squares, outputs = work.layout, _squares(work) or 4, outputs_of(work)
    # [block, channel, tap, input channel] to [block, input channel, channel, tap]
    blocks = padded(work.matrix, 4, 1)
    order = blocks.reshape(-1, 4, 9, layout.tap_depth).transpose(0, 3, 1, 2).ravel()
    parameters: dict[str, Parameter] = {
        **layout.parameters(),
        **work.rescale.parameters(),
        **outputs.parameters(),
        "padding": work.layer.input_zero,
        "tap_depth": layout.tap_depth,
        "channels": len(work.channels),
        "output_step": layout.output_step,
        "squares": squares,
    }
    arguments = (
        *(work.source, Packed(work.layer.weights, order)),
        *(words(outputs.bias), words(outputs.scales)),
        *(Scratch(_values(work, squares), "int16"), Scratch(_SUMS, "int32")),
        work.to,
    )
    strips = -(-_all_squares(work) // squares)
    call = Call(header(_NAME), "convolve_scalar_winograd", parameters, arguments, passes=strips)
    lead = layout.window.lead(layout.output_step, layout.pixel_step, whole_lines=True)
    if strips > 1 and squares % _across(work):
        lead += 2 * layout.output_line  # it writes to two lines whose inputs it has yet to finish
    return Plan((call,), lead)


def _cost(work: Product) -> float:
    return _cycles(work, _squares(work) or 4)


ENGINE: Engine[Product] = Engine(_NAME, Product, "portable", _accepts, _cost, _plan)
