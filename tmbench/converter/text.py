"""Words the report of a conversion."""

from tmbench.converter.records import Conversion, Deviation, Edge
from tmbench.report.plain_text import fact, paragraphs, prose
from tmbench.results.words import number, plural, size, streaming


def render(conversion: Conversion) -> str:
    changes = [
        line
        for change in conversion.changes
        for line in prose(
            change.what + f" ({number(change.times)} times)" * (change.times > 1), "- "
        )
    ]
    facts = []
    if found := conversion.streaming:
        said = f"Made it stream. {streaming(found)}"
        said += f" It stops where {found.stopped_by}." if found.stopped_by else ""
        changes += prose(said, "- ")
    if conversion.output:
        sizes = f"{number(conversion.original_size)} -> {size(conversion.size)}"
        facts += fact("Wrote", f"{conversion.output}: {sizes}")
    for label, edges in ("Input", conversion.inputs), ("Output", conversion.outputs):
        facts += [line for edge in edges for line in fact(label, _edge(edge))]
    facts += fact("Check", _check(conversion))
    if conversion.onnxruntime and conversion.litert:
        facts += fact(
            "Then", f"after the other changes, in LiteRT: {_deviation(conversion.litert)}"
        )
    if found and found.windows_compared and not conversion.failures:
        facts += fact("Streamed", f"equal on {plural(found.windows_compared, 'window')} in a row")
    if conversion.tflm:
        facts += fact("TFLM", f"runs it. Against LiteRT: {_deviation(conversion.tflm)}")
    if conversion.accuracy is not None:
        facts += fact(
            "Accuracy", f"{conversion.original_accuracy:.1%} -> {conversion.accuracy:.1%}"
        )
    ending = [
        *conversion.notes,
        *conversion.failures,
        *["Nothing was written."] * (not conversion.output),
    ]
    return paragraphs(
        changes or ["No operator or shape needed a change."],
        facts,
        [line for text in ending for line in prose(text)],
    )


def _edge(edge: Edge) -> str:
    steps = "" if edge.scale is None else f", scale {edge.scale:.9g}, zero point {edge.zero_point}"
    return f"{edge.name!r}: {edge.type} {list(edge.shape)}{steps}"


def _check(conversion: Conversion) -> str:
    found = conversion.onnxruntime or conversion.litert
    if found is None:
        return conversion.verified
    samples = plural(conversion.samples, "random sample" if conversion.random_input else "sample")
    text = f"{conversion.verified}. "
    if conversion.layers_compared and not conversion.failures:
        layers = plural(conversion.layers_compared, "quantised layer")
        text += f"On equal inputs, {layers} agreed with onnxruntime within 2 steps. "
    original = "ONNX file in onnxruntime" if conversion.onnxruntime else "original in LiteRT"
    if conversion.onnxruntime and conversion.litert:
        original += ", as first translated"
    text += f"Against the {original}, on {samples}: {_deviation(found)}"
    if found.largest and found.top1_agreement is not None:
        text += f"; the same top class in {found.top1_agreement:.1%}"
    return text


def _deviation(found: Deviation) -> str:
    if found.largest is None:
        return "not comparable"
    steps = f" ({found.steps:g} step{'s' * (found.steps != 1)})" if found.steps else ""
    text = f"largest difference {found.largest:.4g}{steps}"
    if found.largest:
        text += f" in values up to {found.peak:.4g}"
        text += "" if found.bound is None else f", bound {found.bound:.4g}"
    return text
