"""One page that needs no network, and no script to be read."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from tmbench import __version__
from tmbench.base.paths import TEMPLATES
from tmbench.base.templating import compiled_templates
from tmbench.report import (
    charts,
    facts,
    notes,
    npu,
    ratios,
    schedules,
    sections,
    tables,
    trade_offs,
)
from tmbench.results import Figure, Result, words

_FOLDER = TEMPLATES / "report"


@dataclass(frozen=True)
class _Card:
    """A headline figure."""

    label: str
    value: str
    unit: str
    remarks: list[tuple[str, str]]  # text, and "good", "bad" or ""


def render(results: Sequence[Result]) -> str:
    colours = charts.operator_colours(results)
    states = {words.status(result) for result in results}
    return page(
        "results.html.j2",
        results=results,
        title=words.title(results[0]) if len(results) == 1 else words.tally(results),
        outcome="passed" if states <= {"passed"} else "error" if states == {"error"} else "failed",
        made=next((r.provenance for r in results if r.provenance.date), None),
        jobs=[_job(result, colours) for result in results],
        sides=_side_by_side(results, colours),
        rivalries=ratios.rivalries(results),
        operator_key=charts.key_of(colours),
        trade_offs=trade_offs.scatter(trade_offs.choices_in_run(results)),
    )


def page(template: str, **values: Any) -> str:
    """`template` extends page.html.j2."""
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        undefined=StrictUndefined,
        autoescape=True,
        bytecode_cache=compiled_templates(),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: words.visible(value) if type(value) is str else value,
    )
    environment.filters["prose"] = _prose
    environment.globals.update(
        words=words, facts=facts, tables=tables, notes=notes, npu=npu, schedules=schedules
    )
    script = (_FOLDER / "script.js").read_text(encoding="utf-8")
    return environment.get_template(template).render(
        **values,
        version=__version__,
        style=Markup((_FOLDER / "style.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _prose(text: str) -> Markup:
    """Our own sentences mark a command with backticks."""
    parts = words.visible(text).split("`")
    if len(parts) % 2 == 0:
        return escape(words.visible(text))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if i % 2 else part for i, part in enumerate(parts))


def _job(result: Result, colours: Mapping[str, str]) -> dict[str, Any]:
    dearest = max((tables.layer_time(result, layer) or 0 for layer in result.layers), default=0)
    changes = tables.largest_changes(result)
    largest_change = abs(changes[0].delta) if changes else 0
    return {
        "result": result,
        "cards": _cards(result),
        "time": charts.time_per_layer(result, colours),
        "operators": charts.operator_shares(result, colours),
        "arena": charts.arena_map(result),
        "arena_kinds": dict.fromkeys(buffer.kind for buffer in result.arena.buffers),
        "memory": charts.memory_parts(result),
        "further": sections.further(result, limit=200),
        "choices": [schedules.choices(result.arena.choices), schedules.peaks(result.arena.choices)],
        "regions": charts.regions(result),
        "time_of_layers": tables.time_of_layers(result),
        "layers": [
            (layer, colours[layer.op], charts.percent(tables.layer_time(result, layer), dearest))
            for layer in result.layers
        ],
        "changes": [
            (change, charts.percent(abs(change.delta), largest_change) if change.timed else 0)
            for change in changes
        ],
    }


def _cards(result: Result) -> list[_Card]:
    arena, ticks, cycles, latency = result.arena, result.ticks, result.cycles, result.latency
    of_ticks = _remarks(result, "ticks")
    if worst := words.sample(result, ticks.worst_sample):
        of_ticks.append((f"the worst: {worst}", ""))
    elif len(ticks.samples) > 1:
        of_ticks.append((f"median of {len(ticks.samples):,}", ""))
    counted = words.number(words.figure(result, "ticks"))
    cards = [_Card("Inference", counted, words.unit(result), of_ticks)]
    if cycles:
        said = [(words.basis(cycles), ""), *_remarks(result, "cycles")]
        said += [(f"{counted} {words.unit(result)}", ""), *of_ticks]
        cards = [_Card("Inference", words.number(cycles.total), "cycles", said)]
    if latency:
        span = words.milliseconds(latency.min_ms, latency.max_ms)
        best = span if latency.ms is None else words.milliseconds(latency.ms)
        said = [(f"{span + ', ' if best != span else ''}at {words.clock(latency.clock_hz)}", "")]
        said += [(words.microjoules(result.energy.uj), "")] if result.energy else []
        said += _margins(result, "latency")
        cards.insert(0, _Card("Latency", best.removesuffix(" ms"), "ms", said))
    cards += [
        _Card("RAM", words.number(result.ram.total), "bytes", _remarks(result, "ram")),
        _Card("Flash", words.number(result.flash.total), "bytes", _remarks(result, "flash")),
    ]
    of_arena = [("part of the RAM", "")]
    if arena.required not in (None, arena.total):
        of_arena = [(f"used; {arena.required:,} are required", "")]
    cards.append(
        _Card("Arena", words.number(arena.total), "bytes", of_arena if arena.total else [])
    )
    return cards[:4]


def _margins(result: Result, name: str) -> list[tuple[str, str]]:
    spell = words.milliseconds if name == "latency" else words.number
    return [
        (
            f"{spell(abs(gate.limit - gate.value))} "
            f"{'under' if gate.value <= gate.limit else 'over'} budget",
            "good" if gate.held else "bad",
        )
        for gate in result.gates
        if gate.name == name and gate.value is not None
    ]


def _remarks(result: Result, figure: Figure) -> list[tuple[str, str]]:
    value = words.figure(result, figure)
    if value is None:
        return [("not measured", "")]
    in_bytes = figure in ("ram", "flash") and value >= 1024
    remarks = [(words.short_size(int(value)), "")] * in_bytes + _margins(result, figure)
    for change in result.baseline.figures if result.baseline else ():
        if change.name == figure and change.base is not None:
            tone = "bad" if not change.held else "good" if change.delta < 0 else ""
            remarks.append((f"{words.growth(change.base, value)} against the baseline", tone))
    return remarks


def _side_by_side(results: Sequence[Result], colours: Mapping[str, str]) -> list[dict[str, Any]]:
    """Groups the jobs by model. The models that ran only once share one group."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        if not (result.error or result.missing):
            groups.setdefault(words.name(result), []).append(result)
    lone = [members[0] for members in groups.values() if len(members) == 1]
    sides = [(name, members, False) for name, members in groups.items() if len(members) > 1]
    if len(lone) > 1:
        sides.append(("Other models" if sides else "", lone, True))
    return [
        {"name": name, "rows": [_side_row(r, members, colours, named) for r in members]}
        for name, members, named in sides
    ]


