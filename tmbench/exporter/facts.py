"""The header's comment: what the code was measured to cost, and how."""

import re
import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path

from tmbench.exporter.flags import Flags
from tmbench.exporter.measuring import Measured
from tmbench.hardware.target import Target
from tmbench.results import Result, words

_WIDTH = 94
_LABEL_WIDTH = 14
_VERDICTS = {"exact": "", "close": " but for float rounding"}
_UNDER_ARDUINO = (
    "Arduino's builder uses the board's compiler and flags, and these files set only the level of "
    "optimisation. Expect a time within 10% of that with the flags above. The example measures it."
)


def lines(target: Target, flags: Flags, measured: Measured, arduino: bool) -> list[str]:
    """The comment's lines. Nothing in them varies between runs, so exports are reproducible."""
    rows = [("Target", target.label), ("Flags", shlex.join((*flags.core, *flags.code)))]
    if measured.result:
        rows += _sizes(measured.result)
    if measured.result and measured.ran:
        rows += _run(measured.result)
    else:
        rows.append(("Checked", "No: it was not run when it was exported."))
    if arduino:
        rows.append(("Arduino", _UNDER_ARDUINO))
    return [line for label, text in rows for line in comment_lines(text, f"{label}:")]


def comment_lines(text: str, label: str = "") -> list[str]:
    """Wraps any text so that it can neither end a C comment nor cause a warning inside one."""
    plain = re.sub(r"[^ -~]", " ", text)
    plain = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", plain).replace("\\", "/ ")
    indent = _LABEL_WIDTH if label else 0
    return textwrap.wrap(
        plain,
        _WIDTH,
        initial_indent=label.ljust(indent),
        subsequent_indent=" " * indent,
        break_on_hyphens=False,
    )


def _sizes(result: Result) -> Iterator[tuple[str, str]]:
    made, flash, ram = result.provenance, result.flash, result.ram
    yield "Compiler", made.compiler_version or Path(made.compiler or "").name
    yield "Flash", f"{flash.total:,} bytes, of which {flash.weights or 0:,} are weights"
    stack = "not counting the stack"
    if ram.stack is not None:
        stack = f"of which {ram.stack:,} are stack"
    yield "RAM", f"{ram.total:,} bytes, {stack}"


def _run(result: Result) -> Iterator[tuple[str, str]]:
    if result.unit == "instructions":
        worst = result.ticks.worst or result.ticks.median
        yield "Instructions", f"{worst:,} an inference, counted under {result.simulator}"
    if cycles := result.cycles:
        yield "Cycles", f"{cycles.total:,} an inference, {words.basis(cycles)}"
    if result.chip:
        parts = (f"{part.name} in {part.region}" for part in result.board.placements)
        yield "Memory", f"The figures are for {', '.join(parts)}."
    if result.verified in _VERDICTS:
        whose, but = result.check.reference_name, _VERDICTS[result.verified]
        yield "Checked", f"Its outputs were equal to {whose}'s{but}."
    else:
        yield "Checked", f"No: {result.check.reason}."
