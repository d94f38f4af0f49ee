"""Where the model's arrays go."""

from dataclasses import dataclass
from typing import Literal

from tmbench.base.quantities import (
    parse_size,
)
from tmbench.options.setting import Options, choice, setting


@dataclass(frozen=True, kw_only=True)
class MemoryOptions(Options):
    arena: Literal["internal", "external"] = choice(
        "internal",
        "internal|external",
        "Whether the library holds its own scratch memory (internal, the default), or your "
        "firmware gives it a buffer (external).",
    )
    arena_size: int | None = setting(
        None,
        "SIZE",
        "Make the arena this size, as in 150K, and use the fastest code that fits in it. "
        "Default: what the model needs.",
        parse_size,
    )
    arena_region: str | None = setting(None, "REGION", "The target's memory region for the arena.")
    persistent_region: str | None = setting(
        None, "REGION", "The region for the model's state, if that differs from the arena's."
    )
    weights_region: str | None = setting(None, "REGION", "The region for the weights.")
    alt_mem_region: str | None = setting(
        None, "REGION", "Decode compressed weights into a buffer in this region."
    )
    alt_mem_attr: str | None = setting(
        None, "ATTR", "Decode compressed weights into a buffer that has this C++ attribute."
    )
    alt_mem_size: int | None = setting(
        None, "SIZE", "The size of the buffer for decoded weights.", parse_size
    )

    @property
    def wishes(self) -> dict[str, str]:
        """Maps each part of the firmware to the region that the user named for it."""
        regions = {
            "weights": self.weights_region,
            "arena": self.arena_region,
            "persistent": self.persistent_region or self.arena_region,
            "alt_mem": self.alt_mem_region,
        }
        return {part: region for part, region in regions.items() if region is not None}
