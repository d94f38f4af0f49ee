"""Holds one result to its budgets, its accuracy floor and its expected CRCs.

What was not measured or not checked never passes.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Literal

from msgspec.structs import replace

from tmbench.options.gates import GateOptions
from tmbench.results import Figure, Gate, Result, words

Need = Literal["time", "ram", "flash"]

_LARGEST_PARTS = "The largest parts, in bytes"
_CONTRIBUTORS = 3
_CRCS_SHOWN = 12


def with_failures(result: Result, failures: Iterable[str]) -> Result:
    merged = tuple(dict.fromkeys((*result.failures, *failures)))
    failed = bool(merged) and result.status == "passed"
    return replace(result, failures=merged, status="failed" if failed else result.status)


def unchecked(result: Result) -> list[str]:
    if result.verified != "unchecked":
        return []
    reason = f" ({result.check.reason.rstrip('.')})" if result.check.reason else ""
    return [f"The output is unchecked{reason}. A gate accepts that only with --allow-unchecked."]


def judge(
    result: Result, options: GateOptions, default_input: bool = False
) -> tuple[tuple[Gate, ...], list[str]]:
    """Returns the gates that were applied, and the failures.

    `default_input` says that the user chose no samples.
    """
    if not options.gates:
        return (), []
    budgets: dict[Figure, int | None] = {
        "ticks": options.max_ticks,
        "cycles": options.max_cycles,
        "ram": options.max_ram,
        "flash": options.max_flash,
    }
    judged = [_budget(result, name, limit) for name, limit in budgets.items() if limit is not None]
    if options.max_latency is not None:
        judged.append(_latency_budget(result, options.max_latency / timedelta(milliseconds=1)))
    if options.min_accuracy is not None:
        top1 = words.figure(result, "accuracy")
        held = top1 is not None and top1 >= options.min_accuracy
        gate = Gate(name="accuracy", limit=options.min_accuracy, value=top1, held=held)
        judged.append((gate, _under_floor(result, options.min_accuracy)))
    failures = [why for gate, why in judged if not gate.held]
    failures += _wrong_crcs(result, options.expect_crc, default_input)
    failures += [] if options.allow_unchecked else unchecked(result)
    return tuple(gate for gate, _ in judged), failures


def shortfall(result: Result) -> dict[Need, float]:
    """Returns, for each kind of budget that was exceeded, the amount used divided by the budget."""
    if result.error and result.error.lacks:
        return {result.error.lacks: result.error.overfull or 1}
    over: dict[Need, float] = {}
    for gate in result.gates:
        if gate.name != "accuracy" and gate.value and gate.value > gate.limit:
            need: Need = gate.name if gate.name in ("ram", "flash") else "time"
            over[need] = max(over.get(need, 0), gate.value / max(gate.limit, 1e-9))
    return over


def unpriced(result: Result) -> str | None:
    """Says why a gate cannot rely on the result's modelled cycles, if it cannot."""
    if result.cycles and (unknown := result.cycles.unknown_instructions):
        return f"The timing rules do not know {', '.join(unknown)}"
    return None


def incomplete(result: Result) -> str | None:
    """Says why another input might take more time or stack than this run did, if it might."""
    if result.never_ran:
        named = words.layers_named(result.never_ran)
        return f"No input reached {named} (give an --input that does)"
    if result.open_loops:
        named = words.layers_named(result.open_loops)
        return f"The input decides the rounds of {named} (give your worst case with --input)"
    return None


def unbounded(result: Result) -> str | None:
    """Says why the result's time has no upper limit for a gate or `fit`, if it has none."""
    band = result.cycles.band if result.cycles else None
    if (result.latency and not result.latency.bounded) or (band and not band.bounded):
        if result.chip:
            return f"The wait states of {result.chip} at this clock are not known"
        return "No chip with this core is known, so its wait states are not either"
    return incomplete(result) or unpriced(result)


def _budget(result: Result, figure: Figure, limit: int) -> tuple[Gate, str]:
    """The gate, and the message to show if it failed."""
    option, value = f"--max-{figure}", words.figure(result, figure)
    band = result.cycles.band if figure == "cycles" and result.cycles else None
    worst_case = result.ticks.worst_case if figure in ("ticks", "cycles") else None
    most = band.most if band else value and (worst_case or value)
    gate = Gate(name=figure, limit=limit, value=most, held=False)
    if value is None or most is None:
        why = f" {_sentence(result.no_cycles)}" if figure == "cycles" and result.no_cycles else ""
        name = words.FIGURE_NAMES[figure]
        return gate, f"{name} could not be measured, so {option} cannot hold.{why}"
    if doubt := _DOUBTS[figure](result):
        return gate, f"{doubt}, so {option} cannot hold."
    subject = "An inference" if figure in ("ticks", "cycles") else words.FIGURE_NAMES[figure]
    taken = f"{value:,} {words.figure_unit(result, figure)}{_worst(result, figure)}"
    if band or worst_case:
        taken += f", and up to {most:,} {'within their error band' if band else 'if no input is 0'}"
    remedy = _smaller_schedule(result, value - limit) if figure == "ram" else ""
    return replace(gate, held=most <= limit), (
        f"{subject} takes {taken}, {most - limit:,} over the budget of {limit:,} ({option})."
        f"{_contributors(result, figure)}{remedy}"
    )


