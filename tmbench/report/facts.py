"""A result's figures as labelled lines. A line without a measured figure is left out."""

from collections.abc import Iterable

from tmbench.base.commands import command_line
from tmbench.report import npu
from tmbench.results import Event, Gate, Result, words
from tmbench.results.words import number, size

Fact = tuple[str, str]


def _present(facts: Iterable[tuple[str, str | None]]) -> list[Fact]:
    return [(label, words.visible(text)) for label, text in facts if text]


def _parts(**parts: float | None) -> str:
    known = (f"{name} {number(value)}" for name, value in parts.items() if value is not None)
    return ", ".join(known).replace("_", "-")


def _bytes(total: int | None, detail: str) -> str:
    if total is None:
        return detail and f"{detail} (bytes)"
    return f"{size(total)} ({detail})" if detail else size(total)


def setting(result: Result) -> list[Fact]:
    """Lists what was measured, and with which tools."""
    board, library = result.board, result.library
    features = {"FPU": board.fpu, "SIMD": board.simd, "float ABI": board.float_abi}
    core = ", ".join(f"{name} {value}" for name, value in features.items() if value)
    kernels = f", kernels {result.kernels}" if result.kernels else ""
    counted = f", counting {result.unit}" if result.unit else ""
    return _present(
        [
            ("Runtime", (result.runtime or "not stated") + kernels),
            ("Library", f"{library.path} ({library.kernels})" if library else None),
            ("  SHA-256", library.sha256 if library else None),
            ("Chip" if result.chip else "Board", board.description),
            ("Core", core),
            ("Counted at", words.clock(board.clock_hz) if board.clock_hz else None),
            ("Caches", board.caches),
            ("Simulator", (result.simulator or counted) and (result.simulator or "none") + counted),
        ]
    )


def in_brief(result: Result) -> list[Fact]:
    """Lists the few facts that decide whether a model suits a chip."""
    timed = [layer for layer in result.layers if layer.cycles]
    slowest = ", ".join(
        f"{words.layer_name(layer.index, layer.op, layer.subgraph)} "
        + words.share(layer.cycles, words.figure(result, "cycles"))
        for layer in sorted(timed, key=lambda layer: -(layer.cycles or 0))[:2]
    )
    worst = words.sample(result, result.ticks.worst_sample)
    sizes = [fact for fact in memory(result) if fact[0] in ("RAM", "Flash", "To ship")]
    return _present(
        [
            ("Latency", latency(result)),
            ("  worst", worst),
            ("Energy", energy(result)),
            *sizes,
            ("Verdict", words.verdict(result) if result.output_crc32 else None),
            ("Accuracy", accuracy(result)),
            *budgets(result),
            *npu.facts(result),
            ("Slowest", slowest),
            ("Tools", _tools(result)),
        ]
    )


def _tools(result: Result) -> str:
    made = result.provenance
    return ", ".join(filter(None, (made.compiler_version or made.compiler, result.simulator)))


def time(result: Result, with_npu: bool = True) -> list[Fact]:
    ticks, unit = result.ticks, words.unit(result)
    repeated = len(ticks.samples) > 1
    total = spread = None
    if ticks.median is not None:
        total = f"{number(ticks.median)} {unit}, counted"
        total += f", the median of {len(ticks.samples):,}" if repeated else ""
    elif result.output_crc32:
        total = "not timed"
    if repeated:
        spread = f"min {number(ticks.min)}, mean {number(ticks.mean)}, "
        if ticks.percentile is not None:
            spread += f"p{ticks.percentile:g} {number(ticks.at_percentile)}, "
        spread += f"max {number(ticks.max)}"
    worst = words.sample(result, ticks.worst_sample)
    rate = ticks.per_second
    first_apart = ticks.first is not None and (repeated or ticks.first != ticks.median)
    return _present(
        [
            ("Latency", latency(result)),
            ("Energy", energy(result)),
            *_cycles(result),
            ("Inference", total),
            ("  spread", spread),
            ("  worst", worst and f"{number(ticks.worst)} {unit}, for {worst}"),
            ("  first", f"{number(ticks.first)} {unit}" if first_apart else None),
            ("Throughput", f"{rate:,.1f} a second, from the mean" if rate else None),
            ("Decompression", _decompression(result)),
            ("Set-up", _timed(result.setup.ticks, result.setup.events, unit)),
            ("MACs", _macs(result)),
            *(npu.facts(result) if with_npu else ()),
        ]
    )


