"""How the sums of a multiply-accumulate layer become its outputs."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from tmbench.compiler.lowering import CType, Parameter, require
from tmbench.compiler.numerics import quantization
from tmbench.model.graph import Array, Tensor

_FLOAT_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Rescale:
    sum: str  # "int32", "int64" or "float32"
    output: str
    low: float
    high: float
    zero_point: int = 0
    scales: Array | None = None  # each channel's multiplier and shift; None for floats

    def of(self, channels: range) -> "Rescale":
        if self.scales is None:
            return self
        return replace(self, scales=self.scales[channels.start : channels.stop])

    @property
    def uniform(self) -> bool:
        return self.scales is None or bool((self.scales == self.scales[0]).all())

    @property
    def shifts_right(self) -> bool:
        """Whether every channel shifts right, by 1 to 31 bits, which allows a quicker rounding."""
        return self.scales is not None and self.sum == "int32" and bool(self.scales[:, 1].max() < 0)

    @property
    def rectified(self) -> bool:
        """Whether negative sums are clamped too, so that their rounding does not matter."""
        return self.shifts_right and self.low >= self.zero_point

    def without_dead_channels(self, bias: Array) -> tuple["Rescale", Array]:
        """A tiny scale becomes a multiplier of 0 and a shift of 0, and that shift would cost the
        whole layer its quicker rounding. So such a channel gets the least multiplier and no bias,
        which also gives 0."""
        if self.scales is None or self.sum != "int32":
            return self, bias
        dead = self.scales[:, 0] == 0
        scales = np.where(dead[:, None], [2**30, -31], self.scales)
        return replace(self, scales=scales), np.where(dead, 0, bias)

    def parameters(self) -> dict[str, Parameter]:
        common: dict[str, Parameter] = {
            "Sum": CType(self.sum),
            "Output": CType(self.output),
            "scaled": self.scales is not None,
        }
        if self.scales is None:
            low, high = max(self.low, -_FLOAT_MAX), min(self.high, _FLOAT_MAX)
            return common | {"clamps": bool(np.isfinite(self.low)), "low": low, "high": high}
        bounds = {"low": int(self.low), "high": int(self.high), "zero_point": self.zero_point}
        return common | bounds | {"shifts_right": self.shifts_right, "rectified": self.rectified}

    def scalar_columns(self) -> Array:
        """Returns each channel's multiplier and shift, as `to_output` reads them."""
        assert self.scales is not None
        multipliers, shifts = self.scales.T
        if self.sum == "int64":
            require(shifts.max() < 15, "its scales are too far apart")
            return np.stack([np.minimum((multipliers + 2**15) >> 16, 0x7FFF), 15 - shifts], 1)
        return self.scales * [1, -1] if self.shifts_right else self.scales

    def dsp_columns(self) -> Array:
        """Returns each channel's multiplier and shift, as the macros in simd/dsp.h read them."""
        assert self.scales is not None
        multipliers, shifts = self.scales.T
        return np.stack([2 * multipliers, np.where(shifts > 0, shifts << 24, -shifts)], 1)

    def helium_factors(self) -> Array:
        """Returns each channel's multiplier, and the factor with which `shift_and_add` shifts."""
        assert self.scales is not None and self.shifts_right
        multipliers, shifts = self.scales.T
        return np.stack([multipliers, 1 << (31 + shifts)], 1)

    def helium_columns(self) -> Array:
        """Returns each channel's constants, as the assembler macro `rescale` reads them."""
        assert self.scales is not None
        if self.shifts_right:
            return self.scales
        multipliers, shifts = self.scales.T
        return np.stack([np.maximum(shifts, 0), multipliers, np.minimum(shifts, 0)], 1)


def words(values: Array) -> Array:
    """Returns a flat table of int32. Larger values wrap, as in a kernel's own arithmetic."""
    return values.astype(np.int32).ravel()


def float_rescale(activation: str | None) -> Rescale:
    """In TFLM, even the fused activation "NONE" clamps an infinity. Pass None for no clamp."""
    if activation is None:
        return Rescale("float32", "float32", -np.inf, np.inf)
    low, high = quantization.activation_bounds(activation)
    return Rescale("float32", "float32", max(low, -_FLOAT_MAX), min(high, _FLOAT_MAX))


def fixed_scales(reals: Array | float, channels: int) -> Array:
    """Turns one real scale, or one for each channel, into each channel's multiplier and shift."""
    return np.broadcast_to(_multipliers(tuple(np.atleast_1d(reals).tolist())), (channels, 2))


@lru_cache(maxsize=256)  # the scheduler lowers a layer again for each number of rows that it tries
def _multipliers(reals: tuple[float, ...]) -> Array:
    return np.array([quantization.multiplier(real) for real in reals], np.int64)


def channel_scales(source: Tensor, weights: Tensor, output_scale: float, channels: int) -> Array:
    """Returns each channel's multiplier and shift, computed in double precision as in TFLM."""
    scales = quantization.scales(weights).astype(np.float64)
    require(
        len(scales) in (1, channels),
        f"its weights have {len(scales)} scales for {channels} output channels",
    )
    return fixed_scales(float(quantization.scale(source)) * scales / output_scale, channels)
