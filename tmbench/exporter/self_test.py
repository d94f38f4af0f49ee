"""The self-test: a few inputs, and what the reference answered to them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tmbench.base.templating import render
from tmbench.check.interpreters import interpreter_named
from tmbench.check.promise import TensorId
from tmbench.check.reference import Reference, run_reference
from tmbench.check.tolerance import Tolerance, allowance, tolerances
from tmbench.check.unwritten import with_zeros
from tmbench.check.values import nothing_to_compare
from tmbench.compiler.program import Program
from tmbench.exporter import layer_checks
from tmbench.exporter.measuring import Measured
from tmbench.firmware.log.measurement import Traces
from tmbench.firmware.project import MOST_FEEDS
from tmbench.model.graph import Graph, Model, Tensor
from tmbench.model.samples.inputs import Sample, load_samples, random_sample
from tmbench.model.state import has_state
from tmbench.options.job import Job
from tmbench.results import Result
from tmbench.runtimes.builtin.cpp import c_type, literal
from tmbench.runtimes.builtin.layers import promise_of
from tmbench.runtimes.builtin.library import ModelCode, byte_array

_STATEFUL_ANSWERS = 3  # one inference cannot show whether state is kept
_MOST_STORED_BYTES = 4096  # of random inputs; beyond this, their generator takes less memory


@dataclass(frozen=True)
class Expected:
    """One output of one inference. It holds the values if floats may round, and else only a CRC."""

    crc: int
    type: str = ""
    values: tuple[str, ...] = ()
    tolerance: str = ""


@dataclass(frozen=True)
class SelfTest:
    unchecked: str | None = None  # why there is nothing to compare with
    seed: int | None = None  # of the first inference, if the device makes the inputs
    fills: tuple[str, ...] = ()  # the generator's function for each input
    stored: bytes = b""  # otherwise all inputs, in order
    inferences: tuple[tuple[Expected, ...], ...] = ()  # empty where it asks for more data
    layers: layer_checks.LayerChecks = field(default_factory=layer_checks.LayerChecks)
    reference: str = ""  # whose answers these are


def plan(model: Model, job: Job, program: Program, measured: Measured) -> SelfTest:
    test = _plan(model, job, program, measured)
    return replace(test, reference=interpreter_named(job.reference).title)


def _plan(model: Model, job: Job, program: Program, measured: Measured) -> SelfTest:
    """If the benchmark could not trust the reference's answer, the self-test does not either."""
    result = measured.result
    if result and result.verified == "unchecked":
        return SelfTest(result.check.reason or "the benchmark was not checked")
    rounding = (result and result.check.max_error) or 0.0
    if result and result.check.excused and (rounding or _outputs_differ(result)):
        return SelfTest("; ".join(result.check.excused))
    graph, logged = model.graph, measured.traces
    count = (_STATEFUL_ANSWERS if has_state(graph) else 1) * min(program.feeds, MOST_FEEDS)
    given = load_samples(graph, job, max(count, len(logged or ()))).data
    chosen = _chosen(len(given), count, logged or (), has_state(graph))
    samples = tuple(given[number] for number in chosen)
    reference = run_reference(model, samples, layers=True, by=interpreter_named(job.reference))
    if reason := reference.unavailable or reference.layers_unavailable:
        return SelfTest(reason)
    reference = with_zeros(graph, reference)
    if reason := _nothing_to_compare(graph, reference):
        return SelfTest(reason)
    traces = logged and [logged[n] if n < len(logged) else {} for n in chosen]
    layers = layer_checks.plan(graph, promise_of(program), reference, traces)
    rounded = tolerances(graph)
    inferences = tuple(
        tuple(
            _expected(graph.main.tensors[index], data, (0, index) in rounded, rounding)
            for index, data in zip(graph.main.outputs, outputs, strict=False)
        )
        for outputs in reference.outputs
    )
    return replace(_inputs(graph, samples, job.seed), inferences=inferences, layers=layers)


def source(test: SelfTest, program: Program, code: ModelCode, arduino: bool) -> bytes:
    return render(
        "export/self_test.cc.j2",
        api=code.interface,
        test=test,
        arduino=arduino,
        steps=list(layer_checks.inference_lines(test.layers, program, code)),
        stored=byte_array(test.stored),
        weights_size=len(code.weights),
        weights_crc=zlib.crc32(code.weights),
    )


def _chosen(available: int, least: int, logged: Sequence[Traces], stream: bool) -> list[int]:
    """The first samples, and each later one that runs a layer which none before it ran."""
    chosen = list(range(min(least, available)))
    ran: set[TensorId] = set()
    for number, traces in enumerate(logged[:available]):
        if number >= least and not ran.issuperset(traces):
            chosen.append(number)
        ran.update(traces)
    return list(range(chosen[-1] + 1)) if stream else chosen


def _nothing_to_compare(graph: Graph, reference: Reference) -> str | None:
    if not any(reference.outputs):
        return "the model gave no output"
    return nothing_to_compare(
        np.frombuffer(data, tensor.dtype)
        for outputs in reference.outputs
        for tensor, data in zip(graph.outputs, outputs, strict=False)
    )


def _outputs_differ(result: Result) -> bool:
    return result.output_crc32 != result.check.expected_crc32


def _inputs(graph: Graph, samples: tuple[Sample, ...], seed: int) -> SelfTest:
    stored = b"".join(data for sample in samples for data in sample)
    if len(stored) <= _MOST_STORED_BYTES or any(
        sample != random_sample(graph, seed + number) for number, sample in enumerate(samples)
    ):
        return SelfTest(stored=stored)
    fills = {"float32": "fill_floats", "bool": "fill_bools"}
    return SelfTest(
        seed=seed & 0xFFFFFFFF, fills=tuple(fills.get(t.type, "fill_bytes") for t in graph.inputs)
    )


def _expected(tensor: Tensor, data: bytes, rounded: bool, rounding: float) -> Expected:
    """`rounding` is the largest difference that the benchmark saw, and traced to float rounding."""
    if not (rounded and data):
        return Expected(zlib.crc32(data))
    values = np.frombuffer(data, tensor.dtype)
    tolerance = float(allowance(tensor, values, Tolerance.OF_THE_LARGEST).max())
    if not tolerance:
        return Expected(zlib.crc32(data))
    texts = tuple(map(literal, values))
    return Expected(0, c_type(tensor.type), texts, literal(max(tolerance, 2 * rounding)))
