"""Figures and verdicts in words, so that every report says the same thing in the same way."""

import unicodedata
from collections.abc import Sequence
from typing import Literal

from tmbench.results import Cycles, Figure, Layer, Result
from tmbench.results.notes import NoteKind
from tmbench.results.streaming import Streaming

ABSENT = "-"
FIGURE_NAMES = {
    "ticks": "Ticks",
    "cycles": "Cycles",
    "latency": "Latency",
    "ram": "RAM",
    "flash": "Flash",
    "accuracy": "Accuracy",
}

_REORDERING = frozenset(map(chr, (*range(0x202A, 0x202F), *range(0x2066, 0x206A))))


def visible(text: str) -> str:
    """One line, with whatever could steer a terminal or break a file spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1]
        if c in _REORDERING or unicodedata.category(c) in ("Cc", "Cs", "Cn", "Zl", "Zp")
        else c
        for c in text
    )


def number(value: float | None) -> str:
    return ABSENT if value is None else f"{value:,.0f}"


def signed(value: float | None) -> str:
    return ABSENT if value is None else f"{value:+,.0f}" if value else "0"


def size(value: float | None) -> str:
    return ABSENT if value is None else f"{value:,.0f} bytes"


def short_size(value: int) -> str:
    for unit, factor in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if value >= factor:
            return f"{value / factor:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{value} bytes"


def share(part: float | None, whole: float | None) -> str:
    return ABSENT if part is None or not whole else f"{part / whole:.1%}"


def growth(base: float | None, new: float | None) -> str:
    if base is None or new is None or (new and not base):
        return ABSENT
    if base == new:
        return "0%"
    percent = 100 * (new - base) / base
    return f"{percent:+,.2f}%" if abs(percent) >= 0.01 else f"{percent:+.6f}".rstrip("0") + "%"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def name(result: Result) -> str:
    return visible(result.model.name or "unnamed model")


def title(result: Result) -> str:
    return job_title(result.model.name, result.target, result.runtime, result.toolchain)


def job_title(
    model: str | None, target: str | None, runtime: str | None, toolchain: str | None
) -> str:
    unusual = [word for word in (runtime, toolchain) if word and word not in ("builtin", "gcc")]
    where = f" on {target}" if target else ""
    how = f" ({', '.join(unusual)})" if unusual else ""
    return visible(f"{model or 'unnamed model'}{where}{how}")


def notes(result: Result, *kinds: NoteKind) -> list[str]:
    """The result's notes of these kinds."""
    return [n for n, kind in zip(result.notes, result.note_kinds, strict=False) if kind in kinds]


def status(result: Result) -> str:
    return "missing" if result.missing else result.status


def unit(result: Result) -> str:
    return result.unit or "ticks"


def milliseconds(*values: float) -> str:
    """One figure, or a range."""
    spelled = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values)
    return " to ".join(dict.fromkeys(spelled)) + " ms"


def microjoules(*values: float) -> str:
    """One figure, or a range. From 1,000 on, in millijoules."""
    factor, unit = (1000, "mJ") if values[0] >= 1000 else (1, "uJ")
    return milliseconds(*(value / factor for value in values)).removesuffix("ms") + unit


def milliwatts(value: float) -> str:
    return milliseconds(value).removesuffix("ms") + "mW"


def typical_ms(result: Result) -> float | None:
    """The best estimate of the latency, or else the middle of its range."""
    if (latency := result.latency) is None:
        return None
    return (latency.min_ms + latency.max_ms) / 2 if latency.ms is None else latency.ms


def clock(hertz: int) -> str:
    return f"{hertz / 1e6:g} MHz"


def layer_number(index: int | None, subgraph: int = 0) -> str:
    """A layer of a called subgraph is SUBGRAPH.INDEX."""
    return "" if index is None else f"{subgraph}.{index}" if subgraph else str(index)


def layer_name(index: int | None, op: str, subgraph: int = 0) -> str:
    return op if index is None else f"layer {layer_number(index, subgraph)} ({op})"


def layers_named(places: Sequence[tuple[int, int]]) -> str:
    """Names layers from their subgraph and index, in order. Neighbours become a range."""
    ranges: list[list[tuple[int, int]]] = []
    for subgraph, index in places:
        if not ranges or ranges[-1][-1] != (subgraph, index - 1):
            ranges.append([])
        ranges[-1].append((subgraph, index))
    named = (
        " to ".join(dict.fromkeys(layer_number(i, s) for s, i in (each[0], each[-1])))
        for each in ranges
    )
    return f"layer{'s' * (len(places) > 1)} {', '.join(named)}"


