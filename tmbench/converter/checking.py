"""Checks a converted model: against its original in LiteRT, and then in TFLM."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from tmbench.base.processes import threads
from tmbench.check.reference import Reference, run_reference
from tmbench.check.values import nothing_to_compare
from tmbench.converter import litert
from tmbench.converter.deviation import (
    BETWEEN_RUNTIMES,
    BOUNDS,
    Bound,
    Values,
    deviation,
    tensors_with_output_steps,
)
from tmbench.converter.mending import Mended, written
from tmbench.converter.net import (
    CannotMend,
    Change,
    EachOperator,
    Effect,
    Replacement,
    with_options,
)
from tmbench.converter.records import Deviation
from tmbench.converter.rewrites.constant_types import has_narrow_bias
from tmbench.converter.samples import recoded
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Graph, Model, Subgraph, Tensor
from tmbench.model.samples.accuracy import accuracy
from tmbench.model.samples.inputs import Sample, Samples
from tmbench.model.samples.outputs import is_quantized, real_values

_NO_LITERT = f"To compare it with the original, {litert.INSTALL}"
_ONLY_IN_TENSORFLOW = (
    "The original has Flex operators, which only TensorFlow runs, so the result was not compared "
    "with it."
)

_Answers = Sequence[Sequence[tuple[Sequence[int], bytes]]]  # LiteRT's outputs, with their shapes


@dataclass(frozen=True)
class Checked:
    litert: Deviation | None = None
    tflm: Deviation | None = None
    accuracy: float | None = None
    original_accuracy: float | None = None
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def check(
    source: Model, mended: Mended, result: Model, samples: Samples, parts: int = 1
) -> Checked:
    """Compares the result with the original, and raises CannotMend if TFLM does not run it.

    `samples` have the original's input types and the result's shapes. The original takes each
    sample in `parts` pieces along the batch. If `parts` is 0, the original is not run, and only the
    result in TFLM is compared with the result in LiteRT.
    """
    graph, reset = result.graph, samples.labels is not None
    shapes = [tensor.shape for tensor in graph.inputs]
    given = [replace(t, shape=s) for t, s in zip(mended.original.inputs, shapes, strict=True)]
    data = recoded(samples.data, given, graph.inputs)
    needs_tensorflow = any(op.name.startswith("Flex") for op in mended.original.all_operators())
    parts = 0 if needs_tensorflow else parts
    cases = [litert.case(result, data, shapes, reset=reset)]
    if parts:
        original, subgraph = as_litert_takes_it(source, mended)
        shapes = [(shape[0] // parts, *shape[1:]) if shape else () for shape in shapes]
        cases.insert(0, litert.case(original, _split(samples.data, parts), shapes, subgraph, reset))
    with threads(1) as pool:
        asked = pool.submit(run_reference, result, data, reset_between=reset)
        answer = litert.ask("run", cases, result, 2 * len(data)) if litert.is_installed() else None
        reference = asked.result()
    if reference.version and (reason := reference.unavailable or reference.wrong):
        hint = ". If it needs real input, give --input" * (reference.bad_input and samples.random)
        raise CannotMend(f"TFLM would not run the result correctly: {reason}{hint}")
    notes: tuple[str, ...] = (
        () if reference.version else (f"Not run in TFLM: {reference.unavailable}.",)
    )
    notes += (_ONLY_IN_TENSORFLOW,) * needs_tensorflow

    answers = answer.get("answers", []) if answer else []
    if not answer or "error" in answer:
        if answer and parts and answers:
            failure = f"LiteRT runs the original, but not the result: {answer['error']}."
            return Checked(failures=(failure,))
        why = f"LiteRT cannot run the model: {answer['error']}." if answer else _NO_LITERT
        failures = _both_in_tflm(source, mended, result, samples, reference)
        return Checked(failures=failures, notes=(why, *notes))
    checked = _against_tflm(Checked(notes=notes), graph, answers[-1], reference)
    if not parts:
        return checked
    return _against_original(
        checked, mended, graph, samples, _joined(answers[0], parts), answers[1]
    )


def _bound(mended: Mended) -> Bound | None:
    effects: list[Effect] = ["none", *(change.effect for change in mended.changes)]
    return BOUNDS[max(effects, key=get_args(Effect).index)]


def _both_in_tflm(
    source: Model, mended: Mended, result: Model, samples: Samples, new: Reference
) -> tuple[str, ...]:
    """Compares the two models in TFLM, for when LiteRT cannot. The original must run there."""
    was, graph = source.graph, result.graph
    is_alike = mended.original.inputs == was.inputs and [t.shape for t in was.inputs] == [
        t.shape for t in graph.inputs
    ]
    if not new.version or not is_alike or not graph.outputs:
        return ()
    old = run_reference(source, samples.data, reset_between=samples.labels is not None)
    rows = [pair for pair in zip(old.outputs, new.outputs, strict=False) if all(pair)]
    if old.unavailable or old.wrong or not rows:
        return ()
    before = [list(map(real_values, was.outputs, row)) for row, _ in rows]
    after = [list(map(real_values, graph.outputs, row)) for _, row in rows]
    found = deviation(before, after, tensors_with_output_steps(graph), _bound(mended))
    return _failure("In TFLM, the result differs from the original", found)


def _split(samples: Sequence[Sample], parts: int) -> list[Sample]:
    return [
        tuple(data[part * len(data) // parts : (part + 1) * len(data) // parts] for data in sample)
        for sample in samples
        for part in range(parts)
    ]


def _joined(answers: _Answers, parts: int) -> _Answers:
    def join(pieces: Sequence[tuple[Sequence[int], bytes]]) -> tuple[Sequence[int], bytes]:
        first, *rest = pieces[0][0] or [1]
        return (first * parts, *rest), b"".join(data for _, data in pieces)

    if parts == 1:
        return answers
    groups = (answers[start : start + parts] for start in range(0, len(answers), parts))
    return [list(map(join, zip(*group, strict=True))) for group in groups]


def _against_original(
    checked: Checked, mended: Mended, graph: Graph, samples: Samples, old: _Answers, new: _Answers
) -> Checked:
    was = mended.original.outputs
    expected = _values(was, old)
    why = _not_compared(expected, samples.random)
    if not was:
        return replace(checked, notes=(*why, *checked.notes))
    found = deviation(
        expected, _values(graph.outputs, new), tensors_with_output_steps(graph), _bound(mended)
    )
    if why and found.held:
        return replace(checked, notes=(*why, *checked.notes))
    failures = (*_failure("The result differs from the original", found), *checked.failures)
    if found.largest is None:
        return replace(checked, litert=found, failures=failures)

    def top1_accuracy(output: Tensor, answers: _Answers) -> float | None:
        alone = Graph((Subgraph((replace(output, shape=graph.outputs[0].shape),), (), (), (0,)),))
        measured = accuracy(alone, samples, [[data for _, data in sample] for sample in answers])
        return measured.top1 if measured else None

    return replace(
        checked,
        litert=found,
        original_accuracy=top1_accuracy(was[0], old),
        accuracy=top1_accuracy(graph.outputs[0], new),
        failures=failures,
    )


def _not_compared(expected: Values, is_random: bool) -> tuple[str, ...]:
    """Gives a note for each output that had no values to compare, unless it is always empty."""
    outputs = {
        position: values
        for position, values in enumerate(zip(*expected, strict=True))
        if any(sample.size for sample in values)
    }
    if not outputs:
        return (f"The result was not checked: {nothing_to_compare([])}.",)
    hint = " Give real samples with --input." * is_random
    return tuple(
        f"Output {position} was not checked: {reason}.{hint}"
        for position, values in outputs.items()
        if (reason := nothing_to_compare(values))
    )


def as_litert_takes_it(source: Model, mended: Mended) -> tuple[Model, int]:
    """Returns the original and the subgraph to run.

    It is rewritten only if a field that TFLM ignores would stop or mislead LiteRT.
    """
    tensors = [tensor for subgraph in source.graph.subgraphs for tensor in subgraph.tensors]
    wrong_axis = any(t.quantization and t.quantization.axis and len(t.shape) == 1 for t in tensors)
    net, changes = EachOperator(_declare_bias_type)(mended.original)
    if (wrong_axis or changes) and not any(tensor.unsupported for tensor in tensors):
        return written(replace(mended, net=net), source), 0
    return source, mended.signature.subgraph if mended.signature else 0


def _declare_bias_type(op: LinkedOperator, new: Replacement) -> Change | None:
    if not has_narrow_bias(op):
        return None
    new.operators.append(with_options(op, quantized_bias_type="INT32"))
    return Change("Stated a bias's type")


def _values(outputs: Sequence[Tensor], samples: _Answers) -> Values:
    return [
        [
            real_values(replace(t, shape=tuple(shape)), data)
            for t, (shape, data) in zip(outputs, sample, strict=True)
        ]
        for sample in samples
    ]


def _against_tflm(
    checked: Checked, graph: Graph, in_litert: _Answers, reference: Reference
) -> Checked:
    if not reference.version or not graph.outputs or not all(reference.outputs):
        return checked
    in_tflm = [list(map(real_values, graph.outputs, sample)) for sample in reference.outputs]
    allowed = None if _is_recurrent_in_integers(graph) else BETWEEN_RUNTIMES
    expected = _values(graph.outputs, in_litert)
    found = deviation(expected, in_tflm, tensors_with_output_steps(graph), allowed)
    if found.held and nothing_to_compare(values for sample in expected for values in sample):
        return checked
    note = (
        "TFLM and LiteRT round integer layers differently, and that grows with each step of a "
        "recurrent network. So their difference has no bound: measure the accuracy with "
        "`tmbench run`."
    )
    return replace(
        checked,
        tflm=found,
        failures=_failure("TFLM's result differs from LiteRT's", found),
        notes=checked.notes + (note,) * (allowed is None and found.largest != 0),
    )


def _is_recurrent_in_integers(graph: Graph) -> bool:
    """Whether it has a quantised LSTM, or a quantised dense layer that runs more than once."""
    uses: Counter[tuple[int, int]] = Counter()
    for number, subgraph in enumerate(graph.subgraphs):
        for op in subgraph.operators:
            if op.outputs and is_quantized(subgraph.tensors[op.outputs[0]]):
                if "LSTM" in op.name or (op.name == "FULLY_CONNECTED" and number):
                    return True
                uses.update([(number, op.inputs[1])] if op.name == "FULLY_CONNECTED" else [])
    return max(uses.values(), default=0) > 1


def _failure(what: str, found: Deviation) -> tuple[str, ...]:
    if found.held:
        return ()
    if found.largest is None:
        return (f"{what}: output {found.output} has another shape, or NaN or infinity.",)
    where = f"by {found.largest:.4g} in output {found.output}"
    return (f"{what} {where}, over the bound of {found.bound:.4g}.",)
