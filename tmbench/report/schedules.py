"""The built-in runtime's choices between RAM and time, for `run` and for `analyze`."""

from collections.abc import Sequence

from tmbench.report.tables import Table, table
from tmbench.results import ArenaChoice
from tmbench.results.words import number, size

TITLE = "Choices between RAM and time (* marks the chosen one; times are estimated)"


def choices(found: Sequence[ArenaChoice]) -> Table:
    return table(
        (">Arena", ">Extra time", "Option", ">Peak at layer", "Layers run by rows"),
        (
            (
                "* " * choice.chosen + number(choice.arena),
                f"{choice.slower:+.1%}",
                choice.option,
                number(choice.peak_layer),
                _chains(choice.chains),
            )
            for choice in found
        ),
    )


def peaks(found: Sequence[ArenaChoice]) -> Table:
    return table(
        (">Arena", "The largest buffers at its peak", "Advice"),
        ((number(choice.arena), holdings(choice), choice.advice or "") for choice in found),
    )


def holdings(choice: ArenaChoice) -> str:
    return "; ".join(f"{size(held.size)} of {_short(held.name)}" for held in choice.at_peak)


def _chains(chains: Sequence[tuple[int, int]]) -> str:
    spans = [f"{first}-{last}" if first < last else str(first) for first, last in chains]
    return ", ".join(spans[:3]) + f" (+{len(spans) - 3})" * (len(spans) > 3)


def _short(name: str) -> str:
    """Shortens a tensor's name. Converters join the names of all the layers that they fuse."""
    first = name.partition(";")[0]
    return first if len(first) <= 48 else f"{first[:16]}...{first[-29:]}"
