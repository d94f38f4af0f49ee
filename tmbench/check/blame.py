"""Says where a run first differs from TFLM, and by how much."""

from collections.abc import Iterator

from msgspec.structs import replace

from tmbench.base.crc import crc32, format_crc
from tmbench.check import values
from tmbench.check.promise import tensor_of, writers
from tmbench.check.reference import Reference
from tmbench.check.replay import Fault
from tmbench.check.tolerance import Tolerance, rescales
from tmbench.firmware.log.measurement import Measurement
from tmbench.model.graph import Graph
from tmbench.results import Check


def blame(
    check: Check, graph: Graph, fault: Fault, measurement: Measurement, reference: Reference
) -> Check:
    where = of_inference(fault.sample, measurement)
    words = []
    if output := next(_other_outputs(graph, measurement, reference, fault.sample), None):
        position, error = output
        found = measurement.outputs[fault.sample][position].crc
        expected = crc32(reference.outputs[fault.sample][position])
        words.append(
            f"output {position}{where} has CRC32 {format_crc(found)} "
            f"where {reference.by.title}'s has {format_crc(expected)}"
            + (f", and is off by up to {error:.3g}" if error else "")
        )
        where = ""
    subgraph, layers = fault.tensor[0], writers(graph)
    layer, rounding = layers.get(fault.tensor), False
    if layer is not None:
        operator, tensor = (
            graph.subgraphs[subgraph].operators[layer],
            tensor_of(graph, fault.tensor),
        )
        name = f"{layer} ({operator.name})"
        if subgraph:
            name += f" of subgraph {subgraph}, in its last call"
            # The caller is the main subgraph's layer that ended next.
            order = list(measurement.traces[fault.sample])
            later = order[order.index(fault.tensor) :] if fault.tensor in order else []
            layer = next((layers.get(key) for key in later if key[0] == 0), None)
        if fault.error is not None:
            name += f", by up to {fault.error:.3g} in {fault.wrong:,} of {tensor.size:,} values"
        words.append(f"the first layer{where} that differs is {name}")
        rounding = fault.error == 1 and rescales(operator, tensor)
    if fault.defect:
        words.append(f"both are wrong there, and {fault.defect}")
    if fault.of_passes:
        words.append("with --no-pass all it agrees, so an optimisation of tmbench's is at fault")
    return replace(
        check,
        reason="; ".join(words) or "a second run gave other outputs than the first",
        first_differing_layer=layer,
        first_error=fault.error,
        could_be_rounding=rounding and not fault.of_passes,
    )


def max_error(graph: Graph, measurement: Measurement, reference: Reference) -> float | None:
    """Finds the largest error of any output. Returns None if one differs and was not logged."""
    errors = [
        error
        for sample in range(len(measurement.outputs))
        for _, error in _other_outputs(graph, measurement, reference, sample)
    ]
    return None if None in errors else max(filter(None, errors), default=0.0)


def of_inference(sample: int, measurement: Measurement) -> str:
    return f" of inference {sample + 1}" if len(measurement.outputs) > 1 else ""


def _other_outputs(
    graph: Graph, measurement: Measurement, reference: Reference, sample: int
) -> Iterator[tuple[int, float | None]]:
    """The outputs that differ from TFLM's, each with its largest error if that is known."""
    pairs = zip(measurement.outputs[sample], reference.outputs[sample], strict=True)
    for position, (blob, wanted) in enumerate(pairs):
        if blob.crc == crc32(wanted):
            continue
        if blob.data is None:
            yield position, None
        else:
            gap = values.gap(graph.outputs[position], blob.data, wanted, Tolerance.NONE)
            # Equal values in other bytes (a zero's sign, a NaN's payload) are not exact either.
            yield position, max(gap.largest(), 2.0**-149)