def _cycles(result: Result) -> list[tuple[str, str | None]]:
    if (cycles := result.cycles) is None:
        expected = result.unit == "instructions"  # elsewhere the ticks are time, or cycles
        return [("Cycles", f"none: {result.no_cycles}" if expected and result.no_cycles else None)]
    stalls = {"the pipeline": cycles.pipeline_stalls, "memory": cycles.memory_stalls}
    lost = ", ".join(f"{words.share(n, cycles.total)} to {to}" for to, n in stalls.items() if n)
    unknown = ", ".join(cycles.unknown_instructions)
    return [
        ("Cycles", f"{number(cycles.total)}, {words.basis(cycles)}"),
        ("  lost", lost),
        (
            "  not priced",
            unknown and f"the rules do not know {unknown}, and took one cycle for each",
        ),
    ]


def _macs(result: Result) -> str | None:
    if not (macs := sum(layer.macs or 0 for layer in result.layers)):
        return None
    figure = words.time_figure(result)
    total, unit = words.figure(result, figure), words.figure_unit(result, figure)
    removed = sum(layer.removed_macs or 0 for layer in result.layers)
    count = number(macs) + (f" less {number(removed)} removed" if removed else "")
    return count + (f", {total / (macs - removed):,.2f} {unit} each" if total else "")


def latency(result: Result) -> str | None:
    if (known := result.latency) is None:
        return None
    span, at = words.milliseconds(known.min_ms, known.max_ms), words.clock(known.clock_hz)
    if known.ms is None or known.min_ms == known.max_ms:
        return f"{span} at {at}: {known.basis}"
    return f"{words.milliseconds(known.ms)} at {at} ({span}): {known.basis}"


def energy(result: Result) -> str | None:
    if (known := result.energy) is None:
        return None
    whose = "your" if known.source == "user" else "the chip's"
    span = words.microjoules(known.min_uj, known.max_uj)
    return (
        f"{words.microjoules(known.uj)} ({span}): the latency times {whose} "
        f"{words.milliwatts(known.power_mw)}"
    )


def _timed(ticks: int | None, events: tuple[Event, ...], unit: str) -> str | None:
    if ticks is None:
        return None
    phases = ", ".join(f"{event.tag} {number(event.ticks)}" for event in events)
    return f"{number(ticks)} {unit}" + (f" ({phases})" if len(events) > 1 else "")


def _decompression(result: Result) -> str | None:
    ticks, events = result.decompression.ticks, result.decompression.events
    if ticks is None:
        return None
    tensors = f" for {words.plural(len(events), 'tensor')}" if events else ""
    part = words.share(ticks, result.ticks.median)
    within = f", {part} of the inference and included in it" if result.ticks.median else ""
    return f"{number(ticks)} {words.unit(result)}{tensors}{within}"


def memory(result: Result) -> list[Fact]:
    arena, flash, ram = result.arena, result.flash, result.ram
    parts = _parts(non_persistent=arena.non_persistent, persistent=arena.persistent)
    own_need = arena.required is not None and (
        result.runtime != "builtin" or arena.required != arena.total
    )
    peak = next(
        (row for row in result.layers if (row.subgraph, row.index) == (0, arena.peak_layer)), None
    )
    in_ram = _parts(
        arena=ram.arena,
        alt_mem=ram.alt_mem or None,
        copies=ram.copies or None,
        static=ram.static,
        stack=ram.stack,
    )
    if ram.total is not None and ram.stack is None:
        in_ram += "; the stack was not measured"
    configured = arena.configured not in (None, arena.total, arena.required)
    return _present(
        [
            ("Arena used" if own_need else "Arena", _bytes(arena.total, parts)),
            ("  required", f"{size(arena.required)}, the least that works" if own_need else None),
            ("  configured", size(arena.configured) if configured else None),
            (
                "  peak",
                words.layer_name(peak.index, peak.op) if peak and peak.index is not None else None,
            ),
            ("RAM", _bytes(ram.total, in_ram)),
            ("Flash", _bytes(flash.total, _parts(code=flash.code, weights=flash.weights))),
            ("To ship", result.library.header if result.library else None),
        ]
    )


