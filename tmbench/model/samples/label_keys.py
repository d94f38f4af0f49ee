"""Which row of a label file is about which sample."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tmbench.model.samples.label_tables import Row, whole_number

Matches = list[list[Row]]  # for each sample, the rows that name it


@dataclass(frozen=True)
class _Name:
    folders: tuple[str, ...]  # the innermost first, in lower case
    stem: str
    suffix: str


def _split(text: str) -> _Name:
    *folders, file = re.split(r"[/\\]+", unicodedata.normalize("NFC", text))
    stem = re.sub(r"\.[A-Za-z][A-Za-z0-9]{2,3}$", "", file)
    inner_first = tuple(folder.casefold() for folder in reversed(folders) if folder != ".")
    return _Name(inner_first, stem, file[len(stem) :].casefold())


def _likeness(key: _Name, name: _Name) -> tuple[int, ...] | None:
    """Ranks how well a key matches a name.

    Returns None if their folders disagree, as with cat/1.png and dog/1.png.
    """
    shared = min(len(key.folders), len(name.folders))
    if key.folders[:shared] != name.folders[:shared]:
        return None
    return shared, key.folders == name.folders, key.stem == name.stem, key.suffix == name.suffix


def file_of(name: str) -> str:
    """Drops a window's number from a sample's name: wave.csv[3] gives wave.csv."""
    return re.sub(r"\[[0-9]+\]$", "", name)


def by_name(rows: Sequence[Row], column: int, names: Sequence[str]) -> Matches:
    """Matches rows to samples by name. A row for a file covers its samples without their own."""
    files = list(dict.fromkeys(map(file_of, names)))
    of_file = dict(zip(files, _by_whole_name(rows, column, files), strict=True))
    if files == list(names):
        return list(of_file.values())
    own = _by_whole_name(rows, column, names)
    return [found or of_file[file_of(name)] for name, found in zip(names, own, strict=True)]


def _by_whole_name(rows: Sequence[Row], column: int, names: Sequence[str]) -> Matches:
    """A row that fits several samples equally well names none."""
    samples = defaultdict(list)
    for index, name in enumerate(map(_split, names)):
        samples[name.stem.casefold()].append((index, name))
    found: list[dict[tuple[int, ...], list[Row]]] = [defaultdict(list) for _ in names]
    for row in rows:
        key = _split(row.cell(column))
        alike = ((_likeness(key, name), i) for i, name in samples.get(key.stem.casefold(), ()))
        ranked = sorted(((rank, i) for rank, i in alike if rank is not None), reverse=True)
        if ranked and (len(ranked) == 1 or ranked[0][0] != ranked[1][0]):
            found[ranked[0][1]][ranked[0][0]].append(row)
    return [by_rank[max(by_rank)] if by_rank else [] for by_rank in found]


def by_number(rows: Sequence[Row], column: int, names: Sequence[str]) -> Matches | None:
    """Matches 7 to clip_007.wav or clips.npy[7], if the column holds just the samples' numbers."""
    digits = [re.search(r"([0-9]{1,18})[^0-9]*$", _split(name).stem) for name in names]
    numbers = [int(found[1]) for found in digits if found]
    keyed: dict[int | None, list[Row]] = defaultdict(list)
    for row in rows:
        keyed[whole_number(row.cell(column))].append(row)
    if len(set(numbers)) != len(names) or set(keyed) != set(numbers):
        return None
    return [keyed[number] for number in numbers]


def counts_rows(rows: Sequence[Row], column: int) -> bool:
    numbers = [whole_number(row.cell(column)) for row in rows]
    return any(numbers == list(range(first, first + len(rows))) for first in (0, 1))
