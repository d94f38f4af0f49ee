"""What the outputs are checked against."""

from dataclasses import dataclass
from typing import Literal

from tmbench.options.setting import Options, choice


@dataclass(frozen=True, kw_only=True)
class CheckOptions(Options):
    reference: Literal["tflm", "litert"] | None = choice(
        None,
        "tflm|litert",
        "What to check the outputs against. Default: TFLM if it is installed, otherwise LiteRT.",
    )