def _side_row(
    result: Result, group: Sequence[Result], colours: Mapping[str, str], named: bool
) -> dict[str, Any]:
    def length(figure: Figure, peers: Sequence[Result]) -> float:
        longest = max(words.figure(peer, figure) or 0 for peer in peers)
        return charts.percent(words.figure(result, figure), longest)

    def unit(job: Result) -> str:
        return words.figure_unit(job, words.time_figure(job))

    # Bars of cycles at different clocks, or in different units, would invite a false comparison.
    figure = words.time_figure(result)
    total, shown_unit = words.number(words.figure(result, figure)), unit(result)
    if slowest := max(words.typical_ms(peer) or 0 for peer in group):
        time = charts.percent(ms := words.typical_ms(result), slowest)
        if ms:
            total, shown_unit = words.milliseconds(ms).split()
    else:
        main_unit = Counter(map(unit, group)).most_common(1)[0][0]
        alike = [other for other in group if unit(other) == main_unit]
        time = length(figure, alike) if unit(result) == main_unit else 0
    return {
        "result": result,
        "label": words.name(result) if named else result.target or "unknown target",
        "detail": ", ".join(
            filter(None, (result.target if named else None, tables.runtime(result), result.kernels))
        ),
        "time": time,
        "total": total,
        "unit": shown_unit,
        "operators": charts.operator_shares(result, colours),
        "ram": length("ram", group),
        "flash": length("flash", group),
    }
