"""What `fit` asks of a chip, besides the models themselves."""

from dataclasses import dataclass

from tmbench.base.quantities import parse_rate, parse_size
from tmbench.options.setting import Options, setting, switch


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    rate: tuple[float, ...] = setting(
        (),
        "RATE",
        "How many inferences you need each second, as in 10Hz. Give one rate for all models, or "
        "one for each.",
        parse_rate,
    )
    each: bool = switch("Compare the models with each other, instead of adding them up.")
    reserve_ram: int = setting(0, "SIZE", "RAM to keep for the rest of your firmware.", parse_size)
    reserve_flash: int = setting(
        0, "SIZE", "Flash to keep for the rest of your firmware.", parse_size
    )
