"""The geometry of the HTML report's charts. Every position and length is in per cent."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tmbench.report import tables
from tmbench.results import Layer, Result, words

_COLOURS = 7  # the style sheet's c0 to c6; c7 is grey, for the rest

Axis = list[tuple[float, str]]  # position and label


@dataclass(frozen=True)
class Bar:
    label: str
    text: str
    length: float
    colour: str


@dataclass(frozen=True)
class Box:
    left: float
    width: float
    bottom: float
    height: float
    colour: str
    tip: str


@dataclass(frozen=True)
class Plot:
    boxes: list[Box]
    x_axis: Axis
    y_axis: Axis
    mark: Box | None = None  # the arena's peak


def percent(part: float | None, whole: float | None) -> float:
    return round(100 * part / whole, 3) if part and whole else 0.0


def operator_colours(results: Sequence[Result]) -> dict[str, str]:
    """Gives each operator one colour for the whole page. The slowest get the first colours."""
    weight: Counter[str] = Counter()
    for result in results:
        whole = tables.time_of_layers(result)
        for layer in result.layers:
            weight[layer.op] += round(1000 * percent(tables.layer_time(result, layer), whole))
    return colours_of(op for op, _ in weight.most_common())


def colours_of(names: Iterable[str]) -> dict[str, str]:
    return {name: f"c{min(rank, _COLOURS)}" for rank, name in enumerate(dict.fromkeys(names))}


def key_of(colours: Mapping[str, str]) -> list[Bar]:
    bars = [Bar(name, "", 0, colour) for name, colour in colours.items()]
    return bars[:_COLOURS] + [Bar("others", "", 0, f"c{_COLOURS}")] * (len(bars) > _COLOURS)


def _decimal_step(top: int, most: int) -> int:
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    return int(next(step for step in steps if top <= step * most))


def _short_count(value: int) -> str:
    for suffix, factor in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if value >= factor:
            return f"{value / factor:g}{suffix}"
    return str(value)


def _layer_axis(layers: Sequence[Layer]) -> Axis:
    count = len(layers)
    return [
        (
            percent(column + 0.5, count),
            words.layer_number(layers[column].index, layers[column].subgraph),
        )
        for column in range(0, count, _decimal_step(count, 10))
    ]


def time_per_layer(result: Result, colours: Mapping[str, str]) -> Plot | None:
    if not (whole := tables.time_of_layers(result)):
        return None
    times = [tables.layer_time(result, layer) for layer in result.layers]
    dearest = max(time or 0 for time in times)
    step = _decimal_step(dearest, 5)
    top = -(-dearest // step) * step
    unit = words.figure_unit(result, words.time_figure(result))
    boxes = [
        Box(
            left=percent(column, len(times)),
            width=percent(1, len(times)),
            bottom=0,
            height=percent(time, top),
            colour=colours[layer.op],
            tip=f"{words.layer_name(layer.index, layer.op, layer.subgraph)}: "
            f"{words.number(time)} {unit}, {words.share(time, whole)}",
        )
        for column, (layer, time) in enumerate(zip(result.layers, times, strict=True))
    ]
    y_axis = [(percent(value, top), _short_count(value)) for value in range(0, top + 1, step)]
    return Plot(boxes, _layer_axis(result.layers), y_axis)


def operator_shares(result: Result, colours: Mapping[str, str]) -> list[Bar]:
    whole = tables.time_of_layers(result)
    times = {row.op: tables.layer_time(result, row) for row in tables.by_operator(result.layers)}
    return [
        Bar(op, words.share(time, whole), percent(time, whole), colours[op])
        for op, time in sorted(times.items(), key=lambda item: -(item[1] or 0))
    ]


def arena_map(result: Result) -> Plot | None:
    buffers = result.arena.buffers
    if not buffers or not result.layers:
        return None
    main = [layer for layer in result.layers if not layer.subgraph]
    count = len(main)
    end = max(buffer.offset + buffer.size for buffer in buffers)
    top = max(end, result.arena.total or 0, 1)
    boxes = []
    for buffer in sorted(buffers, key=lambda buffer: -buffer.size):  # small ones on top
        first = min(max(buffer.first_layer, 0), count - 1)
        last = min(max(buffer.last_layer, first), count - 1)
        life = f"layer {first}" if first == last else f"layers {first} to {last}"
        boxes.append(
            Box(
                left=percent(first, count),
                width=percent(last + 1 - first, count),
                bottom=percent(buffer.offset, top),
                height=percent(buffer.size, top),
                colour=buffer.kind,
                tip=f"{words.size(buffer.size)} at {buffer.offset:,}, {life}: {buffer.name}",
            )
        )
    step = next(2**power for power in itertools.count() if top <= 5 * 2**power)
    y_axis = [
        (percent(value, top), words.short_size(value).removesuffix(" bytes"))
        for value in range(0, top + 1, step)
    ]
    mark = None
    if (peak := result.arena.peak_layer) is not None and 0 <= peak < count:
        tip = (
            f"{words.size(result.arena.total)} at {words.layer_name(peak, result.layers[peak].op)}"
        )
        mark = Box(percent(peak, count), percent(1, count), 0, 100, "peak", tip)
    return Plot(boxes, _layer_axis(main), y_axis, mark)


def memory_parts(result: Result) -> list[tuple[str, int, list[Bar]]]:
    """RAM and flash, each with its total and what it is made of."""
    ram, flash = result.ram, result.flash
    in_ram = [
        ("arena", ram.arena, "tensor"),
        ("alternate memory", ram.alt_mem, "c3"),
        ("copies of weights", ram.copies, "c2"),
        ("static data", ram.static, "state"),
        ("stack", ram.stack, "scratch"),
    ]
    in_flash = [("weights", flash.weights, "c2"), ("code", flash.code, "c4")]
    return [
        (
            name,
            total,
            [Bar(n, words.number(size), percent(size, total), c) for n, size, c in parts if size],
        )
        for name, total, parts in (("RAM", ram.total, in_ram), ("Flash", flash.total, in_flash))
        if total is not None
    ]


def regions(result: Result) -> list[Bar]:
    bars = []
    for region in result.board.regions:
        held = [p.name for p in result.board.placements if p.region == region.name and p.size]
        bars.append(
            Bar(
                label=f"{region.name}: {', '.join(held)}" if held else region.name,
                text=f"{words.number(region.used)} of {words.short_size(region.size)}",
                length=min(percent(region.used, region.size), 100),
                colour="c0",
            )
        )
    return bars
