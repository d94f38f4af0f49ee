"""Converts the user's arrays to the bytes of an input tensor."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from tmbench.base.errors import InputError
from tmbench.model.graph import Array, Tensor
from tmbench.model.samples.outputs import is_quantized, quantized_levels

Kind = Literal["array", "image", "audio", "table"]

_CLIPPING_WORTH_A_NOTE = 0.01
PCM_FULL_SCALE = 32768
_WIDEST_WAVEFORM = 2  # an input with a wider range was not trained on audio from -1 to 1


def describe(tensor: Tensor) -> str:
    return f"the input {tensor.name!r} is {tensor.type} {list(tensor.shape)}"


def _without_ones(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length != 1]


class Converter:
    """Real values become `(value - mean) * scale`, and are then quantised for the tensor."""

    def __init__(self, mean: Sequence[float], scale: Sequence[float]):
        self._mean, self._scale = mean or (0.0,), scale or (1.0,)
        self._explicit = bool(mean or scale)
        self._assumptions: dict[str, None] = {}
        self._quantized: Counter[Tensor] = Counter()
        self._clipped: Counter[Tensor] = Counter()

    def samples(
        self, array: Array, tensor: Tensor, source: str, kind: Kind, columns: Array | None = None
    ) -> list[bytes]:
        """`array` is one sample, or several along its first axis. Axes of length 1 are ignored.

        For a table, `columns` says from which column each of the tensor's elements comes.
        """
        wanted = _without_ones(tensor.shape)
        if _without_ones(array.shape) == wanted:
            count = 1
        elif array.size and array.ndim and _without_ones(array.shape[1:]) == wanted:
            count = len(array)
        else:
            raise InputError(
                f"{source} has the shape {list(array.shape)}, but {describe(tensor)}. "
                "Give that shape, or several samples along a first axis."
            )
        array = array.reshape(count, *tensor.shape)
        if kind == "array" and array.dtype.name == tensor.type and array.dtype.kind != "f":
            values = self._unchanged(array, tensor)
        elif kind == "image" and not self._explicit:
            values = self._pixels(array, tensor, source)
        elif kind == "audio" and not self._explicit:
            values = self._waveform(array, tensor, source)
        else:
            if kind == "table" and not self._explicit:
                self._check_whole_numbers(array, tensor, source)
            values = self._values(array, tensor, source, columns)
        return [values[index : index + 1].astype(tensor.dtype).tobytes() for index in range(count)]

    def notes(self) -> list[str]:
        notes = list(self._assumptions)
        for tensor, clipped in self._clipped.items():
            share = clipped / max(self._quantized[tensor], 1)
            if share >= _CLIPPING_WORTH_A_NOTE:
                low, high = _real_range(tensor)
                notes.append(
                    f"{share:.0%} of the values for the input {tensor.name!r} lie outside its "
                    f"range of {low:.4g} to {high:.4g} and were clipped. Check --mean and --scale."
                )
        return notes

    def _unchanged(self, array: Array, tensor: Tensor) -> Array:
        if self._explicit:
            self._assumptions[
                f"--mean and --scale were not applied to the {tensor.type} values for the input "
                f"{tensor.name!r}: integers of an input's own type go in unchanged."
            ] = None
        return array

    def _check_whole_numbers(self, array: Array, tensor: Tensor, source: str) -> None:
        """Refuses whole numbers that may be quantised already. Text has no type that would tell."""
        if not is_quantized(tensor) or (array % 1).any():
            return
        limits, (low, high) = np.iinfo(tensor.dtype), _real_range(tensor)
        could_be_levels = limits.min <= array.min() and array.max() <= limits.max
        if could_be_levels and (array.min() < low - 1 or array.max() > high + 1):
            raise InputError(
                f"{source} holds whole numbers outside {low:.4g} to {high:.4g}, the range of the "
                f"input {tensor.name!r}. If they are quantised already, save them as "
                f"{tensor.type} in a .npy file. If they are real values, give --scale (1 will do)."
            )
        self._assumptions["Whole numbers in text were read as real values, and quantised."] = None

    def _waveform(self, pcm: Array, tensor: Tensor, source: str) -> Array:
        if not is_quantized(tensor) and tensor.type == "int16":
            if np.abs(pcm).max() > PCM_FULL_SCALE:
                self._assumptions["Audio beyond -1 to 1 was clipped to 16-bit PCM."] = None
            return np.asarray(np.floor(pcm).clip(-PCM_FULL_SCALE, PCM_FULL_SCALE - 1))
        if tensor.dtype.kind == "f" or (
            is_quantized(tensor) and max(map(abs, _real_range(tensor))) <= _WIDEST_WAVEFORM
        ):
            self._assumptions["Audio was read as -1 to 1. --scale 1 reads it as 16-bit PCM."] = None
            real = (pcm / PCM_FULL_SCALE).astype(np.float32)
            return self._quantize(real, tensor, source) if is_quantized(tensor) else real
        raise InputError(
            f"{source} is audio, and {describe(tensor)}, which does not tell how it is scaled. "
            "If that is a spectrogram, give the model that computes it with --front-end. "
            "Otherwise give --scale 1 for 16-bit PCM, or --scale 1/32768 for -1 to 1."
        )

    def _pixels(self, pixels: Array, tensor: Tensor, source: str) -> Array:
        if tensor.type in ("int8", "uint8"):
            if is_quantized(tensor):
                low, high = _real_range(tensor)
                self._assume(f"Pixels of 0 to 255 were read as {low:.3g} to {high:.3g}", tensor)
            return pixels.astype(np.int16) + np.iinfo(tensor.dtype).min
        if tensor.dtype.kind != "f" and not is_quantized(tensor):
            return _exactly(pixels, tensor, source)
        raise InputError(
            f"{source} is an image, and {describe(tensor)}, which does not tell how pixels are "
            "scaled. Give --scale 1/255 for 0 to 1, --mean 127.5 --scale 1/127.5 for -1 to 1, "
            "or --scale 1 for 0 to 255."
        )

    def _assume(self, what: str, tensor: Tensor) -> None:
        note = f"{what}, the range of the input {tensor.name!r}. --mean and --scale change that."
        self._assumptions[note] = None

    def _values(self, array: Array, tensor: Tensor, source: str, columns: Array | None) -> Array:
        takes_reals = is_quantized(tensor) or tensor.dtype.kind == "f"
        if array.dtype.name == tensor.type and not self._explicit:
            return array
        if array.dtype.kind not in "biuf":
            raise InputError(f"{source} holds {array.dtype.name}, but {describe(tensor)}.")
        if not takes_reals:
            if self._explicit:
                self._assumptions[
                    f"--mean and --scale were not applied to the input {tensor.name!r}, which has "
                    "no scale."
                ] = None
            return _exactly(array, tensor, source)
        if array.dtype.kind != "f" and not self._explicit:
            raise InputError(
                f"{source} holds {array.dtype.name}, but {describe(tensor)}. Save it as "
                f"{tensor.type} to pass it unchanged, or give --scale (1 will do) to have it "
                "read as real values."
            )
        mean = _per_channel(self._mean, tensor, columns, "--mean")
        scale = _per_channel(self._scale, tensor, columns, "--scale")
        with np.errstate(over="ignore", invalid="ignore"):
            real = ((array.astype(np.float64) - mean) * scale).astype(np.float32)
            return self._quantize(real, tensor, source) if is_quantized(tensor) else real

    def _quantize(self, real: Array, tensor: Tensor, source: str) -> Array:
        if not np.isfinite(real).all():
            raise InputError(f"{source} holds NaN or infinity, but {describe(tensor)}.")
        levels = quantized_levels(real, tensor)
        limits = np.iinfo(tensor.dtype)
        self._quantized[tensor] += levels.size
        # One level over is only rounding: 1.0 with a scale of 1/128.
        self._clipped[tensor] += int(((levels < limits.min - 1) | (levels > limits.max + 1)).sum())
        return np.asarray(levels.clip(limits.min, limits.max))


def _real_range(tensor: Tensor) -> tuple[float, float]:
    assert tensor.quantization
    scale, zero_point = tensor.quantization.scales[0], tensor.quantization.zero_points[0]
    limits = np.iinfo(tensor.dtype)
    return (limits.min - zero_point) * scale, (limits.max - zero_point) * scale


def _exactly(array: Array, tensor: Tensor, source: str) -> Array:
    """Converts tokens, indices and flags. They have no scale, so no value may change."""
    with np.errstate(invalid="ignore"):
        converted = array.astype(tensor.dtype)
    if (misfits := array[converted != array]).size:
        raise InputError(f"{source} holds the value {misfits[0]}, but {describe(tensor)}.")
    return converted


def _per_channel(
    values: Sequence[float], tensor: Tensor, columns: Array | None, option: str
) -> Array:
    if columns is not None and len(values) == columns.max() + 1:
        return np.asarray(np.array(values)[columns])
    if len(values) == 1 or tensor.shape[-1:] == (len(values),):
        return np.array(values)
    if len(tensor.shape) == 4 and tensor.shape[1] == len(values):  # channels first
        return np.reshape(values, (-1, 1, 1))
    raise InputError(
        f"{option} has {len(values)} values, but {describe(tensor)}. Give one, or one per channel."
    )
