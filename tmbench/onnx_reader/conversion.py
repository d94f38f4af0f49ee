"""One conversion of an ONNX file, in memory, with its check."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from tmbench.base.errors import InputError
from tmbench.converter import convert as converter
from tmbench.converter.net import CannotMend, Change
from tmbench.converter.records import Conversion, Verdict, counted, edges
from tmbench.model import limits
from tmbench.model.graph import Model
from tmbench.onnx_reader import channels
from tmbench.onnx_reader.checking import Checked, check
from tmbench.onnx_reader.document import Damaged, opset_of, read_document
from tmbench.onnx_reader.edges import shape_changes
from tmbench.onnx_reader.probing import probe
from tmbench.onnx_reader.rewriting import rewritten
from tmbench.onnx_reader.translation import translate
from tmbench.options.converting import ConvertOptions


@dataclass(frozen=True)
class Converted:
    report: Conversion
    model: Model
    weights: Mapping[str, bytes]  # the files beside the ONNX file that it names


def attempt(content: bytes, path: str, output: str, options: ConvertOptions) -> Converted:
    """Raises InputError for a file that cannot be converted. `output` only goes into the report."""
    if options.signature is not None:
        raise InputError("--signature is for .tflite models. An ONNX file has no signatures.")
    try:
        first = _translated(content, path, output, options)
    except Damaged as damage:
        said = f"{path} is an ONNX model that is damaged: {damage}. Copy or export it again."
        raise InputError(said) from None
    except limits.OverLimit as excess:
        raise InputError(f"{path} {excess}.") from None
    except MemoryError:
        raise InputError(f"{path} is too large to convert in this computer's memory.") from None
    except CannotMend as reason:
        raise converter.refusal(path, reason) from None
    if first.report.failures or not (options.quantize or options.io or options.stream):
        return first
    rest = replace(options, shape=(), channels_last=False)
    report, model = converter.attempt(first.model, output, rest)
    return replace(first, report=_of_both_steps(first.report, report), model=model)


def _translated(content: bytes, path: str, output: str, options: ConvertOptions) -> Converted:
    document = read_document(content, Path(path))
    probed = probe(document.model, options.shape)
    translated = translate(probed)
    saved = channels.savings(probed, translated)
    turned = list(saved) if options.channels_last else []
    if turned:
        translated = translate(probed, turned)
    result = rewritten(translated, probed.outputs, path)
    checked = check(probed, result, options, turned)
    graph = result.model.graph
    changes = [
        Change(
            f"Translated {len(probed.nodes):,} ONNX nodes of opset {opset_of(probed.model)} into "
            f"{len(graph.main.operators):,} operators",
            "rounding",
        ),
        *shape_changes(probed.inputs),
        *(Change(f"Moved the channels of the input {name!r} to its last axis") for name in turned),
        *result.changes,
    ]
    layout_notes = () if turned else channels.offers(probed, saved)
    if options.channels_last and not turned:
        layout_notes = ("No input would be cheaper with its channels last, so none was changed.",)
    report = Conversion(
        status="failed" if checked.failures else "passed",
        output=None if checked.failures else output,
        size=len(result.model.content),
        original_size=len(content) + sum(map(len, document.weights.values())),
        inputs=edges(graph.inputs),
        outputs=edges(graph.outputs),
        changes=counted(changes),
        verified=_verdict(checked),
        samples=len(checked.samples.data),
        random_input=checked.samples.random,
        onnxruntime=checked.outputs,
        layers_compared=checked.layers,
        accuracy=checked.accuracy,
        original_accuracy=checked.original_accuracy,
        failures=checked.failures,
        notes=(*checked.samples.notes, *checked.notes, *layout_notes),
    )
    return Converted(report, result.model, document.weights)


def _verdict(checked: Checked) -> Verdict:
    if checked.failures:
        return "differs"
    if checked.outputs is None:
        return "unchecked"
    return "exact" if checked.outputs.largest == 0 else "close"


def _of_both_steps(first: Conversion, second: Conversion) -> Conversion:
    """Joins the two reports. The second step builds on the first, so the weaker verdict holds."""
    order = ("exact", "close", "measured", "unchecked", "differs")
    return structs.replace(
        second,
        original_size=first.original_size,
        changes=(*first.changes, *second.changes),
        verified=max(first.verified, second.verified, key=order.index),
        onnxruntime=first.onnxruntime,
        layers_compared=first.layers_compared,
        original_accuracy=first.original_accuracy if second.accuracy is not None else None,
        notes=tuple(dict.fromkeys((*first.notes, *second.notes))),
    )
