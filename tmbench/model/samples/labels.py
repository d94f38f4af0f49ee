"""Finds the class of each sample.

A heading picks the column, and the sample's name the row.

The order of the rows counts only in a file that names no samples. An ambiguous file is refused.
"""

import csv
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tmbench.base.errors import InputError
from tmbench.model.samples import label_keys
from tmbench.model.samples.classes import Classes
from tmbench.model.samples.edge_impulse_labels import edge_impulse_rows
from tmbench.model.samples.input_formats import NUMPY_SUFFIXES, read_numpy
from tmbench.model.samples.label_keys import Matches
from tmbench.model.samples.label_tables import (
    Row,
    class_columns,
    filled_columns,
    plain_heading,
    read_text,
    split_rows,
    whole_number,
)
from tmbench.model.samples.pairing import FileSample
from tmbench.model.samples.sample_files import some_of

_KEY_HEADING = re.compile(r".*(id|idx|index|key|name|file|path|sample|clip|image|number)s?|no|nr")
_FORMS = "Give one class a line in the samples' order, or rows of file name and class."


class _Unreadable(Exception):
    """The labels cannot be read. The message follows the file's name."""


@dataclass(frozen=True)
class Labels:
    classes: tuple[int, ...]  # of each sample
    notes: tuple[str, ...] = ()


