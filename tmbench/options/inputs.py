"""What the model is fed, and which of its tensors are kept."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tmbench.base.errors import InputError
from tmbench.base.quantities import parse_latency, parse_rate
from tmbench.options.parsers import count_between, one_of, parse_numbers
from tmbench.options.setting import Options, setting, switch

DEFAULT_SEED = 0xFB  # tflm_benchmark's
BY_FOLDER = "folders"  # as a value of --labels


def _parse_sample_rate(text: str) -> int:
    hertz = (
        parse_rate(text) if text.strip().lower().endswith("hz") else count_between(1, 10**7)(text)
    )
    if hertz != int(hertz):
        raise ValueError(f"{text!r} is not a whole number of Hz")
    return int(hertz)


def _parse_score(text: str) -> float:
    score, *others = parse_numbers(text)
    if others or not math.isfinite(score):
        raise ValueError(f"{text!r} is not one number, such as 0.8")
    return score


def _is_class_name(text: str) -> bool:
    return not text.lower().endswith((".txt", ".csv", ".names", ".labels"))


def _sample_rate() -> Any:
    return setting(
        16000,
        "RATE",
        "The sample rate that WAV files must have. Default: 16kHz.",
        _parse_sample_rate,
    )


@dataclass(frozen=True, kw_only=True)
class SampleOptions(Options):
    input: tuple[str, ...] = setting(
        (),
        "[NAME=]PATH",
        "Your samples: a .npy, .npz, image, WAV, CSV, JSON or raw file, or a folder. Default: "
        "random data.",
        path="named file",
    )
    mean: tuple[float, ...] = setting(
        (),
        "X[,X...]",
        "Subtract this from real-valued inputs: one number, or one per channel.",
        parse_numbers,
        separator=",",
    )
    scale: tuple[float, ...] = setting(
        (),
        "X[,X...]",
        "Multiply the inputs by this after --mean, as in 1/255.",
        parse_numbers,
        separator=",",
    )
    seed: int = setting(
        DEFAULT_SEED,
        "N",
        "The seed of the random input. Default: 0xFB, as in tflm_benchmark.",
        count_between(0, 2**32 - 1),
    )
    samples: int | None = setting(
        None, "N", "Check this many random inputs.", count_between(1, 10**6)
    )
    raw_random: bool = switch("Fill float inputs with raw random bytes, as tflm_benchmark does.")
    low_bytes: bool = switch(
        "Use the random input that tflm_benchmark has when it is built with libc++, as on Xtensa."
    )
    resize: str | None = setting(
        None,
        "METHOD",
        "How to resize images: nearest, bilinear, bicubic, area, lanczos or crop. For audio, pad "
        "fills short clips with silence.",
        one_of("nearest", "bilinear", "bicubic", "area", "lanczos", "crop", "pad"),
    )
    labels: str | None = setting(
        None,
        "FILE",
        f"The samples' classes, to measure accuracy. Give `{BY_FOLDER}` if each class has its "
        "own folder.",
        path="file",
        is_word=lambda value: value == BY_FOLDER,
    )
    classes: tuple[str, ...] = setting(
        (),
        "A,B...|FILE",
        "The names of the classes, in the order of the model's output.",
        path="file",
        is_word=_is_class_name,
    )
    detect_at: float | None = setting(
        None,
        "SCORE",
        "For a model whose output is one score: the lowest score that means class 1. Default: 0.5.",
        _parse_score,
    )
    sample_rate: int = _sample_rate()


@dataclass(frozen=True, kw_only=True)
class AudioOptions(Options):
    front_end: str | None = setting(
        None,
        "MODEL",
        "A model that computes the input's features from audio. The two are joined into one model.",
        path="file",
    )
    hop: timedelta | None = setting(
        None,
        "TIME",
        "How far apart the front end's windows of audio start. Default: 20ms.",
        parse_latency,
    )
    sample_rate: int = _sample_rate()


@dataclass(frozen=True, kw_only=True)
class InputOptions(AudioOptions, SampleOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class TensorOptions(Options):
    save_outputs: str | None = setting(
        None, "DIR", "Write the target's outputs as .npy files.", path="folder"
    )
    layer_outputs: str | None = setting(
        None, "DIR", "Write every layer's output as a .npy file.", path="folder"
    )
    dequantize: bool = switch("Write the saved outputs as real values, not quantised ones.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dequantize and not (self.save_outputs or self.layer_outputs):
            raise InputError("--dequantize needs --save-outputs or --layer-outputs")