def regions(result: Result) -> list[Fact]:
    lines = []
    for region in result.board.regions:
        held = [p.name for p in result.board.placements if p.region == region.name and p.size]
        if region.used or held:
            text = f"{size(region.used)} of {words.short_size(region.size)}"
            lines.append((region.name, f"{text}: {', '.join(held)}" if held else text))
    for placed in result.board.placements:
        if placed.name == "alt_mem" and placed.address is not None:
            lines.append(("alt_mem", f"{size(placed.size)} at 0x{placed.address:08X}"))
    return _present((words.visible(label), text) for label, text in lines)


def region_caveat(result: Result) -> str | None:
    if not result.board.simulated:
        return None
    return "These are the simulator's regions, without wait states. Name a chip to see real ones."


def checks(result: Result) -> list[Fact]:
    differs = result.verified == "differs"
    return _present(
        [
            ("Input CRC32", " ".join(result.input_crc32)),
            ("Output CRC32", " ".join(result.output_crc32)),
            (
                f"{result.check.reference_name}'s CRC32",
                " ".join(result.check.expected_crc32) if differs else None,
            ),
            ("Verdict", words.verdict(result) if result.output_crc32 else None),
            ("Accuracy", accuracy(result)),
            *budgets(result),
        ]
    )


def accuracy(result: Result) -> str | None:
    if (found := result.accuracy) is None:
        return None
    return f"{found.top1:.2%} top-1, {found.correct:,} of {found.samples:,} samples"


def budgets(result: Result) -> list[Fact]:
    return [
        (_gate_label(gate), f"{'held' if gate.held else 'FAILED'}: {_use_of(gate, result)}")
        for gate in result.gates
    ]


def states(result: Result) -> dict[str, str]:
    """Whether each line of `checks` passed or failed, by the line's label."""
    gates = {_gate_label(gate): "held" if gate.held else "failed" for gate in result.gates}
    return {"Verdict": result.verified, **gates}


def _gate_label(gate: Gate) -> str:
    return f"{words.FIGURE_NAMES[gate.name]} {'floor' if gate.name == 'accuracy' else 'budget'}"


def _use_of(gate: Gate, result: Result) -> str:
    if gate.name == "accuracy":
        return f"{gate.limit:.2%}"
    if gate.name == "latency":
        used = "" if gate.value is None else f"up to {words.milliseconds(gate.value)} of "
        return f"{used}{gate.limit:g} ms"
    banded = gate.name == "cycles" and result.cycles and result.cycles.band
    used = "" if gate.value is None else f"{'up to ' if banded else ''}{number(gate.value)} of "
    return f"{used}{number(gate.limit)} {words.figure_unit(result, gate.name)}"


def provenance(result: Result) -> list[Fact]:
    made = result.provenance
    dirty = " with uncommitted changes" if made.git_dirty else ""
    return _present(
        [
            ("Command", command_line(made.command)),
            ("Date", made.date),
            ("Commit", made.git_commit and made.git_commit + dirty),
            ("Model", result.model.path),
            ("Model SHA-256", result.model.sha256),
            ("tmbench", made.tmbench),
            ("Compiler", " ".join(filter(None, (made.compiler, made.compiler_version)))),
            ("Flags", made.flags),
            ("Simulator", made.simulator_version),
            (
                "Reference",
                result.check.reference
                and f"{result.check.reference_name} {result.check.reference}",
            ),
            ("Time taken", ", ".join(f"{step} {s:.2f} s" for step, s in made.seconds.items())),
        ]
    )


def headline(result: Result) -> str:
    """The runtime, the simulator and the unit in one line."""
    parts = (
        result.board.description,
        f"{result.runtime} runtime" if result.runtime else None,
        f"{result.kernels} kernels" if result.kernels else None,
        f"simulator {result.simulator}" if result.simulator else None,
        f"counting {result.unit}" if result.unit else None,
    )
    return " · ".join(filter(None, parts))
