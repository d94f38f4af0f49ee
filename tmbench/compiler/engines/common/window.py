"""The geometry of a convolution: which inputs each output reads, and where both lie."""

from dataclasses import dataclass

from tmbench.compiler.lowering import Parameter


@dataclass(frozen=True)
class Axis:
    """Output i reads the inputs i * stride - pad + tap * dilation. `pad` is never negative."""

    size: int
    outputs: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0

    @property
    def reach(self) -> int:
        """The length of input, padding included, that all the outputs read."""
        return (self.outputs - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    @property
    def padded(self) -> bool:
        return self.pad > 0 or self.reach - self.pad > self.size

    @property
    def inside(self) -> range:
        """The outputs that read no padding."""
        first = -(-self.pad // self.stride)
        last = (self.size + self.pad - (self.taps - 1) * self.dilation - 1) // self.stride
        return range(first, max(min(last + 1, self.outputs), first))

    def lead(self, output_step: int, input_step: int) -> int:
        """Returns the furthest that an output lies beyond the first input that it reads."""
        last_padded = self.pad // self.stride
        turns = {0, last_padded, last_padded + 1, self.outputs - 1}
        return max(
            i * output_step - max(i * self.stride - self.pad, 0) * input_step
            for i in turns
            if 0 <= i < self.outputs
        )


@dataclass(frozen=True)
class Window:
    batches: int
    y: Axis
    x: Axis

    @property
    def pixels(self) -> int:
        return self.batches * self.y.outputs * self.x.outputs

    @property
    def pointwise(self) -> bool:
        """Whether it only visits each input pixel in turn."""
        return all(axis == Axis(axis.size, axis.size) for axis in (self.y, self.x))

    def flattened(self) -> "Window":
        """Turns a pointwise window into one long line."""
        return line_of(self.pixels) if self.pointwise else self

    def along_x(self) -> "Window":
        """Turns an image one pixel wide into one a pixel high, which is the same in memory."""
        return Window(self.batches, self.x, self.y) if self.x == Axis(1, 1) else self

    def lead(self, output_pixel: int, input_pixel: int, whole_lines: bool = False) -> int:
        """Returns the most bytes by which an output pixel, or line, starts beyond the first input
        that it reads. The arguments are the sizes of the pixels in bytes."""
        output_line, input_line = self.x.outputs * output_pixel, self.x.size * input_pixel
        batches = Axis(self.batches, self.batches)
        return (
            batches.lead(self.y.outputs * output_line, self.y.size * input_line)
            + self.y.lead(output_line, input_line)
            + (0 if whole_lines else self.x.lead(output_pixel, input_pixel))
        )

    def parameters(self) -> dict[str, Parameter]:
        parameters: dict[str, Parameter] = {"batches": self.batches}
        for name, extent, axis in (("y", "height", self.y), ("x", "width", self.x)):
            parameters |= {
                extent: axis.size,
                f"output_{extent}": axis.outputs,
                f"taps_{name}": axis.taps,
                f"stride_{name}": axis.stride,
                f"dilation_{name}": axis.dilation,
                f"pad_{name}": axis.pad,
                f"padded_{name}": axis.padded,
            }
        return parameters


def line_of(rows: int) -> Window:
    """Returns the window of a matrix product with that many rows."""
    return Window(1, Axis(1, 1), Axis(rows, rows))


@dataclass(frozen=True)
class Layout:
    """Where a call finds its input and puts its output, in elements."""

    window: Window
    tap_depth: int  # the input channels that a tap reads
    pixel_step: int  # from one input pixel to the next
    output_step: int  # from one output pixel to the next
    # From one line of the output to the next, and from one image. Both are 0 if it has no gaps.
    line_step: int = 0
    batch_step: int = 0
    groups: int = 1
    group_input: int = 0  # from one group's input to the next group's
    group_output: int = 0

    @property
    def depth(self) -> int:
        return self.window.y.taps * self.window.x.taps * self.tap_depth

    @property
    def gathers(self) -> bool:
        """Whether windows must be copied, since they are not single runs of the input."""
        y, x = self.window.y, self.window.x
        whole_pixels = self.tap_depth == self.pixel_step
        joined_x = x.taps == 1 or (x.dilation == 1 and whole_pixels)
        joined_y = y.taps == 1 or (y.dilation == 1 and x.taps == x.size and whole_pixels)
        return y.padded or x.padded or not (joined_x and joined_y)

    @property
    def rows(self) -> int:
        """How many output pixels in a row lie at equal distances."""
        return self.window.x.outputs if self.line_step else self.window.pixels

    @property
    def output_line(self) -> int:
        """The elements from one line of the output to the next."""
        return self.line_step or self.window.x.outputs * self.output_step

    def parameters(self) -> dict[str, Parameter]:
        return {
            **self.window.parameters(),
            "gathers": self.gathers,
            "pixel_step": self.pixel_step,
            "line_step": self.output_line,
            "batch_step": self.batch_step or self.window.y.outputs * self.output_line,
            "groups": self.groups,
            "group_input": self.group_input,
            "group_output": self.group_output,
        }
