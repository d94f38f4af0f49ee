"""Compares the result in TFLM with the ONNX file in onnxruntime.

A float model's outputs must agree. In a quantised model, one value that rounds the other way causes
a difference that grows from layer to layer. So there each layer gets the same inputs on both sides,
and is compared by itself.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tmbench.check.interpreters import interpreter_named
from tmbench.check.reference import Reference, run_reference
from tmbench.check.values import nothing_to_compare
from tmbench.converter.deviation import Bound, deviation, tensors_with_output_steps
from tmbench.converter.net import CannotMend
from tmbench.converter.records import Deviation
from tmbench.model.graph import Array, Graph, Tensor
from tmbench.model.samples.accuracy import accuracy
from tmbench.model.samples.inputs import Sample, Samples
from tmbench.model.samples.outputs import as_array, is_quantized, real_values
from tmbench.onnx_reader import flow, layout, runtime
from tmbench.onnx_reader.edges import value_info
from tmbench.onnx_reader.probing import Probed
from tmbench.onnx_reader.rewriting import Result
from tmbench.onnx_reader.samples import check_samples, made_positive
from tmbench.onnx_reader.values import unsigned_offset
from tmbench.options.inputs import SampleOptions

_FLOAT_BOUND = Bound(1e-3, 0)
_HALF_PRECISION_BOUND = Bound(2e-2, 0)  # onnxruntime rounds each float16 value, and TFLM does not
_MOST_STEPS = 2  # TFLM rounds twice in most int8 layers
_SAMPLES_BY_LAYER = 4
_QUANTIZED_TYPES = ("int8", "uint8", "int16", "uint16")
_LARGEST = float(np.finfo(np.float32).max)

Feed = Mapping[str, Array]


@dataclass(frozen=True)
class Checked:
    samples: Samples
    outputs: Deviation | None = None
    layers: int = 0  # how many were compared on equal inputs
    accuracy: float | None = None
    original_accuracy: float | None = None
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def check(
    probed: Probed, result: Result, options: SampleOptions, channels_last: Collection[str] = ()
) -> Checked:
    graph = result.model.graph
    samples = check_samples(probed, graph, options)
    whole = flow.submodel(probed.model, probed.nodes, dict.fromkeys(probed.outputs))

    def in_onnxruntime(samples: Samples) -> tuple[list[Feed], list[list[Array]]]:
        feeds = [_feed(probed, graph, sample, channels_last) for sample in samples.data]
        return feeds, [[run[n].values for n in probed.outputs] for run in runtime.run(whole, feeds)]

    feeds, expected = in_onnxruntime(samples)
    if samples.random and any(np.isnan(values).any() for run in expected for values in run):
        samples = made_positive(graph, samples)  # as a logarithm or a root of the input needs
        feeds, expected = in_onnxruntime(samples)
    cuts = [
        name
        for name in result.places
        if name in probed.found and probed.found[name].type in _QUANTIZED_TYPES
    ]
    reference = _in_tflm(result, samples.data, layers=False)
    if not reference.version:
        note = f"The result was not compared with the ONNX file: {reference.unavailable}."
        return Checked(samples, notes=(note,))
    actual = [list(map(as_array, graph.outputs, run)) for run in reference.outputs]
    bound = (
        _HALF_PRECISION_BOUND
        if any(f.type == "float16" for f in probed.found.values())
        else _FLOAT_BOUND
    )
    found = _of_outputs(graph, expected, actual, None if cuts else bound)
    checked = Checked(
        samples,
        found,
        accuracy=_accuracy(graph, samples, actual),
        original_accuracy=_accuracy(graph, samples, expected),
        notes=(f"{reference.by.title} stood in for TFLM.",) * (reference.by.name != "tflm"),
    )
    if cuts or not found.held:
        compared = cuts or [name for name in result.places if name in probed.found]
        failure = _first_mismatch(probed, result, samples.data, feeds, compared, bound)
        if failure is None and not cuts:
            failure = _mismatch_message(
                probed, probed.outputs[found.output], found.largest, found.bound
            )
        checked = replace(checked, layers=len({result.places[name][0] for name in cuts}))
        if failure:
            return replace(checked, failures=(failure,))
    for name, values in zip(probed.outputs, zip(*expected, strict=True), strict=True):
        if why := nothing_to_compare(values):
            hint = " Give real samples with --input." * samples.random
            note = f"The output {name!r} was not checked: {why}.{hint}"
            checked = replace(checked, outputs=None, notes=(*checked.notes, note))
    return checked


def _feed(probed: Probed, graph: Graph, sample: Sample, channels_last: Collection[str]) -> Feed:
    feed = {}
    for given, tensor, data in zip(probed.inputs, graph.inputs, sample, strict=True):
        values = as_array(tensor, data).astype(given.type)
        feed[given.name] = np.moveaxis(values, -1, 1) if given.name in channels_last else values
    return feed


def _in_tflm(result: Result, samples: Sequence[Sample], layers: bool) -> Reference:
    reference = run_reference(result.model, samples, layers=layers, by=interpreter_named(None))
    reason = reference.unavailable or reference.wrong or (layers and reference.layers_unavailable)
    if reference.version and reason:
        hint = ". If it needs real input, give `tmbench convert` --input" * reference.bad_input
        raise CannotMend(f"{reference.by.title} would not run the result correctly: {reason}{hint}")
    return reference


def _comparable(expected: Array, actual: Array) -> tuple[Array, Array]:
    """Zeroes the places that cannot be compared.

    TFLM gives the largest float in place of infinity, and may give a number in place of NaN.
    """
    a, b = (np.asarray(values, float) for values in (expected, actual))
    same = np.isnan(a) | ((np.abs(a) >= _LARGEST) & (np.abs(b) >= _LARGEST) & ((a > 0) == (b > 0)))
    return np.where(same, 0, a), np.where(same, 0, b)


def _of_outputs(
    graph: Graph,
    expected: Sequence[Sequence[Array]],
    actual: Sequence[Sequence[Array]],
    bound: Bound | None,
) -> Deviation:
    def real(tensor: Tensor, values: Array) -> Array:
        return real_values(tensor, values.tobytes()) if is_quantized(tensor) else values

    pairs = [
        [_comparable(real(t, a), real(t, b)) for t, a, b in zip(graph.outputs, *run, strict=True)]
        for run in zip(expected, actual, strict=True)
    ]
    old, new = ([[pair[side] for pair in run] for run in pairs] for side in (0, 1))
    # Whole numbers and flags get a bound too, as floats do.
    tensors = [
        t if is_quantized(t) else replace(t, type="float32")
        for t in tensors_with_output_steps(graph)
    ]
    return deviation(old, new, tensors, bound)


def _accuracy(graph: Graph, samples: Samples, outputs: Sequence[Sequence[Array]]) -> float | None:
    firsts = [[run[0].astype(graph.outputs[0].dtype).tobytes()] for run in outputs]
    measured = accuracy(graph, samples, firsts)
    return measured.top1 if measured else None


def _first_mismatch(
    probed: Probed,
    result: Result,
    samples: Sequence[Sample],
    feeds: Sequence[Feed],
    cuts: Sequence[str],
    bound: Bound,
) -> str | None:
    """Describes the first of `cuts` or of the outputs that differs, if one does.

    In onnxruntime, each node that reads one of `cuts` is given TFLM's values for it.
    """
    graph = result.model.graph
    reference = _in_tflm(result, samples[:_SAMPLES_BY_LAYER], layers=True)

    def in_tflm(run: int, name: str) -> Array:
        index, where = result.places[name]
        data = reference.tensors[run].get((0, index))
        if index in graph.main.inputs:
            data = samples[run][graph.main.inputs.index(index)]
        assert isinstance(data, bytes)
        type, flat = probed.found[name].type, np.frombuffer(data, graph.main.tensors[index].dtype)
        values = flat[layout.places(where)]
        return np.asarray(
            values.astype(int) + unsigned_offset(type) if type in _QUANTIZED_TYPES else values, type
        )

    inputs = {given.name for given in probed.inputs}
    cuts = [
        n for n in cuts if n not in inputs and graph.main.tensors[result.places[n][0]].data is None
    ]
    infos = {name: value_info(name, *probed.found[name][:2]) for name in cuts}
    model = flow.submodel(
        probed.model, probed.nodes, dict.fromkeys([*cuts, *probed.outputs]), infos
    )
    given = [{name: in_tflm(run, name) for name in cuts} for run in range(len(reference.tensors))]
    answers = runtime.run(model, [{**feed, **cut} for feed, cut in zip(feeds, given, strict=False)])
    compared = [(name, [cut[name] for cut in given]) for name in cuts] + [
        (name, [as_array(graph.outputs[at], run[at]) for run in reference.outputs])
        for at, name in enumerate(probed.outputs)
    ]
    for name, actual in compared:
        expected = [
            answer[flow.recomputed(name) if name in infos else name].values for answer in answers
        ]
        a, b = _comparable(np.array(expected), np.array(actual))
        largest = float(np.abs(a - b).max())
        allowed = bound.share * float(np.abs(a[np.isfinite(a)]).max(initial=0))
        if probed.found[name].type in _QUANTIZED_TYPES:
            allowed = _MOST_STEPS
        if not largest <= allowed:
            return _mismatch_message(probed, name, largest, allowed)
    return None


def _mismatch_message(
    probed: Probed, name: str, largest: float | None, allowed: float | None
) -> str:
    makers = {output: node for node in probed.nodes for output in node.output}
    node = makers.get(name)
    if node and node.op_type == "QuantizeLinear":  # the layer before it did the work
        node = makers.get(node.input[0], node)
    where = f"the node {flow.described(node)}" if node else f"the output {name!r}"
    if largest is None or not np.isfinite(largest):
        return f"The result differs from the ONNX file at {where}: it gives NaN or infinity."
    unit = " steps" * (probed.found[name].type in _QUANTIZED_TYPES)
    return (
        f"The result differs from the ONNX file at {where}, by {largest:.4g}{unit}, over the bound "
        f"of {allowed:.4g}."
    )
