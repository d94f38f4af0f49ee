"""The answer of `fit`, for the terminal and as a page."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

import msgspec

from tmbench.report import tables, trade_offs
from tmbench.results import words
from tmbench.results.fit import ChipFit, Fit
from tmbench.results.notes import NoteKind
from tmbench.results.words import ABSENT

_PLUS_MINUS = "\N{PLUS-MINUS SIGN}"
# A table of more rows than this leaves these kinds of note to the page and the JSON.
_FEW_ROWS = 4
_DETAILS: tuple[NoteKind, ...] = ("chip", "spare_ram")


def as_json(fit: Fit) -> str:
    return json.dumps(msgspec.to_builtins(fit), indent=2, ensure_ascii=False) + "\n"


def as_text(fit: Fit) -> str:
    from tmbench.report.page import Page

    page = Page()
    page.prose(title(fit), "bold")
    page.prose(conditions(fit))
    page.gap()
    spare = ("RAM left", "Flash left") if fit.each else ("RAM", "Flash")
    page.table(page.fitted(table(fit), *spare, "Core", "MHz", "Load"))
    page.gap()
    if best := trade_offs.unbeaten(trade_offs.choices_in_fit(fit)):
        page.prose("The best choices (no other that fits is both as fast and as accurate):")
        for choice in best:
            page.prose(trade_offs.described(choice), "green", lead="  ")
        page.gap()
    page.prose(basis(fit), "dim")
    page.gap()
    for chips, text in remarks(fit, left_out=_DETAILS if len(fit.chips) > _FEW_ROWS else ()):
        page.prose(f"{chips}: {text}", lead="- ")
    if len(fit.chips) > _FEW_ROWS and (pointer := details(fit)):
        page.prose(pointer, lead="- ")
    for remedy in fit.remedies:
        page.unwrapped(remedy)
    for failure in fit.failures:
        page.prose(failure, lead="FAILED: ", lead_style="bold red")
    page.gap()
    page.prose(tally(fit), "bold")
    return page.text()


def as_html(fit: Fit) -> str:
    from tmbench.report import charts, html

    slowest = max((row.max_ms or 0 for row in fit.chips), default=0)
    return html.page(
        "fit.html.j2",
        title=title(fit),
        outcome=None,
        made=None,
        fit=fit,
        said=(tally(fit), conditions(fit), basis(fit), *fit.remedies),
        remarks=remarks(fit, reasons=False),
        trade_offs=trade_offs.scatter(trade_offs.choices_in_fit(fit)),
        rows=[
            (row, latency(row), load(row), charts.percent(row.latency_ms, slowest))
            for row in fit.chips
        ],
    )


def title(fit: Fit) -> str:
    rates = [f" at {rate:g} Hz" for rate in fit.rates] or [""] * len(fit.models)
    named = (f"{model.name}{rate}" for model, rate in zip(fit.models, rates, strict=True))
    return words.visible((", " if fit.each else " + ").join(named))


def tally(fit: Fit) -> str:
    verdicts = [row.verdict for row in fit.chips if not row.npu]
    doubts = [f"{verdicts.count(v)} {v}" for v in ("marginal", "unknown") if v in verdicts]
    of_all = f"It fits {verdicts.count('yes')} of {words.plural(len(verdicts), 'chip')}"
    if fit.each:
        of_all = f"{verdicts.count('yes')} of {words.plural(len(verdicts), 'choice')} fit"
    said = of_all + (f" ({', '.join(doubts)})." if doubts else ".")
    if "no" in verdicts and "yes" not in verdicts:
        said += " `tmbench run --find-remedy` looks for a change that makes a model fit."
    return said


def conditions(fit: Fit) -> str:
    reserves = {"RAM": fit.reserve_ram, "flash": fit.reserve_flash}
    kept = [f"{words.short_size(size)} of {name}" for name, size in reserves.items() if size]
    if kept:
        return f"The figures allow {' and '.join(kept)} for the rest of your firmware."
    return "Your firmware needs memory too: reserve it with --reserve-ram and --reserve-flash."


def basis(fit: Fit) -> str:
    whose = "the code from `tmbench export`" if fit.runtime == "builtin" else "your TFLM library"
    said = f"Times are modelled and sizes are counted, for {whose}."
    said += " Load is the share of the CPU's time that the inferences take." * bool(fit.rates)
    if any(row.energy_uj for row in fit.chips):
        power = f"your {words.milliwatts(fit.power_mw)}" if fit.power_mw else "the chip's power"
        said += f" Energy is the time multiplied by {power}."
        if fit.rates:
            said += " Power is the mean at this rate, without what the chip draws while idle."
    return said


def latency(row: ChipFit) -> str:
    if row.latency_ms is None or row.max_ms is None:
        return ABSENT
    if row.npu:
        return f"est. {words.milliseconds(row.latency_ms)}"
    if row.lower_bound:
        return f"> {words.milliseconds(row.latency_ms)}"
    return (
        f"{words.milliseconds(row.latency_ms)} {_PLUS_MINUS}{row.max_ms / row.latency_ms - 1:.0%}"
    )


def load(row: ChipFit) -> str:
    if row.load is None:
        return ABSENT
    return "> " * row.lower_bound + (f"{row.load:,.0%}" if row.load >= 0.1 else f"{row.load:.1%}")


def table(fit: Fit) -> tables.Table:
    def size(value: int | None) -> str:
        return ABSENT if value is None else words.short_size(value)

    header = ("Model", "Chip", "Core", ">MHz", "Fits", ">Accuracy", ">Latency", ">Load", ">Energy")
    return tables.table(
        (*header, ">Power", ">RAM", ">Flash", ">RAM left", ">Flash left"),
        (
            (
                row.model or "",
                row.chip,
                row.core.removeprefix("cortex-").partition("+")[0],
                f"{row.clock_hz / 1e6:g}",
                row.verdict,
                words.share(row.accuracy, 1),
                latency(row),
                load(row),
                words.microjoules(row.energy_uj) if row.energy_uj else ABSENT,
                words.milliwatts(row.mean_power_mw) if row.mean_power_mw else ABSENT,
                *map(size, (row.ram, row.flash, row.ram_left, row.flash_left)),
            )
            for row in fit.chips
        ),
    )


def details(fit: Fit) -> str:
    """Stands in for the notes that a long table leaves out, and says where to read them."""
    chips = {kind: {row.chip for row in fit.chips if kind in row.note_kinds} for kind in _DETAILS}
    said = ""
    if chips["spare_ram"]:
        said += f"On {words.plural(len(chips['spare_ram']), 'chip')}, --spend-ram would save time. "
    if chips["chip"]:
        said += "Some figures depend on how the chip is set up. "
    return said and said + "To read more, name a few chips with --target, or write --html."


def remarks(
    fit: Fit, reasons: bool = True, left_out: Sequence[NoteKind] = ()
) -> list[tuple[str, str]]:
    """Lists each reason and each note once, after the chips that it is about."""

    def grouped(said_by: Callable[[ChipFit], Iterable[str | None]]) -> list[tuple[str, str]]:
        about: dict[str, list[str]] = {}
        for row in fit.chips:
            for text in filter(None, said_by(row)):
                about.setdefault(text, []).append(
                    f"{row.model} on {row.chip}" if row.model else row.chip
                )
        ran = sum(row.ram_left is not None for row in fit.chips)
        return [
            ("All" if len(chips) >= max(ran, 4) else ", ".join(chips), text)
            for text, chips in about.items()
        ]

    def notes(row: ChipFit) -> list[str]:
        return [
            text for text, kind in zip_longest(row.notes, row.note_kinds) if kind not in left_out
        ]

    return grouped(lambda row: [row.reason] * reasons) + grouped(notes)
