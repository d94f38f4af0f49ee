"""Writes a converted model, and never over one of the conversion's inputs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from tmbench.base.errors import InputError
from tmbench.base.files import write_whole
from tmbench.base.model_paths import split_model_path
from tmbench.converter import quantizing
from tmbench.converter.records import Conversion
from tmbench.model.graph import Model
from tmbench.options.converting import ConvertOptions


def require_usable(model: str, output: str | PathLike[str], options: ConvertOptions) -> None:
    """Refuses, before any work is done, a missing quantiser or an output that is also an input."""
    if options.quantize:
        quantizing.require_quantizer()
    samples = [spec.rpartition("=")[2] for spec in options.input]
    files = filter(None, [*samples, *options.input, options.labels, model])
    refuse_overwriting([split_model_path(str(file))[0] for file in files], output)


def refuse_overwriting(inputs: Sequence[Path], output: str | PathLike[str]) -> None:
    for path in inputs:
        if Path(output).exists() and path.exists() and Path(output).samefile(path):
            raise InputError(f"{output} is an input. Name another file for the result.")


def save_if_passed(
    conversion: Conversion, result: Model, output: str | PathLike[str]
) -> Conversion:
    if not conversion.failures:
        write_whole(Path(output), result.content)
    return conversion
