"""Opens a model of any format. An ONNX file is converted on the way in."""

import importlib.util
import threading
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from tmbench.base.errors import InputError, MissingToolError
from tmbench.model import front_end
from tmbench.model.graph import Model
from tmbench.model.impostors import is_onnx
from tmbench.model.notes import with_notes
from tmbench.model.reader import parse_model, read_file
from tmbench.options.inputs import AudioOptions

if TYPE_CHECKING:
    from tmbench.converter.records import Conversion
    from tmbench.options.converting import ConvertOptions

_converting = threading.Lock()  # the jobs of one command wait for one conversion, and share it


def open_model(path: str) -> Model:
    content, array = read_file(path)
    if not is_onnx(content, path):
        return parse_model(content, path, array)
    with _converting:
        return parse_model(_from_onnx(content, path), path)


def read_with_front_end(path: str, options: AudioOptions) -> Model:
    """Opens the model at `path`, and puts a front end before it if the options name one."""
    network = open_model(path)
    hop = front_end.hop_of(options)
    if options.front_end is None:
        return network
    return front_end.join(open_model(options.front_end), network, hop)


def convert(
    model: str | PathLike[str], output: str | PathLike[str], options: "ConvertOptions"
) -> "Conversion":
    """Raises InputError for a model that cannot be converted. A failed check writes nothing."""
    from tmbench.converter import convert as converter
    from tmbench.converter import files

    path = fspath(model)
    files.require_usable(path, output, options)
    content, array = read_file(path)
    if not is_onnx(content, path):
        report, result = converter.attempt(
            parse_model(content, path, array), fspath(output), options
        )
        return files.save_if_passed(report, result, output)
    _require_onnx(path)
    from tmbench.onnx_reader.conversion import attempt

    converted = attempt(content, path, fspath(output), options)
    files.refuse_overwriting([Path(path).parent / name for name in converted.weights], output)
    return files.save_if_passed(converted.report, converted.model, output)


def _require_onnx(path: str) -> None:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise MissingToolError(
            f"{path} is an ONNX model. To read it, add the extra tmbench[onnx], with "
            '`pip install ".[onnx]"` in its source folder.'
        )


def _from_onnx(content: bytes, path: str) -> bytes:
    from tmbench.onnx_reader import cache

    if known := cache.remembered(content, Path(path)):
        return known
    _require_onnx(path)
    from dataclasses import replace

    from tmbench.model.writer import write_model
    from tmbench.onnx_reader.conversion import attempt
    from tmbench.options.converting import ConvertOptions

    converted = attempt(content, path, "", ConvertOptions())
    report, model = converted.report, converted.model.content
    if report.failures:
        raise InputError(f"{path} cannot be converted. {' '.join(report.failures)}")
    if report.notes:  # so that every report on the model has them
        model = write_model(replace(converted.model.graph, metadata=with_notes(report.notes)))
    if report.verified != "unchecked":
        cache.remember(content, converted.weights, model)
    return model
