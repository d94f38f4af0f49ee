"""Reading the numbers in a text file: CSV and its kin, or JSON such as Edge Impulse writes."""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tmbench.base.errors import InputError
from tmbench.model.graph import Array
from tmbench.model.samples.label_tables import Row, filled_columns, read_text, split_rows

_NUMBER = re.compile(r"[-+\u2212]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+\u2212]?[1-9][0-9]{0,2},[0-9]{3}")
_MONITOR_STAMP = re.compile(r"^\d\d:\d\d:\d\d\.\d{3} -> ?", re.MULTILINE)  # the Arduino IDE's
_HEADING_UNIT = re.compile(r"[(\[].*|[\W_]")
_TIME_UNIT = r"(?:[mun]?s|secs?|(?:milli|micro|nano)?seconds|millis|micros|nanos)"
_TIME = re.compile(
    rf"(?:elapsed|unix|epoch|utc|up|date|sample)?(?:time(?:stamp)?|date|epoch|elapsed){_TIME_UNIT}?"
    r"|millis|micros|(?:milli|micro)?seconds(?:elapsed)?"
)
# These head a time or a row number only if the column rises: T can be a temperature.
_PERHAPS_TIME = re.compile(rf"|t|t?{_TIME_UNIT}|n|nr|no|id|idx|index|row|sample|ticks?|unnamed0")
_FAILED_READINGS = {"nan", "NaN", "inf", "ovf"}
_MEANT_AS_VALUE = re.compile(
    r".*\d.*|-?(?:nan|inf|ovf)|n/?a|null|none|true|false|on|off|yes|no", re.I
)
_SPREADSHEET_ERROR = re.compile(r"^#(?=DIV/0!|N/A|VALUE!|REF!|NUM!|NAME\?|NULL!)", re.MULTILINE)
_AXIS = re.compile(r"(.*)([xyz])")
_LABEL = re.compile(r"label|class|target|activity|gesture|species")


@dataclass(frozen=True)
class Table:
    values: Array  # a column for each sensor axis
    headings: tuple[str, ...]  # of those columns; () if the file has none
    lines: tuple[int, ...]  # where each row stands in the file
    line_word: str  # what messages call that place
    times: Array | None  # from a time column that holds numbers
    labels: tuple[str, ...] | None  # from a label column
    may_hide_time: bool  # no heading says which column is the time
    left_out: tuple[str, ...]  # words for the columns and lines that are not data


def holds_numbers(path: Path) -> bool:
    """Whether a text file is meant as data, and is no description or list of names."""
    text = path.read_text("utf-8-sig", errors="replace").replace("\0", "")
    if re.search(r'"payload"\s*:', text):
        return True
    words = re.findall(r"[^\s,;|:\[\]{}\"]+", text[:65536])
    numbers = sum(bool(_NUMBER.fullmatch(word)) for word in words)
    return 2 * numbers > len(words) or (numbers > 0 and bool(re.match(r"\s*\[", text)))


def read_table(path: Path) -> Table:
    text = read_text(path, "the input")
    try:
        if path.suffix.lower() == ".json" or re.match(r"\s*(\{|\[[-\s\d.\[{])", text):
            heading, body = _json_rows(path, json.loads(text, parse_float=str, parse_int=str))
            return _table(path, heading, body, [], "row")
        text = _SPREADSHEET_ERROR.sub("", text)  # or its row would be taken for a comment
        rows = split_rows(_MONITOR_STAMP.sub("", text), ())
    except (json.JSONDecodeError, RecursionError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    return _table(path, *_heading_and_body(path, rows), "line")


def _json_rows(path: Path, found: Any) -> tuple[Row | None, list[Row]]:
    names = None
    if isinstance(found, dict):
        payload = found.get("payload", found)
        match payload:
            case {"sensors": [*sensors], "values": found}:
                names = [s.get("name") if isinstance(s, dict) else s for s in sensors]
    if not isinstance(found, list) or not found:
        raise InputError(
            f"{path} holds no recording. Give a list of rows of numbers, or Edge Impulse's JSON "
            "with `sensors` and `values` in its `payload`."
        )
    if all(isinstance(row, dict) for row in found):
        names = list(dict.fromkeys(name for row in found for name in row))
        found = [[row.get(name, "") for name in names] for row in found]
    rows = [
        Row(number, tuple(map(str, row if isinstance(row, list) else [row])))
        for number, row in enumerate(found, start=1)
    ]
    return Row(0, tuple(map(str, names))) if names else None, rows


def _width(row: Row) -> int:
    return sum(map(bool, row.cells))


def _heading_and_body(path: Path, rows: Sequence[Row]) -> tuple[Row | None, list[Row], list[Row]]:
    """The headings, the rows of data, and the lines of other text."""

    def has_number(row: Row) -> bool:
        return not row.is_comment and any(map(_NUMBER.fullmatch, row.cells))

    widths = Counter(_width(row) for row in rows if has_number(row))
    if not widths:
        raise InputError(
            f"{path} is text, but has no rows of numbers. If it is the raw bytes of a sample, "
            "give it the suffix .bin."
        )
    width = max(widths, key=lambda w: (widths[w], w))

    def is_data(row: Row) -> bool:
        """A line such as "Rate, 100" above the headings is not data if it is narrower."""
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in row.cells)
        return has_number(row) and (_width(row) >= width or numbers == _width(row))

    first = next(index for index, row in enumerate(rows) if is_data(row))
    above, below = rows[:first], rows[first:]
    wide = [row for row in above if _width(row) >= max(width - 1, min(width, 2))]
    wide = [row for row in wide if not _FAILED_READINGS.issuperset(row.cells)]
    timed = [row for row in wide if any(_TIME.fullmatch(_plain(cell)) for cell in row.cells)]
    heading = (timed or wide)[-1] if wide else None
    if heading is None and _numbers_its_columns(below):
        heading, below = below[0], below[1:]

    body, text = [], [row for row in above if row is not heading]
    for row in text:
        is_broken = has_number(row) or _FAILED_READINGS.intersection(row.cells)
        if heading and row.line > heading.line and is_broken:
            body.append(row)  # a damaged first row, which is refused with its line
    for row in below:
        is_remark = width > 1 and _width(row) == 1 and re.match(r"[^\W\d]{2}|[=*]|--", row.cell(0))
        if row.is_comment or is_remark:
            text.append(row)
        elif not heading or row.cells != heading.cells:  # a sketch that restarts prints it again
            body.append(row)
    return heading, body, text