def basis(cycles: Cycles, with_error: bool = True) -> str:
    """What modelled cycles and their band rest on."""
    band = cycles.band
    within = f", within {cycles.error:.0%}" * with_error
    bare = "modelled without wait states"
    return {
        "known_memory": f"modelled{within}",
        "memory_range": f"modelled{within}, with wait states that are known only as a range",
        "bare_core": bare + within,
        "any_chip": f"{bare}; the error band reaches up to {band and band.slowest_chip}, the "
        "slowest chip with this core",
        "no_chip": f"{bare}; no chip with this core is known, so it may take longer",
        "overclocked": "modelled at a clock that the chip is not made for, so it may take longer",
    }[band.kind if band else "known_memory" if cycles.memory else "bare_core"]


def streaming(found: Streaming) -> str:
    saved = 1 - found.macs_per_step / found.macs_per_window
    return (
        f"One step takes {plural(found.frames_per_step, 'frame')} along axis {found.axis} of the "
        f"input, and {plural(found.frames_per_window, 'frame')} fill the window. A step has "
        f"{found.macs_per_step:,} MACs where the whole window has {found.macs_per_window:,}, "
        f"which saves {saved:.0%}."
    )


def shapes(layer: Layer) -> str:
    def spell(shapes: tuple[tuple[int, ...], ...]) -> str:
        return ", ".join("x".join(map(str, shape)) or "scalar" for shape in shapes)

    if not layer.input_shapes and not layer.output_shapes:
        return ""
    return f"{spell(layer.input_shapes)} -> {spell(layer.output_shapes)}"


def figure(result: Result, which: Figure) -> float | None:
    """A figure as the gates read it. Times are those of the slowest sample."""
    ticks = result.ticks.median if result.ticks.worst is None else result.ticks.worst
    counted_cycles = ticks if result.unit == "cycles" else None
    return {
        "ticks": ticks,
        "cycles": result.cycles.total if result.cycles else counted_cycles,
        "ram": result.ram.total,
        "flash": result.flash.total,
        "accuracy": result.accuracy.top1 if result.accuracy else None,
    }[which]


def time_figure(result: Result) -> Literal["cycles", "ticks"]:
    """What a report leads with. A layer has a field of this name."""
    return "cycles" if result.cycles else "ticks"


def figure_unit(result: Result, which: str) -> str:
    if which == "cycles":
        return "modelled cycles" if result.cycles else "cycles"
    return unit(result) if which == "ticks" else "bytes"


def sample(result: Result, index: int | None) -> str:
    """Names a sample by its number, from 1, and its file. Empty if there is only one sample."""
    count, names = len(result.ticks.by_sample), result.sample_names
    if index is None or count < 2:
        return ""
    return f"sample {index + 1} of {count}" + (f" ({names[index]})" if index < len(names) else "")


def scope(results: Sequence[Result]) -> str:
    """A caveat for the built-in runtime's totals, so that nobody uses them to size for TFLM."""
    runtimes = {result.runtime for result in results if not (result.error or result.missing)}
    if "builtin" not in runtimes:
        return ""
    whose = "These figures" if len(runtimes) == 1 else "The builtin runtime's figures"
    return (
        f"{whose} are for the code from `tmbench export`. "
        "TFLM usually needs more, and `--runtime tflm` measures it."
    )


def verdict(result: Result) -> str:
    """The verdict in words. It is about the output values only, not TFLM's time or memory."""
    check = result.check
    reason = f": {check.reason.rstrip('.')}" if check.reason else ""
    if result.verified == "unchecked":
        return f"unchecked{reason}"
    if result.verified == "differs":
        layer = check.first_differing_layer
        op = next((row.op for row in result.layers if (row.subgraph, row.index) == (0, layer)), "?")
        unnamed = layer is not None and f"layer {layer}" not in reason
        where = f", first at {layer_name(layer, op)}" if unnamed else ""
        return f"differs: the output values are not {check.reference_name}'s{where}{reason}"
    counts = [plural(check.inferences, "inference")] if check.inferences else []
    counts += [plural(check.layers, "layer")] if check.layers else []
    if check.layers and check.tensors_inside_calls == 0 and any(r.subgraph for r in result.layers):
        counts[-1] += " and those that they call"
    extent = f" ({', '.join(counts)})" if counts else ""
    if result.verified == "exact":
        return f"exact: the output values equal {check.reference_name}'s{extent}"
    error = "" if check.max_error is None else f", largest error {check.max_error:.2g}"
    within = f"within float tolerance of {check.reference_name}'s"
    return f"close: the output values are {within}{extent}{error}{reason}"


def tally(results: Sequence[Result]) -> str:
    states = [status(result) for result in results]
    counts = [
        plural(states.count(state), state) if state == "error" else f"{states.count(state)} {state}"
        for state in ("passed", "failed", "error", "missing")
        if state in states
    ]
    return f"{plural(len(states), 'job')}: {', '.join(counts)}" if states else "No jobs"
