"""The energy of one inference: the power while the chip computes, times the latency."""

from tmbench.hardware.chip import Chip
from tmbench.results import Energy, Latency


def find_energy(latency: Latency | None, own_mw: float | None, chip: Chip | None) -> Energy | None:
    """Returns the energy, or None if no power is known. A chip's is known only at its own clock."""
    if latency is None:
        return None
    of_chip = chip.power_mw if chip and chip.clock_hz == latency.clock_hz else None
    if not (mw := own_mw or of_chip):
        return None
    ms = (latency.min_ms + latency.max_ms) / 2 if latency.ms is None else latency.ms
    return Energy(
        uj=mw * ms,
        min_uj=mw * latency.min_ms,
        max_uj=mw * latency.max_ms,
        power_mw=float(mw),
        source="user" if own_mw else "chip",
    )
