"""Which pools the vector unit takes."""

from dataclasses import replace

from tmbench.compiler.lowering import Call

HEADER = "simd/pie_pool.h"
# With fewer taps, taking the sums apart costs more than the vectors save.
_AVERAGED_TAPS = range(6, 4096)


def on_vectors(plain: Call, function: str, channels: int, taps: int) -> Call | None:
    """Turns pool.h's call for an int8 pool into one for the vector unit, or returns None."""
    if channels % 8 or (function == "AveragePool" and taps not in _AVERAGED_TAPS):
        return None
    widths = (32, 24, 16, 8) if function == "MaxPool" else (16, 8)
    lanes = next(lanes for lanes in widths if channels % lanes == 0)
    return replace(plain, header=HEADER, kernel=f"PiePool<tmbench::Pie{function}<{lanes}>>::run")