# What can keep a figure from being an upper bound.
_DOUBTS: dict[Figure, Callable[[Result], str | None]] = {
    "ticks": incomplete,
    "cycles": unbounded,
    # A layer that never ran may need more stack.
    "ram": lambda result: incomplete(result) if result.never_ran else None,
    "flash": lambda _: None,
}


def _latency_budget(result: Result, limit: float) -> tuple[Gate, str]:
    latency = result.latency
    gate = Gate(name="latency", limit=limit, value=latency.max_ms if latency else None, held=False)
    if latency is None:
        why = _sentence(result.no_cycles or "name a chip with --target, or give --clock")
        return gate, f"There is no latency, so --max-latency cannot hold. {why}"
    if doubt := unbounded(result):
        return gate, f"{doubt}, so --max-latency cannot hold."
    figure = words.time_figure(result)
    span = words.milliseconds(latency.min_ms, latency.max_ms)
    over = "is over" if latency.min_ms > limit else "may be over"
    return replace(gate, held=latency.max_ms <= limit), (
        f"An inference takes {span} at {words.clock(latency.clock_hz)}{_worst(result, figure)}, "
        f"which {over} the budget of {limit:g} ms (--max-latency).{_contributors(result, figure)}"
    )


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def _worst(result: Result, figure: Figure) -> str:
    index = {"flash": None, "ram": result.ticks.deepest_sample}.get(
        figure, result.ticks.worst_sample
    )
    return f" for {named}" if (named := words.sample(result, index)) else ""


def _contributors(result: Result, figure: Figure) -> str:
    layers = [(words.layer_name(row.index, row.op, row.subgraph), row) for row in result.layers]
    if figure in ("ticks", "cycles"):
        field = words.time_figure(result) if figure == "cycles" else figure
        heading = f"The slowest layers, in {words.figure_unit(result, field)}"
        return _largest(heading, [(name, getattr(layer, field)) for name, layer in layers])
    if figure == "flash":
        parts = [("weights", result.flash.weights), ("code", result.flash.code)]
        weights = [(name, layer.weight_bytes) for name, layer in layers]
        return _largest(_LARGEST_PARTS, parts) + _largest("Layers with the most weights", weights)
    ram, peak = result.ram, result.arena.peak_layer
    parts = [("arena", ram.arena), ("alternate memory", ram.alt_mem), ("copies", ram.copies)]
    text = _largest(_LARGEST_PARTS, [*parts, ("static data", ram.static), ("stack", ram.stack)])
    for name, layer in layers:
        if peak is not None and (layer.subgraph, layer.index) == (0, peak):
            return f"{text} The arena peaks at {name}."
    return text


def _smaller_schedule(result: Result, excess: float) -> str:
    """Names the option that would make the arena smaller, since a gate never changes the code."""
    arena, choices = result.ram.arena, result.arena.choices
    if arena is None or not choices:
        return ""
    for choice in choices:
        if choice.arena <= arena - excess:
            return (
                f" With `{choice.option}` the arena takes {choice.arena:,} bytes, which would fit, "
                f"for an estimated {choice.slower:.0%} more time than the fastest code."
            )
    least = choices[-1]
    advice = f" {least.advice}" if least.advice else ""
    return f" No schedule fits: the smallest arena is {least.arena:,} bytes.{advice}"


def _largest(heading: str, parts: Sequence[tuple[str, int | None]]) -> str:
    known = sorted(((name, size) for name, size in parts if size), key=lambda part: -part[1])
    listed = ", ".join(f"{name} {size:,}" for name, size in known[:_CONTRIBUTORS])
    return f" {heading}: {listed}." if listed else ""


def _under_floor(result: Result, floor: float) -> str:
    if (accuracy := result.accuracy) is None:
        return (
            "Accuracy was not measured, so --min-accuracy cannot hold. Give --input and --labels."
        )
    return (
        f"Top-1 accuracy is {accuracy.top1:.2%} ({accuracy.correct:,} of {accuracy.samples:,}), "
        f"under the floor of {floor:.2%} (--min-accuracy)."
    )


def _wrong_crcs(result: Result, expected: Sequence[str], default_input: bool) -> list[str]:
    """--expect-crc must list every output of every sample.

    If tmbench made the inputs, the outputs of the first sample are enough.
    """
    if not expected:
        return []
    samples = [result.output_crc32, *result.next_output_crc32]
    if default_input and len(expected) <= len(samples[0]):
        samples = samples[:1]
    found = [(n, index, crc) for n, crcs in enumerate(samples) for index, crc in enumerate(crcs)]
    if len(expected) != len(found):
        each = f" ({len(samples[0])} for each of {len(samples):,} samples)" * (len(samples) > 1)
        listed = ",".join(crc for *_, crc in found[:_CRCS_SHOWN])
        listed += ",... (--json has them all)" * (len(found) > _CRCS_SHOWN)
        return [
            f"--expect-crc pins {words.plural(len(expected), 'output')}, but the run gave "
            f"{words.plural(len(found), 'output CRC')}{each}" + (f": {listed}." if found else ".")
        ]
    return [
        f"Output {index}{f' of sample {sample + 1}' * (len(samples) > 1)} has CRC32 {crc}, "
        f"not {pinned} (--expect-crc)."
        for (sample, index, crc), pinned in zip(found, expected, strict=True)
        if crc != pinned
    ][:_CRCS_SHOWN]
