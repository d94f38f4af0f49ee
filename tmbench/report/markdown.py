"""A summary for a pull request: what failed, and one table with a row for each job."""

import re
from collections.abc import Sequence

from tmbench.report import notes, tables
from tmbench.report.tables import Table
from tmbench.results import FigureChange, Result, words

# Markup, and the marks that GitHub or GitLab turns into a link to a person, an issue or a site. An
# underscore inside a word is safe, and no user's text starts a line.
_ACTIVE = re.compile(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])")
_LINKING = re.compile(r"([@#!])(?=\w)|(:)(?=//|\w+:)|(?<=www)(\.)")


def _text(text: str) -> str:
    escaped = _ACTIVE.sub(lambda match: "\\" + match[0], words.visible(text).strip())
    return _LINKING.sub(lambda match: match[0] + "<!-- -->", escaped)


def _table(table: Table) -> str:
    if not table.header:
        return ""
    rule = ["--:" if column in table.numeric else ":--" for column in range(len(table.header))]
    rows = [[_cell(cell) for cell in row] for row in (table.header, *table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def _cell(text: str) -> str:
    return text if re.fullmatch(r"[-+#%\d,.]*", text) else _text(text)


def render(results: Sequence[Result]) -> str:
    outcome = "passed" if all(result.status == "passed" for result in results) else "FAILED"
    problems = notes.once(results, notes.errors) + notes.once(results, notes.failures)
    problems += notes.once(results, notes.tried_remedies)
    remarks = notes.once(results, notes.notes) + notes.once(results, _differences)
    folded = ["<details><summary>Notes</summary>", _cut(_listed(remarks), 5_000), "</details>"]
    blocks = [
        f"## tmbench: {outcome}",
        f"{words.tally(results)}. RAM and flash are in bytes.",
        _cut(_listed(problems), 20_000),
        _cut(_table(_jobs(results)), 30_000),
        words.scope(results),
        _text(" ".join(notes.bases(results))),
        _joined(folded) if remarks else "",
    ]
    return _joined(blocks) + "\n"


def _cut(lines: str, characters: int) -> str:
    """GitHub refuses a comment of more than 65,536 characters."""
    if len(lines) <= characters:
        return lines
    shown = lines[:characters].rpartition("\n")[0]
    return f"{shown}\n\nThe rest does not fit in a comment. The HTML report has it all."


def _joined(blocks: Sequence[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def _listed(said: Sequence[tuple[str, str]]) -> str:
    return "\n".join(
        "- " + f"**{_text(whose)}**: " * bool(whose) + _text(" ".join(text.split())[:1000])
        for whose, text in said
    )


def _jobs(results: Sequence[Result]) -> Table:
    table = tables.summary(results)
    if not any(result.baseline for result in results):
        return table
    rows = zip(table.rows, map(_change, results), strict=True)
    header = (*table.header, "Against the baseline")
    return Table(header, tuple((*row, change) for row, change in rows), table.numeric)


def _change(result: Result) -> str:
    comparison = result.baseline
    if comparison is not None and not comparison.paired:
        return "new, not compared"
    if comparison is None or not comparison.figures:
        return "not compared"
    changed = [change for change in comparison.figures if change.base != change.new]
    return ", ".join(map(_figure_change, changed)) or "no change"


def _figure_change(change: FigureChange) -> str:
    name = words.FIGURE_NAMES[change.name]
    if change.base is None or change.new is None:
        return f"{name} not compared"
    if change.name == "accuracy":
        return f"{name} {100 * change.delta:+.2f} points"
    return f"{name} {words.growth(change.base, change.new)}"


def _differences(result: Result) -> list[str]:
    """Lists the settings that differ from the baseline's, which may explain a change."""
    return [
        f"{found.name}: {found.new or 'none'}, where the baseline has {found.base or 'none'}."
        for found in (result.baseline.differences if result.baseline else ())
    ]
