"""Matching what --input names to the model's inputs, and gathering the samples."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from tmbench.base.errors import InputError
from tmbench.model.graph import DTYPES, Array, Graph
from tmbench.model.samples import input_formats as formats
from tmbench.model.samples.audio import AudioFormat, read_wav
from tmbench.model.samples.conversion import Converter, Kind, describe
from tmbench.model.samples.folders import list_folder
from tmbench.model.samples.label_tables import Row, class_columns
from tmbench.model.samples.pairing import FileSample, pair
from tmbench.model.samples.sensor_tables import read_table
from tmbench.model.samples.windows import Windows, cut_windows
from tmbench.options.inputs import SampleOptions

_NAMES_SHOWN = 3


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _kind(file: Path) -> Kind:
    suffix = file.suffix.lower()
    if suffix in formats.AUDIO_SUFFIXES:
        return "audio"
    if suffix in formats.IMAGE_SUFFIXES:
        return "image"
    if suffix in (*formats.NUMPY_SUFFIXES, ".bin", ".raw"):
        return "array"
    # A pipe can be read only once, so it is not probed.
    is_text = suffix in formats.TEXT_SUFFIXES or (file.is_file() and formats.is_text(file))
    return "table" if is_text else "array"


class SampleFiles:
    def __init__(self, graph: Graph, options: SampleOptions, audio: AudioFormat):
        self._graph = graph
        self._inputs = graph.inputs
        self._converter = Converter(options.mean, options.scale)
        self._resize, self._audio = options.resize, audio
        self._labels = options.labels and Path(options.labels).resolve()
        self._not_samples = {
            Path(name).resolve() for name in (options.labels, *options.classes) if name
        }
        self._kinds: set[Kind] = set()
        self._skipped: list[str] = []
        self._left_out: list[str] = []
        self._left_over: list[str] = []
        self._layouts: dict[int, tuple[Path, str]] = {}  # of each input's first recording
        self._column_orders: dict[tuple[int, frozenset[str]], tuple[Path, list[str]]] = {}
        self._unused_arrays: dict[Path, tuple[Path, list[str]]] = {}
        self._columns: list[list[FileSample]] = [[] for _ in self._inputs]
        self.order_is_clear = True  # false if a folder sorts in two ways, as 9.png and 10.png do

    def read(self, specs: Sequence[str]) -> list[FileSample]:
        if not self._inputs:
            raise InputError("The model has no inputs, so it cannot take --input.")
        for tensor in self._inputs:
            if tensor.type not in DTYPES:
                raise InputError(f"--input cannot be used: {describe(tensor)}.")
        sources = [self._split(spec) for spec in specs]
        named = {position for position, _ in sources}
        unnamed = (position for position in range(len(self._inputs)) if position not in named)
        try:
            for position, path in sources:
                files = self._files(path)
                archives = all(file.suffix.lower() == ".npz" for file in files.values())
                if position is None and not archives:
                    position = 0 if len(self._inputs) == 1 else next(unnamed, None)
                    if position is None:
                        raise InputError(f"Which input is {path} for? {self._usage()}")
                for name, file in files.items():
                    self._add(name, path, file, position)
        except OSError as error:
            raise InputError(f"Cannot read the input {error.filename}: {error.strerror}.") from None
        return self._rows()

    def notes(self) -> tuple[str, ...]:
        notes = self._converter.notes()
        if self._resize in formats.RESIZE_METHODS and "image" in self._kinds:
            notes.append(f"Images of another size were {formats.RESIZE_METHODS[self._resize][1]}.")
        if self._audio.pad and "audio" in self._kinds:
            notes.append("Short clips were filled with silence at their end.")
        if self._skipped:
            notes.append(f"Skipped, as not samples: {some_of(self._skipped)}.")
        for position, (_, layout) in self._layouts.items():
            notes.append(f"Each sample for the input {self._inputs[position].name!r} is {layout}.")
        if self._left_out:
            notes.append(f"Left out, as not data: {some_of(list(dict.fromkeys(self._left_out)))}.")
        if self._left_over:
            notes.append(f"Left out, as too few for a window: {some_of(self._left_over)}.")
        return tuple(notes)

    def _usage(self) -> str:
        listed = ", ".join(
            f"{index} ({tensor.name!r})" for index, tensor in enumerate(self._inputs)
        )
        return f"The model's inputs are {listed}; give each as --input NAME_OR_POSITION=PATH."

    def _position(self, key: str) -> int | None:
        """Finds an input by its tensor's name, by its name in a signature, or by its position."""
        main = self._graph.main
        by_name = [[p for p, tensor in enumerate(self._inputs) if tensor.name == key]]
        for signature in self._graph.signatures:
            if signature.subgraph == 0 and signature.inputs.get(key) in main.inputs:
                by_name.append([main.inputs.index(signature.inputs[key])])
        by_name.append([p for p in range(len(self._inputs)) if key in (str(p), f"arr_{p}")])
        return next((found[0] for found in by_name if len(found) == 1), None)

    def _split(self, spec: str) -> tuple[int | None, Path]:
        """Splits NAME=PATH. Both the name and the path may hold an equals sign."""
        if not os.path.lexists(spec):
            splits = [(spec[: m.start()], spec[m.end() :]) for m in re.finditer("=", spec)]
            for key, path in splits:
                if (position := self._position(key)) is not None and path:
                    return position, Path(path).expanduser()
            for key, path in splits:
                if os.path.lexists(path):
                    raise InputError(f"The model has no input {key!r}. {self._usage()}")
            if not spec:
                raise InputError("--input is empty: name a file or a folder.")
        return None, Path(spec)

    def _files(self, path: Path) -> dict[str, Path]:
        if not path.is_dir():
            return {path.name: path}
        folder = list_folder(path, self._not_samples)
        self._skipped += folder.skipped
        self.order_is_clear &= folder.order_is_clear
        return folder.files

    def _add(self, name: str, given: Path, file: Path, position: int | None) -> None:
        self._kinds.add(kind := _kind(file))
        windows = self._windows(file, position or 0) if kind == "table" else None
        content = windows.values if windows else self._content(file, kind, position or 0)
        for index, array, source in self._for_inputs(content, file, position):
            columns = windows.columns if windows else None
            samples = self._converter.samples(array, self._inputs[index], source, kind, columns)
            is_folder = given != file
            folder = given if is_folder else given.parent
            self._columns[index] += [
                FileSample(
                    name,
                    number if len(samples) > 1 else None,
                    folder,
                    (data,),
                    is_folder,
                    windows.labels[number] if windows and windows.labels else None,
                )
                for number, data in enumerate(samples)
            ]

    def _content(self, file: Path, kind: Kind, position: int) -> Array | dict[str, Array]:
        tensor = self._inputs[position]
        if kind == "image":
            return formats.read_image(file, tensor, self._resize)
        if kind == "audio":
            clip, spare = read_wav(file, tensor, self._audio)
            if spare:
                self._left_over.append(f"{spare:,} frames of {file}")
            return clip
        if file.suffix.lower() in formats.NUMPY_SUFFIXES:
            return formats.read_numpy(file)
        return formats.read_raw(file, tensor)

    def _windows(self, file: Path, position: int) -> Windows:
        windows = cut_windows(file, read_table(file), self._inputs[position])
        headings = [heading.casefold() for heading in windows.headings]
        first, order = self._column_orders.setdefault(
            (position, frozenset(headings)), (file, headings)
        )
        if order != headings:
            raise InputError(
                f"{first} and {file} have the same columns in different orders. Put them in the "
                "order that the model was trained with."
            )
        first, layout = self._layouts.setdefault(position, (file, windows.layout))
        if layout != windows.layout:
            raise InputError(
                f"A sample would be {layout} in {first}, but {windows.layout} in {file}. Give "
                "all recordings the same columns."
            )
        self._left_out += windows.left_out
        if windows.spare_rows:
            self._left_over.append(f"{windows.spare_rows:,} of the rows of {file}")
        return windows

    def _for_inputs(
        self, content: Array | dict[str, Array], file: Path, position: int | None
    ) -> list[tuple[int, Array, str]]:
        """Returns each array with its input's position, and with its name for messages."""
        if not isinstance(content, dict):
            return [(position or 0, content, str(file))]
        real = file.resolve()
        names = list(content)
        if real == self._labels and len(headed := class_columns(Row(0, tuple(names)))) == 1:
            del names[headed[0]]
        if len(names) == 1 and (position is not None or len(self._inputs) == 1):
            keys = {position or 0: names[0]}
        else:
            found = ((self._position(key), key) for key in names)
            keys = {p: key for p, key in found if p is not None and position in (None, p)}
        if not keys:
            raise InputError(
                f"{file} holds {', '.join(map(repr, content)) or 'nothing'}. Name its arrays after "
                f"the model's inputs: {', '.join(repr(tensor.name) for tensor in self._inputs)}."
            )
        unused = self._unused_arrays.get(real, (file, names))[1]
        self._unused_arrays[real] = file, [key for key in unused if key not in keys.values()]
        return [(index, content[key], f"{key!r} in {file}") for index, key in keys.items()]

    def _rows(self) -> list[FileSample]:
        counts = [len(column) for column in self._columns]
        if 0 in counts:
            raise InputError(f"Input {counts.index(0)} was not given. {self._usage()}")
        for file, unused in self._unused_arrays.values():
            if unused:
                raise InputError(
                    f"No input takes {some_of([repr(key) for key in unused])} in {file}. Save the "
                    "file with one array for each input. An array named 'labels' may stay if "
                    "--labels names this file too."
                )
        return pair(self._columns, self._inputs, self.order_is_clear)
