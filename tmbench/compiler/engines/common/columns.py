"""Describes how columns.h copies the inputs of a line of windows.

A column holds the inputs under one tap in x, for every tap in y. So a window is a run of columns,
which it can share with the windows beside it.
"""

from dataclasses import dataclass, replace

from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.lowering import Parameter


@dataclass(frozen=True)
class Columns:
    layout: Layout
    shares: bool  # whether neighbouring windows share their common columns
    run: int  # the elements that a tap takes in the copy
    size: int  # the elements that a column takes

    @property
    def advance(self) -> int:
        """The number of columns from one window to the next."""
        x = self.layout.window.x
        return x.stride if self.shares else x.taps

    @property
    def row_step(self) -> int:
        return self.advance * self.size

    @property
    def depth(self) -> int:
        """The number of elements in a window."""
        return self.layout.window.x.taps * self.size

    def count(self, pixels: int) -> int:
        """Returns how many columns that many neighbouring windows need."""
        return (pixels - 1) * self.advance + self.layout.window.x.taps

    def cycles(self, pixels: int, tap: float) -> float:
        """Estimates the cycles to copy all lines, that many pixels at a time, if one tap takes
        `tap` cycles. Each pass along an input line takes 25 more, to find the image's edges."""
        window = self.layout.window
        parts = -(-window.x.outputs // pixels)
        columns = self.advance * window.x.outputs + parts * (window.x.taps - self.advance)
        passes = parts * (1 if self.shares else window.x.taps)
        return window.y.outputs * window.y.taps * (columns * tap + 25 * passes)

    def parameters(self) -> dict[str, Parameter]:
        own = {"shares": self.shares, "run": self.run, "column": self.size}
        return {**self.layout.parameters(), **own, "tap_depth": self.layout.tap_depth}


def along_x(layout: Layout) -> Layout:
    return layout if layout.line_step else replace(layout, window=layout.window.along_x())


def can_share(layout: Layout) -> bool:
    x = layout.window.x
    return x.dilation == 1 and x.stride < x.taps
