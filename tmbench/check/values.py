"""One tensor as the log shows it, against TFLM's values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tmbench.base.crc import crc32
from tmbench.check.promise import Shown
from tmbench.check.tolerance import Tolerance, allowance
from tmbench.firmware.log.measurement import FLOATS_PER_SUM, Blob
from tmbench.model.graph import Array, Tensor

_FLOAT32 = np.finfo(np.float32)
_LEAST_WEIGHT = 2.0**-8


@dataclass(frozen=True)
class Gap:
    """How two sets of values differ."""

    errors: Array  # per element; infinite where only one of the two is finite
    wrong: Array  # per element: beyond the tolerance

    def largest(self, among: Array | bool = True) -> float:
        return min(float(self.errors.max(initial=0, where=among)), float(_FLOAT32.max))


def nothing_to_compare(expected: Iterable[Array]) -> str | None:
    """Says why agreeing with these values would show nothing. Returns None if any is a number.

    `expected` is the reference's values of one output, or of several, over all the samples.
    """
    filled = [values for values in expected if values.size]
    if not filled:
        return "there were no values to compare"
    if not any(np.isfinite(values).any() for values in filled):
        return "every value to compare was NaN or infinite"
    return None


def gap(tensor: Tensor, found: bytes, expected: bytes, tolerance: Tolerance) -> Gap:
    if len(found) != len(expected):
        return Gap(np.full(tensor.size, np.inf), np.full(tensor.size, True))
    ours, theirs = (np.frombuffer(data, tensor.dtype) for data in (found, expected))
    with np.errstate(all="ignore"):
        alike = (ours == theirs) | ((ours != ours) & (theirs != theirs))
        errors = np.abs(np.subtract(ours, theirs, dtype=np.result_type(ours, np.float64)))
        errors = np.where(alike, 0, np.where(np.isnan(errors), np.inf, errors))
        allowed = allowance(tensor, theirs, tolerance)
    return Gap(errors, ~alike & ((errors > allowed) | (allowed == 0)))


def difference(tensor: Tensor, found: bytes, expected: bytes, approximate: bool) -> str | None:
    """Says in words how `found` is wrong, or returns None if it is right."""
    tolerance = Tolerance.OF_THE_LARGEST if approximate else Tolerance.NONE
    between = gap(tensor, found, expected, tolerance)
    return f"is off by up to {between.largest():.3g}" if between.wrong.any() else None


def narrowed(tensor: Tensor, values: bytes, shown: Shown) -> bytes:
    if shown.channels is None:
        return values
    return _rows(tensor, values)[:, shown.channels].tobytes()


def widened(tensor: Tensor, values: bytes, shown: Shown, others: bytes) -> bytes:
    """The whole tensor, with the channels that the target dropped taken from `others`."""
    if shown.channels is None:
        return values
    whole = _rows(tensor, others).copy()
    whole[:, shown.channels] = np.frombuffer(values, tensor.dtype).reshape(len(whole), -1)
    return whole.tobytes()


def covers(tensor: Tensor, parts: Sequence[Blob], shown: Shown) -> bool:
    size = tensor.nbytes
    if shown.channels is not None:
        size = size // tensor.shape[-1] * len(shown.channels)
    reached = 0
    for part in sorted(parts, key=lambda part: part.offset):
        if part.offset > reached:
            return False
        reached = max(reached, part.offset + (part.size or 0))
    return reached == size


def joined(parts: Sequence[Blob]) -> bytes | None:
    """Joins the parts into one tensor's bytes. Returns None unless their bytes were logged."""
    whole = bytearray(max(part.offset + (part.size or 0) for part in parts))
    for part in parts:
        if part.data is None:
            return None
        whole[part.offset : part.offset + len(part.data)] = part.data
    return bytes(whole)


def identical(parts: Sequence[Blob], expected: bytes | int) -> bool:
    """`expected` is the values, or the CRC of a tensor that is logged whole."""
    if isinstance(expected, int):
        return [part.crc for part in parts] == [expected]
    if len(parts) == 1:
        return parts[0].crc == crc32(expected)
    return all(part.crc == crc32(expected[_span(part, 1)]) for part in parts)


def nearly_identical(
    tensor: Tensor, parts: Sequence[Blob], expected: bytes, tolerance: Tolerance
) -> bool:
    """Whether a float tensor is within tolerance, by its logged values or else by its sums."""
    if (found := joined(parts)) is not None:
        return not gap(tensor, found, expected, tolerance).wrong.any()
    values = np.frombuffer(expected, np.float32)
    allowed = allowance(tensor, values, tolerance)
    return all(_sums_agree(part, values[_span(part, 4)], allowed[_span(part, 4)]) for part in parts)


def _sums_agree(part: Blob, values: Array, allowed: Array) -> bool:
    if part.sums is None or part.size != values.nbytes or not values.size:
        return False
    starts = np.arange(0, values.size, FLOATS_PER_SUM)
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(_weights(values.size) * values, starts, dtype=np.float64)
        errors = np.abs(np.frombuffer(part.sums, np.float32) - sums)
        return bool((errors <= _LEAST_WEIGHT * np.maximum.reduceat(allowed, starts)).all())


def _weights(count: int) -> Array:
    """The weights of the logged sums, as the harness's trace.cc computes them."""
    bits = np.arange(count, dtype=np.uint32) * np.uint32(0x9E3779B1)
    bits = (bits ^ bits >> 15) * np.uint32(0x85EBCA6B) & np.uint32(0x807F0000)
    return np.asarray(bits | np.uint32(0x3B800000), np.uint32).view(np.float32)


def _span(part: Blob, item_size: int) -> slice:
    return slice(part.offset // item_size, (part.offset + (part.size or 0)) // item_size)


def _rows(tensor: Tensor, values: bytes) -> Array:
    return np.frombuffer(values, tensor.dtype).reshape(-1, tensor.shape[-1])
