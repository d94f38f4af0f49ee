"""Lines of text for a terminal. No figure is ever cut or wrapped."""

import re
import shutil
import textwrap
from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tmbench.report import facts
from tmbench.report.text_table import Table, padded, span, without
from tmbench.results import words

_WIDEST_PROSE = 100
LABEL_WIDTH = 15
_STYLES = {
    **dict.fromkeys(("passed", "exact", "close", "held", "yes"), "green"),
    **dict.fromkeys(("failed", "FAILED", "error", "missing", "differs", "no"), "bold red"),
    **dict.fromkeys(("unchecked", "marginal", "unknown"), "yellow"),
}


class Page:
    def __init__(self) -> None:
        self.width = max(shutil.get_terminal_size().columns, 40)
        self.lines: list[Text] = []

    def gap(self) -> None:
        if self.lines and self.lines[-1].plain:
            self.lines.append(Text())

    def prose(self, text: str, style: str = "", lead: str = "", lead_style: str = "") -> None:
        # Paths and `quoted commands` stay in one piece, so that they can be copied.
        glued = re.sub(r"`[^`]{1,40}`", lambda m: m[0].replace(" ", "\0"), words.visible(text))
        room = min(self.width, _WIDEST_PROSE) - cell_len(lead)
        for line in textwrap.wrap(
            glued, max(room, 20), break_long_words=False, break_on_hyphens=False
        ):
            self.lines.append(Text.assemble((lead, lead_style), (line.replace("\0", " "), style)))
            lead = " " * cell_len(lead)

    def unwrapped(self, text: str) -> None:
        """Adds a line without wrapping it, so that a command can be copied."""
        self.lines.append(Text(words.visible(text)))

    def facts(self, lines: Sequence[facts.Fact], states: Mapping[str, str] | None = None) -> None:
        """`states` colours the lines with those labels, as "exact" or "failed" does."""
        for label, text in lines:
            style = _STYLES.get((states or {}).get(label, ""), "")
            self.prose(text, style, f"{label} ".ljust(LABEL_WIDTH), "bold")

    def table(self, table: Table) -> None:
        if not table.header:
            return
        space = "  " if span(table) <= self.width else " "
        for number, row in enumerate(padded(table)):
            line = Text()
            for title, cell in zip(table.header, row, strict=True):
                state = cell.strip() if title in ("Output", "Status", "Gate", "Fits") else ""
                line.append(cell + space, _STYLES.get(state, "") if number else "bold")
            line.rstrip()
            self.lines.append(line)

    def fitted(self, table: Table, *spare: str) -> Table:
        """Drops the `spare` columns, in their order, until the table fits the page."""
        for title in spare:
            if span(table, space=1) > self.width:
                table = without(table, title)
        return table

    def text(self) -> str:
        while self.lines and not self.lines[-1].plain:
            self.lines.pop()
        console = Console(soft_wrap=True, highlight=False, force_jupyter=False)
        with console.capture() as captured:
            if self.lines:
                console.print(Text("\n").join(self.lines))
        return captured.get()
