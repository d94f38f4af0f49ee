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
        said = f"Made the model stream. {streaming(found)}"
        said += f" Streaming ends where {found.stopped_by}." if found.stopped_by else ""
        changes += prose(said, "- ")
    if conversion.output:
        sizes = f"{number(conversion.original_size)} -> {size(conversion.size)}"
        facts += fact("Wrote", f"{conversion.output}: {sizes}")
    for label, edges in ("Input", conversion.inputs), ("Output", conversion.outputs):
        facts += [line for edge in edges for line in fact(label, _edge(edge))]
    facts += fact("Check", _check(conversion))
    if conversion.onnxruntime and conversion.litert:
        facts += fact(
            "Later steps",
            "Compared in LiteRT before and after the other changes, "
            f"{_deviation(conversion.litert)}.",
        )
    if found and found.windows_compared and not conversion.failures:
        windows = plural(found.windows_compared, "window")
        facts += fact("Streaming", f"The outputs equal the original's on {windows} in a row.")
    if conversion.tflm:
        facts += fact(
            "TFLM", f"TFLM runs the result. Compared with LiteRT, {_deviation(conversion.tflm)}."
        )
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
        text += f"Given the same inputs as in onnxruntime, {layers} agreed within 2 steps. "
    original = "ONNX file in onnxruntime" if conversion.onnxruntime else "original in LiteRT"
    both = conversion.onnxruntime and conversion.litert
    when = " before the other changes" if both else ""
    text += f"Compared with the {original} on {samples}{when}, {_deviation(found)}."
    if found.largest and found.top1_agreement is not None:
        text += f" The top class is the same for {found.top1_agreement:.1%} of the samples."
    return text


def _deviation(found: Deviation) -> str:
    if found.largest is None:
        return "the outputs differ in shape, or only one side has NaN or infinity"
    if not found.largest:
        return "the outputs are equal"
    steps = f" ({found.steps:g} step{'s' * (found.steps != 1)})" if found.steps else ""
    text = f"the largest difference is {found.largest:.4g}{steps}, in values up to {found.peak:.4g}"
    return text if found.bound is None else f"{text}, where {found.bound:.4g} is allowed"
