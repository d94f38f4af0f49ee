"""int8 depthwise convolution by 3x3 with the DSP extension, one channel at a time."""

import numpy as np

from tmbench.compiler.engines.assembly.dsp_3x3 import Band, filter_lines
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.pipelines import chains_loads
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Assembly, Call, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words
from tmbench.compiler.numerics.short_rescale import ShortRescale, with_addends_below

# A band is some lines of the output. A taller one takes more RAM, but loads the weights less often.
_BAND_PIXELS = 32
_BAND_BYTES, _LEAN_BAND_BYTES = 3072, 1024
_FARTHEST = 2**20  # bytes from the input's pointer that the loop can load from


def _accepts(work: Depthwise) -> bool:
    y, x = work.window.y, work.window.x
    return (
        work.foldable
        and work.layer.weights.lookup is None
        and work.rescale.shifts_right
        and work.multiplier < 256
        and all(a.taps == 3 and a.dilation == 1 and a.size > 1 for a in (y, x))
        and all(a.pad <= 1 and a.reach - a.pad <= a.size + 1 for a in (y, x))
        and x.stride <= 2
        and 3 * x.size * len(work.channels) < _FARTHEST
    )


def _band(work: Depthwise) -> int:
    """Returns how many lines of one channel are computed before the next channel's."""
    width, lines = work.window.x.outputs, max(len(work.window.y.inside), 1)
    room = _LEAN_BAND_BYTES if work.node.cpu.lean else _BAND_BYTES
    most = max(min(-(-_BAND_PIXELS // width), room // (width * len(work.channels))), 1)
    return -(-lines // -(-lines // most))


def _via_scratch(work: Depthwise) -> bool:
    """Whether outputs go through scratch, so that they can overwrite inputs."""
    return work.window.batches * work.window.y.outputs > 2 * _band(work)


def _cost(work: Depthwise) -> float:
    """An output takes 12 cycles to multiply, rescale and store, 5 to load each column that it moves
    on by, and 0.7 to be moved if it goes through scratch. A line takes 14 to start and end, and a
    band 45 to load and widen a channel's weights."""
    window, inside = work.window, len(work.window.y.inside)
    bands = -(-inside // _band(work)) + window.y.outputs - inside
    line = window.x.outputs * (12 + 0.7 * _via_scratch(work) + 5 * window.x.stride) + 14
    return window.batches * len(work.channels) * (window.y.outputs * line + 45 * bands)


def _short_rescale(work: Depthwise) -> ShortRescale | None:
    """Each addend shares a register with the last weight, so its upper half must be that weight."""
    assert work.values is not None
    last = work.values[:, 8].astype(np.int64)
    found = with_addends_below(*work.folded(), work.values, last << 16 | 0xFFFF)
    return found if found and np.array_equal(found.addends >> 16, last) else None


def _inner_loops(work: Depthwise, shift: int | None) -> dict[str, Assembly]:
    """The first and the last line have loops of their own if some of their taps are padding."""
    inside, channels = work.window.y.inside, len(work.channels)
    taps = {"inner_lines": range(3)}
    if inside.start > 0:
        taps["top_line"] = range(1, 3)
    if inside.stop < work.window.y.outputs:
        taps["bottom_line"] = range(2)
    return {
        name: filter_lines(
            Band(
                DspOutput(work.rescale),
                shift,
                chained=chains_loads(work),
                window=work.window,
                inputs=channels // work.multiplier,
                outputs=channels,
                padding=work.layer.input_zero,
                taps_y=taps_y,
                many_lines=len(taps_y) == 3 and _band(work) > 1,
            )
        )
        for name, taps_y in taps.items()
    }


def _plan(work: Depthwise) -> Plan:
    assert work.values is not None
    window, channels, inside = work.window, len(work.channels), work.window.y.inside
    rescale, bias = work.folded()
    if short := _short_rescale(work):
        bias, multipliers, last = short.offsets, short.multipliers, short.addends
    else:
        multipliers, shifts = rescale.dsp_columns().T
        last = work.values[:, 8].astype(np.int64) << 16 | shifts
    weights = np.ascontiguousarray(work.values[:, [0, 1, 3, 4, 2, 6, 5, 7]], np.int8).view(np.int32)
    table = np.column_stack([bias, weights, last, multipliers])
    table = words(table.reshape(-1, work.multiplier, table.shape[1]).swapaxes(0, 1))
    band = _band(work)
    parameters: dict[str, Parameter] = {
        **window.parameters(),
        **rescale.parameters(),
        "channels": channels,
        "multiplier": work.multiplier,
        "first_inside": inside.start,
        "end_inside": inside.stop,
        **_inner_loops(work, short.shift if short else None),
        "band": band,
        "via_scratch": _via_scratch(work),
    }
    line = window.x.outputs * channels
    scratch = Scratch(band * line) if _via_scratch(work) else None
    arguments = (work.source, table, scratch, work.to)
    call = Call(header(ENGINE.name), "Dsp3x3::filter", parameters, arguments)
    return Plan(
        (call,),
        window.lead(channels, channels // work.multiplier, whole_lines=True) if scratch else None,
    )


ENGINE: Engine[Depthwise] = Engine("dsp_3x3", Depthwise, "dsp", _accepts, _cost, _plan)
