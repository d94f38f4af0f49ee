"""A result's layers against its baseline's."""

from collections.abc import Sequence

from tmbench.gates.figures import exceeds
from tmbench.gates.pairing import Pair
from tmbench.results import Layer, LayerChange, words

_LAYERS_NAMED = 3


def layer_change(pair: Pair, in_cycles: bool) -> LayerChange:
    old, now = pair
    layer = now or old
    assert layer is not None
    return LayerChange(
        op=layer.op,
        kind="changed" if old and now else "added" if now else "removed",
        subgraph=layer.subgraph,
        base_index=old.index if old else None,
        index=now.index if now else None,
        base_ticks=_time(old, "ticks"),
        ticks=_time(now, "ticks"),
        base_cycles=_time(old, "cycles") if in_cycles else None,
        cycles=_time(now, "cycles") if in_cycles else None,
        detail=(_edits(old, now) if old and now else words.shapes(layer)) or None,
    )


def _time(layer: Layer | None, field: str) -> int | None:
    """The layer's ticks or cycles. A layer that is fused into another takes 0."""
    time: int | None = getattr(layer, field, None)
    return 0 if time is None and layer and layer.fused_into is not None else time


def _edits(old: Layer, now: Layer) -> str:
    aspects = {"shapes": (words.shapes(old), words.shapes(now)), "kernel": (old.kernel, now.kernel)}
    return "; ".join(
        f"{name} {b} (was {a})" for name, (a, b) in aspects.items() if a and b and a != b
    )


def notable(changes: Sequence[LayerChange]) -> tuple[LayerChange, ...]:
    edits = [change for change in changes if change.kind != "changed" or change.detail]
    largest_edit = max((abs(change.delta) for change in edits if change.timed), default=0)

    def moved(change: LayerChange) -> bool:
        if not change.timed or not change.delta:
            return False
        # Editing one layer changes the data of later ones, which moves their time by a few ticks.
        # Such small changes are not listed.
        stands_out = abs(change.delta) > max((change.times[0] or 0) / 100, largest_edit / 10)
        return stands_out or not edits

    return tuple(c for c in changes if c.kind != "changed" or c.detail or moved(c))


def layer_regressions(changes: Sequence[LayerChange], percent: float | None) -> list[str]:
    if percent is None:
        return []
    both = [change for change in changes if change.kind == "changed"]
    if not both or not all(change.timed for change in both):
        return ["Layers were not timed in both results, so --layer-threshold cannot hold."]
    grown = [c for c in both if exceeds(c.times[0] or 0, c.times[1] or 0, percent)]
    if not grown:
        return []
    count = words.plural(len(grown), "layer")
    return [f"{count} grew by more than {percent:g}% (--layer-threshold).{largest(grown)}"]


def largest(changes: Sequence[LayerChange]) -> str:
    dearer = sorted((c for c in changes if c.timed and c.delta > 0), key=lambda c: -c.delta)
    named = ", ".join(
        f"{'new ' * (c.kind == 'added')}{words.layer_name(c.index, c.op, c.subgraph)} {c.delta:+,}"
        for c in dearer[:_LAYERS_NAMED]
    )
    return named and f" The layers that grew most: {named}."