def read_labels(
    path: Path, names: Sequence[str], classes: Classes, order_is_clear: bool = True
) -> Labels:
    try:
        if path.suffix.lower() in NUMPY_SUFFIXES:
            rows = _array_rows(path, len(names), classes)
        else:
            text = read_text(path, "the labels")
            rows = edge_impulse_rows(path, text) or split_rows(text, classes.names)
        labels, unused = _Sheet.of(rows, names, classes).labels(order_is_clear)
    except OSError as error:
        raise InputError(f"Cannot read the labels {path}: {error.strerror}.") from None
    except (_Unreadable, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    note = f"{path} has labels for samples that were not given: {some_of(unused)}."
    return Labels(_in_range(labels, names, classes, str(path)), (note,) if unused else ())


def labels_from_column(files: Sequence[FileSample], classes: Classes) -> Labels:
    paths = [str(file.source / file.name) for file in files]
    labels = []
    for file, path in zip(files, paths, strict=True):
        if file.label is None:
            raise InputError(f"{path} has no label column, as the other recordings have.")
        if (label := classes.find(file.label)) is None:
            raise InputError(f"In the label column of {path}, {classes.why_unknown(file.label)}.")
        labels.append(label)
    return Labels(_in_range(labels, paths, classes, "Its label column"))


def labels_from_folders(files: Sequence[FileSample], classes: Classes) -> Labels:
    """Takes each sample's class from its folder, or else from the start of its file's name."""
    paths = [str(file.source / file.name) for file in files]
    notes: tuple[str, ...] = ()
    named = [classes.by_name(Path(file.file).name.partition(".")[0]) for file in files]
    labels = [label for label in named if label is not None]
    if len(labels) == len(files) and not any(_folder_classes(file, classes) for file in files):
        notes = ("Each sample's class was taken from its file's name, up to the first dot.",)
    else:
        labels = [_folder_class(*pair, classes) for pair in zip(files, paths, strict=True)]
    return Labels(_in_range(labels, paths, classes, "Its folder"), notes)


def _folders(file: FileSample) -> tuple[str, ...]:
    """The sample's folders below the one that --input names, or else that folder itself."""
    return Path(file.file).parts[:-1] or (Path(os.path.abspath(file.source)).name,)  # noqa: PTH100


def _folder_classes(file: FileSample, classes: Classes) -> set[int]:
    return {label for label in map(classes.find, _folders(file)) if label is not None}


def _folder_class(file: FileSample, path: str, classes: Classes) -> int:
    found = _folder_classes(file, classes)
    if len(found) > 1:
        raise InputError(f"The folders of {path} name different classes.")
    if not found:
        raise InputError(
            f"No folder of {path} names a class: {classes.why_unknown(_folders(file)[0])}. "
            "Without such folders, every file's name must start with its class and a dot."
        )
    return found.pop()


def _in_range(
    labels: Sequence[int], names: Sequence[str], classes: Classes, source: str
) -> tuple[int, ...]:
    for name, label in zip(names, labels, strict=True):
        if not 0 <= label < classes.count:
            raise InputError(
                f"{source} gives {name} the class {label}, but the model's are 0 to "
                f"{classes.count - 1}."
            )
    return tuple(labels)


def _array_rows(path: Path, samples: int, classes: Classes) -> list[Row]:
    array = read_numpy(path)
    if isinstance(array, dict):
        keys = list(array)
        headed = [0] if len(keys) == 1 else class_columns(Row(0, tuple(keys)))
        if len(headed) != 1:
            raise _Unreadable(f"it holds {keys}. Name one array 'labels'.")
        for key in keys:
            if key != keys[headed[0]] and array[key].dtype.kind in "US":
                raise _Unreadable(
                    f"its array {key!r} may name the samples, and would be ignored. Save names "
                    "and labels as a CSV file, or the labels alone."
                )
        array = array[keys[headed[0]]]
    if array.dtype.kind not in "biufU":
        raise _Unreadable(f"it holds {array.dtype.name}, not classes.")
    if array.shape == (samples, classes.count) and (np.count_nonzero(array, axis=1) == 1).all():
        array = (array != 0).argmax(axis=1)  # one-hot
    if array.squeeze().ndim > 1:
        raise _Unreadable(f"its {array.dtype.name} {list(array.shape)} is no list of classes.")
    labels = array.astype(int) if array.dtype.kind == "b" else array
    return [Row(line, (str(label),)) for line, label in enumerate(labels.ravel(), start=1)]


@dataclass(frozen=True)
class _Sheet:
    heading: Row | None
    body: Sequence[Row]
    names: Sequence[str]
    classes: Classes

    @staticmethod
    def of(rows: Sequence[Row], names: Sequence[str], classes: Classes) -> "_Sheet":
        def has_class(row: Row) -> bool:
            return any(classes.find(cell) is not None for cell in row.cells)

        data = [row for row in rows if not row.is_comment]
        is_wide = 2 * sum(len(filled_columns([row])) > 1 for row in data) >= len(data)
        # Above several columns, a line with only its first cell filled is a title.
        rows = [row for row in rows if not is_wide or any(row.cells[1:]) or not class_columns(row)]
        headings = [row for row in rows if class_columns(row) and not has_class(row)]
        if headings:
            heading = headings[0]
            same = tuple(map(plain_heading, heading.cells))
            for row in headings:
                cells = tuple(map(plain_heading, row.cells))
                if cells != same and sorted(cells) == sorted(same):
                    raise _Unreadable(f"the columns change places at line {row.line}.")
            below = (row for row in data if row.line > heading.line)
            body = [row for row in below if tuple(map(plain_heading, row.cells)) != same]
            return _Sheet(heading, body, names, classes)

        data = [row for row in rows if not row.is_comment]
        first = next((index for index, row in enumerate(data) if has_class(row)), 0)
        above, body = data[:first], data[first:]
        if len(body) == 1 < len(names) and all(classes.find(c) is not None for c in body[0].cells):
            body = [Row(body[0].line, (cell,)) for cell in body[0].cells]  # a list on one line
        if is_wide:
            unknown = [row for row in above if len(filled_columns([row])) > 1]
        else:
            unknown = [row for row in above if _KEY_HEADING.fullmatch(plain_heading(row.cell(0)))]
        return _Sheet(unknown[-1] if unknown else None, body, names, classes)

    def labels(self, order_is_clear: bool) -> tuple[list[int], list[str]]:
        """Returns each sample's class, and the keys of the rows that name no sample."""
        if not self.body:
            raise _Unreadable(f"it has no labels. {_FORMS}")
        headed = class_columns(self.heading) if self.heading else []
        if self.heading and not headed:
            raise _Unreadable(
                f"line {self.heading.line} does not say which column has the classes. Put the "
                "heading 'label' over them."
            )
        others = [column for column in filled_columns(self.body) if column not in headed]
        key, matches = self._keys(others) if headed or others[1:] else (None, None)
        rest = [column for column in others if column != key]
        columns = headed or [self._only_class_column(rest, matches)]
        if matches is None:
            matches = self._in_order([c for c in rest if c not in columns], order_is_clear)
        used = {row.line for rows in matches for row in rows}
        unused = [
            row.cell(key or 0) or f"line {row.line}" for row in self.body if row.line not in used
        ]
        return self._read(columns, matches), unused

    def _title(self, column: int) -> str:
        return self.heading.cell(column) if self.heading else ""

    def _called(self, column: int) -> str:
        return (
            f"the column {self._title(column)!r}" if self._title(column) else f"column {column + 1}"
        )

    def _keys(self, columns: Sequence[int]) -> tuple[int | None, Matches | None]:
        """The column that names the samples, and each sample's rows."""
        numeric = [
            column
            for column in columns
            if 2 * sum(whole_number(row.cell(column)) is not None for row in self.body)
            > len(self.body)
        ]
        named = {
            c: label_keys.by_name(self.body, c, self.names) for c in columns if c not in numeric
        }
        if not any(any(matches) for matches in named.values()):
            # A number is a key only under a heading that says so: it may be a class or a count.
            keys = [c for c in numeric if _KEY_HEADING.fullmatch(plain_heading(self._title(c)))]
            if any(self._could_be_key(column) for column in named):
                keys = []
            named = {
                column: label_keys.by_number(self.body, column, self.names)
                or label_keys.by_name(self.body, column, self.names)
                for column in keys
            }
        most = max((sum(map(bool, matches)) for matches in named.values()), default=0)
        best = [c for c, matches in named.items() if most and sum(map(bool, matches)) == most]
        for column in best[1:]:
            if named[column] != named[best[0]]:
                raise _Unreadable(
                    f"{self._called(best[0])} and {self._called(column)} both name the samples, "
                    "in different rows. Remove one."
                )
        return (best[0], named[best[0]]) if best else (None, None)

    def _only_class_column(self, columns: Sequence[int], matches: Matches | None) -> int:
        rows = [row for rows in matches for row in rows] if matches else self.body
        columns = [column for column in columns if any(row.cell(column) for row in rows)]
        if matches is None and len(columns) > 1:  # any keys name other samples than the ones given
            classes = [c for c in columns if self.classes.find(rows[0].cell(c)) is not None]
            columns = classes if len(classes) == 1 else columns
        if len(columns) > 1:
            raise _Unreadable(
                f"line {rows[0].line} has several cells that could be the class. Add a line of "
                "headings, with 'label' over the classes."
            )
        if not columns:
            raise _Unreadable(f"line {rows[0].line} has no class. {_FORMS}")
        return columns[0]

    def _could_be_key(self, column: int) -> bool:
        title = plain_heading(self._title(column))
        if not title or _KEY_HEADING.fullmatch(title):
            return True
        cells = [row.cell(column) for row in self.body]
        measured = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in cells)
        return all(cells) and len(set(cells)) == len(cells) and not measured

    def _in_order(self, others: Sequence[int], order_is_clear: bool) -> Matches:
        for column in others:
            if self._could_be_key(column) and not label_keys.counts_rows(self.body, column):
                example = next(row.cell(column) for row in self.body if row.cell(column))
                raise _Unreadable(
                    f"{self._called(column)} has keys such as {example!r}, but they do not match "
                    f"the samples, such as {self.names[0]}. Name the samples there, or remove "
                    "that column if the rows are in the samples' order."
                )
        files = list(dict.fromkeys(map(label_keys.file_of, self.names)))
        if len(self.body) != len(self.names) and not 1 < len(files) == len(self.body):
            raise _Unreadable(
                f"it has {len(self.body)} labels for {len(self.names)} samples. {_FORMS}"
            )
        if not order_is_clear:
            raise _Unreadable(
                "it does not name the samples, and their names sort in more than one way (as 9 "
                "and 10, or a and B, do). Give rows of file name and class."
            )
        if len(self.body) == len(self.names):
            return [[row] for row in self.body]
        by_file = dict(zip(files, self.body, strict=True))
        return [[by_file[label_keys.file_of(name)]] for name in self.names]

    def _read(self, columns: Sequence[int], matches: Matches) -> list[int]:
        """Reads the classes.

        If several columns are headed as classes, the readable ones must agree.
        """
        first = next(row for rows in matches for row in rows)
        readable = [c for c in columns if self.classes.find(first.cell(c)) is not None]
        labels = []
        for name, rows in zip(self.names, matches, strict=True):
            if not rows:
                raise _Unreadable(f"it has no label for {name}.")
            found = {self._class(row, column) for row in rows for column in readable or columns}
            if len(found) > 1:
                lines = " and ".join(f"line {row.line}" for row in rows)
                raise _Unreadable(f"{name} has different classes in {lines}.")
            labels.append(found.pop())
        return labels

    def _class(self, row: Row, column: int) -> int:
        label = self.classes.find(row.cell(column))
        if label is None:
            raise _Unreadable(f"in line {row.line}, {self.classes.why_unknown(row.cell(column))}.")
        return label