def _numbers_its_columns(rows: Sequence[Row]) -> bool:
    """pandas heads columns that have no names with 0, 1, 2."""
    cells = [cell for cell in rows[0].cells if cell]
    return (
        len(cells) > 1
        and cells == [str(number) for number in range(len(cells))]
        and any("." in cell for row in rows[1:2] for cell in row.cells)
    )


def _plain(heading: str) -> str:
    return _HEADING_UNIT.sub("", heading.casefold())


def _table(
    path: Path, heading: Row | None, body: Sequence[Row], text: Sequence[Row], line_word: str
) -> Table:
    columns = filled_columns([*body, heading] if heading else body)
    titles = {column: heading.cell(column) if heading else "" for column in columns}
    times, labels, left_out = None, None, []
    has_time = False
    for column in list(columns) if heading else []:
        title, cells = _plain(titles[column]), [row.cell(column) for row in body]
        if _LABEL.fullmatch(title) and labels is None:
            labels = tuple(cells)
            left_out.append(f"the label column {titles[column]!r}")
        elif _TIME.fullmatch(title) or (
            column == columns[0] and _PERHAPS_TIME.fullmatch(title) and _rises(cells)
        ):
            has_time = True
            times = _times(cells) if times is None else times
            left_out.append(f"the time or index column {titles[column]!r}")
        elif not titles[column]:
            row = next(row for row in body if row.cell(column))
            raise InputError(
                f"{path}: {line_word} {row.line} has {row.cell(column)!r} in column {column + 1}, "
                "which has no heading. Give each row one value for each heading."
            )
        elif any(cells) and not any(map(_MEANT_AS_VALUE.fullmatch, cells)):
            left_out.append(f"the text column {titles[column]!r}")
        else:
            continue
        columns.remove(column)
    if not columns:
        raise InputError(f"{path} has no column of values.")
    _require_axes_in_order(path, [titles[column] for column in columns])
    if text:
        more = f" and {len(text) - 1:,} more" if text[1:] else ""
        left_out.append(f"the text in line {text[0].line}{more} of {path}")
    return Table(
        values=_values(path, body, columns, line_word),
        headings=tuple(titles[column] for column in columns) if heading else (),
        lines=tuple(row.line for row in body),
        line_word=line_word,
        times=times,
        labels=labels,
        may_hide_time=not has_time,
        left_out=tuple(left_out),
    )


def _require_axes_in_order(path: Path, headings: Sequence[str]) -> None:
    """A model does not record its columns' order, and nearly all take x, y, z."""
    last_axis: dict[str, str] = {}  # by sensor
    for found in filter(None, (_AXIS.fullmatch(_plain(heading)) for heading in headings)):
        if last_axis.get(found[1], "") > found[2]:
            raise InputError(
                f"{path} has its axes in an unusual order: {', '.join(headings)}. Put them in the "
                "order x, y, z or, if the model takes them as they are, head them a, b, c."
            )
        last_axis[found[1]] = found[2]


def _number(cell: str) -> float:
    """Reads a cell as a number, or as NaN if it holds none."""
    if not _NUMBER.fullmatch(cell):
        return math.nan
    return float(cell.replace(",", ".").replace("\u2212", "-"))


def _times(cells: Sequence[str]) -> Array | None:
    times = np.array([_number(cell) for cell in cells])
    return times if np.isfinite(times).all() else None


def _rises(cells: Sequence[str]) -> bool:
    """Whether the column always rises, except where it starts again from its first value."""
    times = _times(cells)
    return times is not None and bool(((np.diff(times) > 0) | (times[1:] == times[0])).all())


def _values(path: Path, body: Sequence[Row], columns: Sequence[int], line_word: str) -> Array:
    cells = [row.cell(column) for row in body for column in columns]

    def place(index: int) -> str:
        row, column = divmod(index, len(columns))
        found = repr(cells[index][:40]) if cells[index] else "nothing"
        return f"{path}: {line_word} {body[row].line} has {found} in column {columns[column] + 1}"

    values = np.array([_number(cell) for cell in cells])
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(
            f"{place(int(bad[0]))}, where a number should be. Correct or remove it. A whole "
            "column is left out if its heading is `time` or `label`."
        )
    commas = [index for index, cell in enumerate(cells) if "," in cell]
    if commas and (
        any("." in cell for cell in cells) or all(_GROUPED.fullmatch(cells[i]) for i in commas)
    ):
        raise InputError(
            f"{place(commas[0])}, where the comma could mark decimals or thousands. Save the "
            "numbers with a decimal point, and without separators of thousands."
        )
    return values.reshape(len(body), len(columns))
