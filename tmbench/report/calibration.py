"""The answer of `calibrate`, for the terminal."""

from tmbench.base.commands import command_line
from tmbench.report.plain_text import paragraphs, prose, table
from tmbench.results import words
from tmbench.results.calibration import Calibration


def as_text(found: Calibration) -> str:
    banks = table(
        ("Bank", ">Wait states", ">Possible range", ">Before"),
        (
            (row.bank, _span(row.waits), _span(row.least, row.most), _span(*row.before))
            for row in found.banks
        ),
    )
    times = table(
        ("Model", ">Measured", ">Modelled before", ">Modelled now", ">Unexplained"),
        (
            (
                row.model,
                *map(words.milliseconds, (row.measured_ms, row.before_ms, row.after_ms)),
                f"{row.unexplained:+.1%}",
            )
            for row in found.times
        ),
    )
    notes = []
    if found.unchanged:
        named = " and ".join(found.unchanged)
        notes += prose(
            f"These times do not determine the wait states of {named}, so those are kept."
        )
    if len(found.times) <= len(found.banks):
        notes += prose(
            "With so few times, some wait states always explain them, even if a time is wrong. Add "
            "the time of one more model to check the result."
        )
    title = prose(f"{found.chip} at {words.clock(found.clock_hz)}")
    use = [
        f"Wrote {words.visible(found.output)}. Use it with --target {command_line([found.output])}"
    ]
    return paragraphs(title, banks, times, notes, use)


def _span(*waits: float) -> str:
    return " to ".join(dict.fromkeys(f"{figure:.1f}" for figure in waits))
