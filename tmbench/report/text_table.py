"""A table of text, and the one way in which its columns are lined up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from tmbench.results.words import visible


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    numeric: frozenset[int]  # columns to align on the right


def table_of(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A title that starts with ">" marks a column of numbers."""
    return Table(
        tuple(title.removeprefix(">") for title in header),
        tuple(tuple(map(visible, row)) for row in rows),
        frozenset(column for column, title in enumerate(header) if title.startswith(">")),
    )


def with_columns(table: Table, kept: Sequence[int]) -> Table:
    return Table(
        tuple(table.header[i] for i in kept),
        tuple(tuple(row[i] for i in kept) for row in table.rows),
        frozenset(column for column, i in enumerate(kept) if i in table.numeric),
    )


def without(table: Table, *titles: str) -> Table:
    return with_columns(table, [i for i, title in enumerate(table.header) if title not in titles])


def padded(table: Table) -> list[list[str]]:
    """The header and the rows, with each cell as wide as its column."""
    widths = _widths(table)

    def pad(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if column in table.numeric else cell + padding

    return [[pad(*cell) for cell in enumerate(row)] for row in (table.header, *table.rows)]


def span(table: Table, space: int = 2) -> int:
    """Returns the table's width, with this many spaces between columns."""
    return sum(_widths(table)) + space * (len(table.header) - 1)


def _widths(table: Table) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(table.header, *table.rows, strict=True)]
