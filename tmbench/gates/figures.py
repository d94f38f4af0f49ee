"""A result's totals against its baseline's."""

from fractions import Fraction

from tmbench.gates.budgets import incomplete, unpriced
from tmbench.options.gates import ThresholdOptions
from tmbench.results import Figure, FigureChange, Result, words

_ALWAYS_SHOWN: tuple[Figure, ...] = ("ticks", "ram", "flash")
_FIGURES: tuple[Figure, ...] = (*_ALWAYS_SHOWN, "cycles", "accuracy")


def exceeds(base: float, new: float, percent: float | None) -> bool:
    return 100 * (new - base) > Fraction(str(percent or 0)) * Fraction(base)


def modelled_alike(base: Result, new: Result) -> bool:
    """Whether both have cycles, from the same rules, which knew every instruction."""
    same_rules = base.cycles and new.cycles and base.cycles.rules == new.cycles.rules
    return bool(same_rules) and not unpriced(base) and not unpriced(new)


def figure_changes(base: Result, new: Result, limits: ThresholdOptions) -> tuple[FigureChange, ...]:
    time = "cycles" if modelled_alike(base, new) else "ticks"
    gated = limits.figures or (time, "ram", "flash", *["accuracy"] * bool(base.accuracy))
    if limits.accuracy_threshold is not None and (base.accuracy or new.accuracy):
        gated = (*gated, "accuracy")
    shown = {*_ALWAYS_SHOWN, time, *gated, *["accuracy"] * bool(base.accuracy or new.accuracy)}
    return tuple(
        FigureChange(
            name=name,
            base=words.figure(base, name),
            new=words.figure(new, name),
            gated=name in gated,
            held=name not in gated or _within(name, base, new, limits),
        )
        for name in _FIGURES
        if name in shown
    )


def _within(name: Figure, base: Result, new: Result, limits: ThresholdOptions) -> bool:
    old, now = words.figure(base, name), words.figure(new, name)
    if old is None or now is None or _doubt(name, base, new):
        return False
    if name == "accuracy":
        return round(100 * (old - now), 9) <= (limits.accuracy_threshold or 0)
    return not exceeds(old, now, limits.threshold)


def _doubt(name: Figure, base: Result, new: Result) -> str | None:
    """Says why a figure cannot be compared although both results have it, if that is so."""
    if name == "cycles" and (base.cycles or new.cycles) and not modelled_alike(base, new):
        if why := unpriced(new) or unpriced(base):
            return f"{why}, so cycles could not be compared. Gate ticks with --figures."
        return (
            "The timing rules have changed since the baseline, so cycles could not be compared. "
            "Run with --update-baseline, or gate ticks."
        )
    if name == "accuracy" and base.accuracy and new.accuracy:
        old, now = base.accuracy.samples, new.accuracy.samples
        if old != now:
            return (
                f"Accuracy could not be compared: it is of {words.plural(now, 'sample')}, and the "
                f"baseline's is of {old:,}. Give the same samples, or run with --update-baseline."
            )
    needs_every_layer = name in ("ticks", "cycles") or (name == "ram" and new.never_ran)
    if needs_every_layer and (why := incomplete(new)):
        return f"{why}, so {words.FIGURE_NAMES[name]} could not be compared."
    return None


def regression(change: FigureChange, base: Result, new: Result, limits: ThresholdOptions) -> str:
    """Says why a figure failed its comparison with the baseline."""
    name = words.FIGURE_NAMES[change.name]
    if change.name == "accuracy" and change.base is not None and change.new is None:
        return (
            f"Accuracy is no longer measured, and was {change.base:.2%}. "
            "Give --input and --labels, as for the baseline."
        )
    if change.base is None or change.new is None:
        side = "this result" if change.new is None else "the baseline"
        return (
            f"{name} could not be compared: {side} has no such figure. "
            "--figures chooses which ones are gated."
        )
    if doubt := _doubt(change.name, base, new):
        return doubt
    if change.name == "accuracy":
        return (
            f"Accuracy fell from {change.base:.2%} to {change.new:.2%}; it may fall by "
            f"{limits.accuracy_threshold or 0:g} points (--accuracy-threshold)."
        )
    return (
        f"{name} grew by {change.delta:,} {words.figure_unit(new, change.name)} "
        f"({words.growth(change.base, change.new)}), from {change.base:,} to {change.new:,}; "
        f"the threshold is {limits.threshold or 0:g}%."
    )
