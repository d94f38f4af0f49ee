"""The tables that the terminal, Markdown and HTML reports share, as rows of text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from tmbench.report.text_table import Table as Table
from tmbench.report.text_table import table_of, with_columns
from tmbench.results import FigureChange, Layer, LayerChange, Result, words
from tmbench.results.words import ABSENT, number

_SUMMED = (
    "ticks",
    "macs",
    "removed_macs",
    "weight_bytes",
    "cycles",
    "pipeline_stalls",
    "memory_stalls",
)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Makes a table as `table_of` does, but without the columns that are empty."""
    whole = table_of(header, rows)
    filled = (i for i in range(len(header)) if any(r[i] not in ("", ABSENT) for r in whole.rows))
    return with_columns(whole, list(filled))


def _sum(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def layer_time(result: Result, layer: Layer) -> int | None:
    """Returns the layer's cycles if the result has cycles, and else its ticks."""
    return layer.cycles if result.cycles else layer.ticks


def time_of_layers(result: Result) -> int | None:
    """The total time of all layers, from which each layer's share is worked out."""
    return _sum(layer_time(result, layer) for layer in result.layers)


def by_operator(layers: Sequence[Layer]) -> list[Layer]:
    """Adds up the layers of each operator into one row, whose `index` is the number of layers."""
    groups = defaultdict(list)
    for layer in layers:
        groups[layer.op].append(layer)

    def totals(group: Sequence[Layer]) -> dict[str, Any]:
        return {name: _sum(getattr(row, name) for row in group) for name in _SUMMED}

    return [
        Layer(
            index=len(group),
            op=op,
            kernel=", ".join(dict.fromkeys(row.kernel for row in group if row.kernel)) or None,
            **totals(group),
        )
        for op, group in groups.items()
    ]


def kernel(layer: Layer) -> str:
    if layer.fused_into is not None:
        return f"in {words.layer_number(layer.fused_into, layer.subgraph)}"
    return layer.kernel or ABSENT


def per_mac(result: Result, layer: Layer) -> float | None:
    time = layer_time(result, layer)
    done = (layer.macs or 0) - (layer.removed_macs or 0)
    return time / done if time and done else None


def ratio(value: float | None) -> str:
    return ABSENT if value is None else f"{value:,.2f}" if value < 100 else f"{value:,.0f}"


def lost(stalls: int | None, cycles: int | None) -> str:
    return f"{stalls / cycles:.0%}" if stalls is not None and cycles else ABSENT


def layers(result: Result, sort: str = "order", group: bool = False) -> Table:
    rows = by_operator(result.layers) if group else list(result.layers)
    if sort != "order":
        field = {"weights": "weight_bytes", "cycles": words.time_figure(result)}.get(sort, sort)
        rows.sort(key=lambda layer: -(getattr(layer, field) or 0))
    whole, cycles = time_of_layers(result), result.cycles
    header = (">Count" if group else ">#", "Operator", "Kernel", ">Calls", ">MACs", ">Weights")
    of_time = (f">{words.unit(result).capitalize()}", ">Cycles", ">Share")
    return table(
        (*header, *of_time, ">/MAC", ">Pipe", ">Mem"),
        (
            (
                words.layer_number(layer.index, layer.subgraph),
                layer.op,
                kernel(layer),
                number(layer.calls),
                number(layer.macs),
                number(layer.weight_bytes),
                number(layer.ticks),
                number(layer.cycles),
                words.share(layer_time(result, layer), whole),
                ratio(per_mac(result, layer) if cycles else None),
                lost(layer.pipeline_stalls, layer.cycles),
                lost(layer.memory_stalls if cycles and cycles.memory else None, layer.cycles),
            )
            for layer in rows
        ),
    )


def layers_legend(result: Result) -> str:
    said = []
    if result.cycles and result.layers:
        said.append("Cycles are modelled. /MAC is cycles per MAC.")
        said.append(
            "Pipe and Mem are the shares of the cycles that are lost to pipeline stalls and to "
            "waiting for memory."
            if result.cycles.memory
            else "Pipe is the share of the cycles that are lost to pipeline stalls."
        )
    if any(layer.subgraph for layer in result.layers):
        said.append("Layer 1.0 means layer 0 of subgraph 1, with all its calls added up.")
    if named := words.sample(result, result.ticks.layers_sample):
        said.append(f"The layers are timed on {named}.")
    return " ".join(said)


def functions(result: Result) -> Table:
    """Makes the table of what --profile found."""
    cycles = result.cycles
    return table(
        (">Cycles", ">Share", ">Pipe", ">Mem", "Function"),
        (
            (
                number(row.cycles),
                words.share(row.cycles, words.figure(result, "cycles")),
                lost(row.pipeline_stalls, row.cycles),
                lost(row.memory_stalls if cycles and cycles.memory else None, row.cycles),
                row.name,
            )
            for row in (cycles.functions if cycles else ())
        ),
    )


def allocations(result: Result) -> Table:
    return table(
        ("Allocation", ">Used", ">Requested", ">Count"),
        (
            (row.name, number(row.used), number(row.requested), number(row.count))
            for row in result.arena.allocations
        ),
    )


def summary(results: Sequence[Result]) -> Table:
    """A row for each job."""
    header = (
        "Model",
        "Target",
        "Runtime",
        "Simulator",
        ">Latency",
        ">Energy",
        ">With NPU",
        ">Cycles",
        ">Ticks",
        "Unit",
    )
    return table(
        (*header, ">RAM", ">Flash", ">Accuracy", "Output", "Status"),
        (
            (
                words.name(result),
                result.target or ABSENT,
                runtime(result) or ABSENT,
                result.simulator or ABSENT,
                short_latency(result),
                words.microjoules(result.energy.uj) if result.energy else ABSENT,
                f"est. {words.milliseconds(result.npu.ms)}"
                if result.npu and result.npu.ms
                else ABSENT,
                number(result.cycles.total if result.cycles else None),
                number(words.figure(result, "ticks")),
                result.unit or ABSENT,
                number(result.ram.total),
                number(result.flash.total),
                words.share(words.figure(result, "accuracy"), 1),
                result.verified if result.output_crc32 else ABSENT,
                words.status(result),
            )
            for result in results
        ),
    )


def runtime(result: Result) -> str:
    return ", ".join(filter(None, (result.runtime, result.toolchain)))


def short_latency(result: Result) -> str:
    if (latency := result.latency) is None:
        return ABSENT
    if latency.ms is not None and result.cycles and result.cycles.memory:
        return f"{words.milliseconds(latency.ms)} \N{PLUS-MINUS SIGN}{result.cycles.error:.0%}"
    return ("est. " if latency.cpi else "") + words.milliseconds(latency.min_ms, latency.max_ms)


def figure_changes(result: Result) -> Table:
    changes = result.baseline.figures if result.baseline else ()
    return table(
        ("Figure", ">Baseline", ">New", ">Change", ">%", "Gate"),
        (
            (
                *_figure_change(result, change),
                "not gated" if not change.gated else "held" if change.held else "FAILED",
            )
            for change in sorted(changes, key=lambda change: change.name != "cycles")
        ),
    )


def figure_label(result: Result, name: str) -> str:
    unit = words.figure_unit(result, name)
    return f"{words.FIGURE_NAMES[name]} bytes" if unit == "bytes" else unit.capitalize()


def _figure_change(result: Result, change: FigureChange) -> tuple[str, ...]:
    delta = None if None in (change.base, change.new) else change.delta
    if change.name == "accuracy":
        points = ABSENT if delta is None else f"{100 * delta:+.2f} points" if delta else "0"
        both = (ABSENT if value is None else f"{value:.2%}" for value in (change.base, change.new))
        return "Accuracy", *both, points, ABSENT
    return (
        figure_label(result, change.name),
        number(change.base),
        number(change.new),
        words.signed(delta),
        words.growth(change.base, change.new),
    )


def changes_unit(result: Result) -> str:
    """The unit in which layers are compared with the baseline."""
    changes = result.baseline.layers if result.baseline else ()
    in_cycles = any((change.base_cycles, change.cycles) != (None, None) for change in changes)
    return words.figure_unit(result, "cycles" if in_cycles else "ticks")


def largest_changes(result: Result, limit: int | None = None) -> list[LayerChange]:
    changes = result.baseline.layers if result.baseline else ()
    return sorted(changes, key=lambda change: -abs(change.delta))[:limit]


def layer_changes(result: Result, limit: int | None = None, *, detail: bool = True) -> Table:
    return table(
        (">#", "Operator", "Layer", ">Baseline", ">New", ">Change", ">%", "What differs"),
        (
            (
                _position(change),
                change.op,
                change.kind,
                *map(number, change.times),
                words.signed(change.delta if change.timed else None),
                words.growth(*change.times),
                (change.detail or "") if detail else "",
            )
            for change in largest_changes(result, limit)
        ),
    )


def _position(change: LayerChange) -> str:
    if change.index is not None:
        return words.layer_number(change.index, change.subgraph)
    return "" if change.base_index is None else f"was {change.base_index}"


def differences(result: Result) -> Table:
    return table(
        ("What differs", "Baseline", "New"),
        (
            (difference.name, difference.base or "none", difference.new or "none")
            for difference in (result.baseline.differences if result.baseline else ())
        ),
    )
