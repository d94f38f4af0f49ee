"""What `tmbench convert` is asked for."""

from dataclasses import dataclass

from tmbench.base.errors import InputError
from tmbench.options.inputs import SampleOptions
from tmbench.options.parsers import count_between
from tmbench.options.setting import Options, choice, setting, switch


@dataclass(frozen=True, kw_only=True)
class RewriteOptions(Options):
    shape: tuple[str, ...] = setting(
        (), "[NAME=]SHAPE", "Give an input another batch size or resolution, as in 1x96x96x3."
    )
    signature: str | None = setting(None, "KEY", "The signature to keep, if there are several.")
    io: str | None = choice(
        None, "int8", "Make an int8 network's float or uint8 inputs and outputs int8."
    )
    quantize: bool = switch(
        "Make a float model int8. The samples of --input set each layer's range."
    )
    channels_last: bool = switch("Make an ONNX model take its images with the channels last.")
    stream: bool = switch(
        "Make a model of a sliding window take only the new frames. Its outputs stay the same."
    )
    time_axis: int | None = setting(
        None, "N", "The input's time axis, if --stream picks the wrong one.", count_between(0, 5)
    )


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(RewriteOptions, SampleOptions):
    def __post_init__(self) -> None:
        if self.shape and all(isinstance(length, int) for length in self.shape):
            object.__setattr__(self, "shape", "x".join(map(str, self.shape)))  # (1, 96, 96, 3)
        super().__post_init__()
        if self.time_axis is not None and not self.stream:
            raise InputError("--time-axis goes only with --stream.")
        if self.quantize and not self.input:
            raise InputError(
                "--quantize needs real samples, with --input: they set the range of every layer, "
                "and random ones would give a model that runs and is wrong."
            )
