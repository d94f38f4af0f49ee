"""A model's classes: how many there are, their names, and which one a label means."""

import itertools
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tmbench.base.errors import InputError
from tmbench.model.samples.label_tables import filled_columns, read_text, split_rows, whole_number

_NUMBERED_NAME = re.compile(r"(\d+)\s*[\s:,;]\s*(\S.*)")


@dataclass(frozen=True)
class Classes:
    count: int
    names: tuple[str, ...] = ()

    def find(self, label: str) -> int | None:
        """The class that a name or a number stands for. The number may be out of range."""
        if (named := self.by_name(label)) is not None:
            return named
        # If classes are named by numbers that are not their positions, such as 1, 2 and 3, a label
        # that is no name must not be read as a position.
        return None if self._has_misleading_names else whole_number(label)

    def by_name(self, label: str) -> int | None:
        return self._by_folded_name.get(_folded(label))

    def why_unknown(self, label: str) -> str:
        if self.names:
            return f"{label!r} is not one of --classes"
        if not re.search(r"[^\W\d]", label):
            return f"{label!r} is not a class number"
        return (
            f"{label!r} is not a class number. For names, list them with --classes, in the order "
            "of the model's output"
        )

    @cached_property
    def _by_folded_name(self) -> dict[str, int]:
        return {_folded(name): index for index, name in enumerate(self.names)}

    @cached_property
    def _has_misleading_names(self) -> bool:
        return any(whole_number(name) not in (None, i) for i, name in enumerate(self.names))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def read_class_names(given: Sequence[str]) -> tuple[str, ...]:
    """Reads separate names, one list with commas, or a file of names, numbered or not."""
    if len(given) == 1 and ("," not in given[0] or os.path.lexists(given[0])):
        text = read_text(Path(given[0]), "the classes")
        if not text.strip():
            raise InputError("The file of --classes is empty.")
        given = _from_table(text) or text.splitlines()
    names = [name.strip() for name in given if name.strip()]
    if len(names) == 1:
        names = [name.strip() for name in names[0].split(",")]
    numbered = {int(m[1]): m[2] for name in names if (m := _NUMBERED_NAME.fullmatch(name))}
    if sorted(numbered) == list(range(len(names))):
        names = [numbered[number] for number in range(len(names))]
    seen = set()
    for name in names:
        if not name or _folded(name) in seen:
            found = f"{name!r} twice" if name else "an empty name"
            raise InputError(f"--classes has {found}. Name each class once.")
        seen.add(_folded(name))
    return tuple(names)


def _from_table(text: str) -> list[str]:
    """Reads JSON or CSV that has one column of names, or numbers and names below any headings.

    Returns no names for any other text.
    """
    if not re.search(r'[\t;,"]', text):
        return []
    rows = [row for row in split_rows(text, ()) if not row.is_comment]
    if filled_columns(rows) == [0]:
        return [row.cell(0) for row in rows]
    rows = list(itertools.dropwhile(lambda row: whole_number(row.cell(0)) is None, rows))
    names = {whole_number(row.cell(0)): row.cell(1) for row in rows}
    if filled_columns(rows) != [0, 1] or names.keys() != set(range(len(rows))):
        return []
    return [names[number] for number in range(len(rows))]
