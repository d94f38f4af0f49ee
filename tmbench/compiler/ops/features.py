"""The Signal operators around the FFT, which turn a frame of audio into features."""

import numpy as np

from tmbench.compiler.lowering import Call, Lowered, Node, Op, Parameter, require
from tmbench.compiler.ops.common.checks import (
    expect_output,
    expect_outputs,
    expect_shape,
    expect_type,
    inputs_of,
    integers,
)
from tmbench.compiler.ops.common.custom import option, state_of
from tmbench.compiler.ops.common.elementwise import (
    Effort,
    binary,
    clamp_parameters,
    elementwise_leads,
)
from tmbench.model.graph import Array

_HEADER = "features.h"
_INT32_RANGE = -(2**31), 2**31 - 1
_GAIN_ENTRIES = 125  # the gains for 0, 1 and 2, and then a parabola for each further bit


def _window(node: Node) -> Lowered:
    source, weights = inputs_of(node, 2)
    expect_type(weights, "int16")
    output = expect_output(node, source.shape, "int16")
    parameters = clamp_parameters(output) | {"shift": option(node, "shift", 0, 31)}
    return binary(node, _HEADER, "Window", parameters, effort=Effort.LIGHT)


def _auto_scale(node: Node) -> Lowered:
    (source,) = inputs_of(node, 1)
    output, bits = expect_outputs(node, (source.shape, "int16"), ([], "int32"))
    call = Call(_HEADER, "auto_scale", {}, (source, output, source.size, bits))
    return Lowered((call,), leads=elementwise_leads(output, source))


def _energy(node: Node) -> Lowered:
    (source,), output = inputs_of(node, 1), node.output
    expect_type(output, "uint32")
    end = option(node, "end_index", 0, min(source.size // 2, output.size))
    start = min(option(node, "start_index"), end)
    call = Call(_HEADER, "energy", {}, (source, output, start, end, output.size))
    return Lowered((call,), leads={source: 0} if source.data is None else {})


def _filter_bank(node: Node) -> Lowered:
    """A channel's weights form a triangle, whose two slopes TFLM stores in separate bands. They
    are joined here, so that the kernel reads one run of weights for each channel."""
    source, *tables = inputs_of(node, 6)
    for table in tables:
        expect_type(table, "int16")
    channels = option(node, "num_channels", 1)
    output = expect_output(node, [channels], "uint64")
    falling, rising, *columns = (integers(node, position) for position in range(1, 6))
    bands = list(zip(*columns, strict=False))
    require(len(bands) > channels, f"it has {len(bands)} bands for {channels} channels")
    runs, weights = [], []
    for channel in range(channels):
        row = np.zeros(source.size, np.int64)
        for slope, (start, first, width) in zip((rising, falling), bands[channel:], strict=False):
            require(min(start, first, width) >= 0, "a band has a negative start or width")
            require(first + width <= len(slope), "a band reaches past its weights")
            part = np.trim_zeros(np.array(slope[first : first + width], np.int64), "b")
            require(start + part.size <= source.size, "a band reaches past its input")
            row[start : start + part.size] += part
        used = np.trim_zeros(row)
        runs.append((int(np.argmax(row != 0)), used.size))
        weights += used.tolist()
    packed = np.array(weights or [0], np.uint16 if min(weights, default=0) >= 0 else np.int32)
    arguments = source, np.array(runs, np.uint16), packed, channels, output
    return Lowered((Call(_HEADER, "filter_bank", {}, arguments),))


def _square_root(node: Node) -> Lowered:
    source, bits = inputs_of(node, 2)
    expect_type(bits, "int32")
    expect_shape(node, bits, [])
    output = expect_output(node, source.shape, "uint32")
    call = Call(_HEADER, "square_roots", {}, (source, bits, output, output.size))
    return Lowered((call,), leads=elementwise_leads(output, source))


def _spectral_subtraction(node: Node) -> Lowered:
    source = node.input(0)
    (noise,) = state_of(node, 1, 1)
    expect_shape(node, source, [option(node, "num_channels")])
    output, estimate = expect_outputs(node, *[(source.shape, "uint32")] * 2)
    sides = "", "alternate_"
    parameters: dict[str, Parameter] = {
        "channels": source.size,
        "new_shares": tuple(option(node, f"{side}smoothing", *_INT32_RANGE) for side in sides),
        "old_shares": tuple(
            option(node, f"{side}one_minus_smoothing", *_INT32_RANGE) for side in sides
        ),
        "least_share": option(node, "min_signal_remaining", *_INT32_RANGE),
        "share_bits": option(node, "spectral_subtraction_bits", 0, 63),
        "noise_bits": option(node, "smoothing_bits", 0, 31),
        "clamps": bool(option(node, "clamping")),
    }
    call = Call(_HEADER, "subtract_noise", parameters, (source, noise, output, estimate))
    return Lowered((call,), leads=elementwise_leads(output, source))


def _pcan(node: Node) -> Lowered:
    source, noise, gains = inputs_of(node, 3)
    expect_type(noise, "uint32")
    expect_shape(node, noise, source.shape)
    expect_type(gains, "int16")
    require(gains.size >= _GAIN_ENTRIES, f"it has {gains.size} gains instead of {_GAIN_ENTRIES}")
    output = expect_output(node, source.shape, "uint32")
    arguments = source, noise, gains, output, output.size
    call = Call(_HEADER, "control_gain", {"shift": option(node, "snr_shift", 0, 63)}, arguments)
    return Lowered((call,), leads=elementwise_leads(output, source, noise))


def _log2_corrections() -> Array:
    """Returns log2(1 + x) - x, with 16 fractional bits, at 129 points from 0 to 1."""
    x = np.arange(129) / 128
    return np.asarray(np.round(65536 * (np.log2(1 + x) - x)), np.uint16)


def _log(node: Node) -> Lowered:
    (source,) = inputs_of(node, 1)
    output = expect_output(node, source.shape, "int16")
    parameters = {
        "bits": option(node, "input_correction_bits", 0, 31),
        "scale": option(node, "output_scale", *_INT32_RANGE),
    }
    call = Call(
        _HEADER, "logarithms", parameters, (source, _log2_corrections(), output, output.size)
    )
    return Lowered((call,), leads=elementwise_leads(output, source))


_INT16, _UINT32 = ("int16",), ("uint32",)

OPS = {
    "SignalEnergy": Op(
        _energy,
        _INT16,
        note="Outputs outside the range from start_index to end_index are 0.",
        custom=True,
    ),
    "SignalFftAutoScale": Op(_auto_scale, _INT16, custom=True),
    "SignalFilterBank": Op(_filter_bank, _UINT32, custom=True),
    "SignalFilterBankLog": Op(_log, _UINT32, custom=True),
    "SignalFilterBankSpectralSubtraction": Op(_spectral_subtraction, _UINT32, custom=True),
    "SignalFilterBankSquareRoot": Op(_square_root, ("uint64",), custom=True),
    "SignalPCAN": Op(_pcan, _UINT32, custom=True),
    "SignalWindow": Op(_window, _INT16, custom=True),
}
