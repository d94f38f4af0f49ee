"""The tables from which the scalar int8 engines make their outputs, as outputs.h reads them."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from tmbench.compiler.engines.common.scalar_cores import scalar_core
from tmbench.compiler.engines.common.work import Depthwise, Product
from tmbench.compiler.lowering import Parameter
from tmbench.compiler.numerics import ramp
from tmbench.compiler.numerics.rescale import Rescale
from tmbench.model.graph import Array


@dataclass(frozen=True)
class Outputs:
    bias: Array  # int64, for each channel
    scales: Array  # a row for each channel, or one that all share
    ramp_bits: int  # 0 if each row of `scales` is a multiplier and a shift, and not a ramp

    def parameters(self) -> dict[str, Parameter]:
        rows, words = self.scales.shape
        return {"scale_words": words if rows > 1 else 0, "ramp_bits": self.ramp_bits}


def outputs_of(work: Product | Depthwise) -> Outputs:
    """The work must be `foldable`."""
    rescale, bias = work.folded()
    rows = slice(1 if rescale.uniform else None)
    pixels = (work.layout.window if isinstance(work, Product) else work.window).pixels
    if rescale.rectified and (rescale.uniform or pixels >= scalar_core(work).ramp_pixels):
        assert rescale.scales is not None
        least, most = bias - work.largest_sums, bias + work.largest_sums
        if rescale.uniform:
            least, most = least.min(keepdims=True), most.max(keepdims=True)
        table = np.column_stack([rescale.scales[rows], least, most]).astype(np.int64)
        if ramps := _ramps(replace(rescale, scales=None), table.tobytes()):
            return Outputs(bias - ramps.feet, ramps.columns, ramps.bits)
    return Outputs(bias, rescale.scalar_columns()[rows], 0)


@lru_cache(maxsize=256)  # the scheduler lowers a layer again for each number of rows that it tries
def _ramps(bounds: Rescale, table: bytes) -> ramp.Ramps | None:
    columns = np.frombuffer(table, np.int64).reshape(-1, 4)
    return ramp.fit(replace(bounds, scales=columns[:, :2]), columns[:, 2], columns[:, 3])
