"""One conversion of a .tflite model, in memory: mends it, checks the result, and reports both."""

import math
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from tmbench.base.errors import InputError
from tmbench.converter import quantizing
from tmbench.converter.checking import Checked, as_litert_takes_it, check
from tmbench.converter.ignored_input import ignored_parts
from tmbench.converter.mending import AFTER_SHAPES, Mended, mend, require_runnable, written
from tmbench.converter.net import CannotMend
from tmbench.converter.records import Conversion, Verdict, counted, edges
from tmbench.converter.resizing import Adjustment
from tmbench.converter.rewrites import int8_edges
from tmbench.converter.samples import random_samples, recoded
from tmbench.converter.streaming.converting import stream_and_check
from tmbench.model.graph import Model, Tensor
from tmbench.model.samples.inputs import Samples, load_samples
from tmbench.options.converting import ConvertOptions


def refusal(path: str, reason: CannotMend) -> InputError:
    text = str(reason)
    return InputError(f"{path} cannot be converted: {text}{'.' * (text[-1] != '.')}")


def attempt(
    source: Model, output: str, options: ConvertOptions, most_values: float = math.inf
) -> tuple[Conversion, Model]:
    """Converts and checks the model, and writes nothing. `output` only goes into the report.

    It refuses a model whose inputs and outputs would have more than `most_values`.
    """
    if options.channels_last:
        raise InputError(
            "--channels-last is for ONNX files. A .tflite model keeps its inputs' axes."
        )
    try:
        mended, result, samples = _converted(source, options, most_values)
        checked = _checked(source, mended, result, samples, options)
    except CannotMend as reason:
        raise refusal(source.path, reason) from None
    conversion = Conversion(
        status="failed" if checked.failures else "passed",
        output=None if checked.failures else output,
        size=len(result.content),
        original_size=len(source.content),
        inputs=edges(result.graph.inputs),
        outputs=edges(result.graph.outputs),
        changes=counted(mended.changes),
        verified=_verdict(checked),
        samples=len(samples.data),
        random_input=samples.random,
        litert=checked.litert,
        tflm=checked.tflm,
        accuracy=checked.accuracy,
        original_accuracy=checked.original_accuracy,
        failures=checked.failures,
        notes=(*samples.notes, *checked.notes),
    )
    if options.stream and not conversion.failures:
        return _streamed(conversion, result, options)
    return conversion, result


def _streamed(whole: Conversion, model: Model, options: ConvertOptions) -> tuple[Conversion, Model]:
    found = stream_and_check(model, options)
    verdict = whole.verified if found.streaming.windows_compared else "unchecked"
    conversion = structs.replace(
        whole,
        status="failed" if found.failures else "passed",
        output=None if found.failures else whole.output,
        size=len(found.model.content),
        inputs=edges(found.model.graph.inputs),
        verified="differs" if found.failures else verdict,
        streaming=found.streaming,
        failures=found.failures,
        notes=(*whole.notes, *found.notes),
    )
    return conversion, found.model


def _converted(
    source: Model, options: ConvertOptions, most_values: float = math.inf
) -> tuple[Mended, Model, Samples]:
    """Returns the mended net, its model, and samples in the types of the original's inputs."""
    mended = mend(source, options.shape, options.signature)
    result = written(mended, source)
    require_runnable(result)
    if sum(tensor.size for tensor in (*result.graph.inputs, *result.graph.outputs)) > most_values:
        raise CannotMend("its inputs and outputs are too large to check")
    given, samples = result.graph.inputs, None
    if options.input:
        samples = load_samples(result.graph, options, 0)
    if options.quantize and samples:
        data = samples.data
        mended = mended.after(lambda net: quantizing.quantize(net, data), *AFTER_SHAPES)
    if options.io:
        mended = mended.after(int8_edges.rewrite)
    if options.quantize or options.io:
        result = written(mended, source)
        require_runnable(result)
    if options.quantize and samples:
        return mended, result, samples
    # The samples are first rounded to the new inputs' types, so that both models get equal values.
    taken = result.graph.inputs
    if samples:
        samples = replace(samples, data=tuple(recoded(samples.data, given, taken)))
    samples = samples or random_samples(result.graph, options)
    return mended, result, replace(samples, data=tuple(recoded(samples.data, taken, given)))


def _checked(
    source: Model, mended: Mended, result: Model, samples: Samples, options: ConvertOptions
) -> Checked:
    """Checks the result.

    If the original cannot take the new shape, they are compared at the old.
    """
    old, graph = mended.original, result.graph
    is_adjusted = any(isinstance(change, Adjustment) for change in mended.changes)
    parts = _batches((*old.inputs, *old.outputs), (*graph.inputs, *graph.outputs))
    # Only a batch can be split. A first axis longer than 1 may be time, whose rows depend on each
    # other.
    if parts and (is_adjusted or all(tensor.shape[0] == 1 for tensor in old.inputs)):
        return check(source, mended, result, samples, parts)
    rows = _batches(old.inputs, graph.inputs) if old.outputs else 0
    is_single = all(t.shape[:1] == (1,) and -1 not in (t.shape_signature or ()) for t in old.inputs)
    if rows > 1 and is_single and _sizes(old.outputs) == _sizes(graph.outputs):
        raise CannotMend(
            f"its outputs would not grow with the batch, so the {rows} rows would be mixed or "
            "dropped. Export the model again with the new shape"
        )
    if is_adjusted:
        checked = _checked_at_both_shapes(source, mended, result, samples, options)
    else:
        checked = check(source, mended, result, samples)
    ignored = ignored_parts(*as_litert_takes_it(source, mended), result) if options.shape else ()
    return replace(checked, failures=(*ignored, *checked.failures))


def _checked_at_both_shapes(
    source: Model, mended: Mended, result: Model, samples: Samples, options: ConvertOptions
) -> Checked:
    # The original cannot take the new shape, so the other rewrites are compared at the old one.
    at_new_shape = check(source, mended, result, samples, parts=0)
    if options.quantize:
        note = "The original cannot take the new shape, so the two were not compared."
        return replace(at_new_shape, notes=(note, *at_new_shape.notes))
    plain = ConvertOptions(signature=options.signature, io=options.io, seed=options.seed)
    at_old_shape = check(source, *_converted(source, plain))
    note = (
        "The original cannot take the new shape, so the two were compared at the old one. "
        "The result shows what the new shape would cost, but not how accurate it would be."
    )
    return replace(
        at_new_shape,
        litert=at_old_shape.litert,
        failures=(*at_old_shape.failures, *at_new_shape.failures),
        notes=(note, *at_new_shape.notes) if at_old_shape.litert else at_old_shape.notes,
    )


def _batches(old: Sequence[Tensor], new: Sequence[Tensor]) -> int:
    """Counts the old batches that make up the new one. Returns 0 if another axis changed too."""
    if not old:
        return 0
    parts = new[0].size // max(old[0].size, 1)
    stacked = [(t.shape[0] * parts, *t.shape[1:]) if t.shape else None for t in old]
    return parts if stacked == [tensor.shape for tensor in new] else 0


def _sizes(tensors: Sequence[Tensor]) -> list[int]:
    return [tensor.size for tensor in tensors]


def _verdict(checked: Checked) -> Verdict:
    if checked.failures:
        return "differs"
    if checked.litert is None:
        return "unchecked"
    if checked.litert.largest == 0:
        return "exact"
    return "measured" if checked.litert.bound is None else "close"
