"""The measured times that `calibrate` is given: typed ones, or those in saved results."""

import os
from dataclasses import dataclass
from datetime import timedelta

from tmbench.base.errors import InputError
from tmbench.base.model_paths import split_model_path
from tmbench.base.quantities import parse_latency
from tmbench.gates import saved
from tmbench.results import Result, words


@dataclass(frozen=True)
class Measured:
    """One inference on a real board. It has either `seconds` or `cycles`."""

    model: str  # its file
    seconds: float | None = None
    cycles: int | None = None
    result: Result | None = None  # where it comes from a saved one

    def cycles_at(self, clock_hz: int) -> float:
        return self.cycles or (self.seconds or 0) * clock_hz


def read_times(given: str) -> list[Measured]:
    """`given` is MODEL=TIME, MODEL=RESULTS or RESULTS."""
    model, equals, value = (part.strip() for part in given.rpartition("="))
    if not given.strip() or (equals and not model):
        raise InputError(f"{given!r} names no model. Write MODEL=TIME, as in kws.tflite=41.2ms.")
    if equals and not value:
        raise InputError(f"{model} needs its measured time, as in {model}=41.2ms")
    if not equals or os.path.isfile(given):  # noqa: PTH113 (any text is allowed here)
        if given.lower().endswith((".tflite", ".onnx")):
            raise InputError(f"{given} needs its measured time, as in {given}=41.2ms")
        return [_from_result(result, given, None) for result in _results(given)]
    if os.path.isfile(value):  # noqa: PTH113
        results = _results(value)
        if len(results) > 1:
            raise InputError(
                f"{value} holds {len(results)} results, and {given} can take only one."
            )
        return [_from_result(results[0], value, model)]
    try:
        return [Measured(model, seconds=parse_latency(value) / timedelta(seconds=1))]
    except ValueError as error:
        raise InputError(f"{given}: {error}, and no file of results has that name") from None


def _results(path: str) -> list[Result]:
    if not (results := saved.load(path)):
        raise InputError(f"{path} holds no results.")
    return results


def _from_result(result: Result, path: str, model: str | None) -> Measured:
    where = f"{path}: {words.title(result)}"
    ticks = words.figure(result, "ticks")
    if result.error or result.missing or result.verified == "differs" or not ticks:
        raise InputError(f"{where} has no time from an inference with a correct output.")
    if result.unit != "cycles":
        raise InputError(
            f"{where} was counted in {result.unit}, not in the cycles of a real board. "
            "Give a result of `tmbench run` on a board, or of `tmbench parse` of its log."
        )
    if model is None:
        if not (model := result.model.path):
            raise InputError(f"{where} does not say where its model is. Give MODEL={path}.")
        if not split_model_path(model)[0].exists():
            raise InputError(f"{where}: its model {model!r} is not there. Give MODEL={path}.")
    return Measured(model, cycles=round(ticks), result=result)
