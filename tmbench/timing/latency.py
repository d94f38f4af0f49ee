"""The latency at a clock rate: from counted cycles, modelled cycles, or a given CPI."""

from msgspec.structs import replace

from tmbench.base.errors import InputError
from tmbench.hardware.target import Target
from tmbench.options.running import ClockOptions
from tmbench.results import Cycles, Latency, Unit, words
from tmbench.results.notes import Note

_Found = tuple[Latency | None, tuple[Note, ...]]


def require_clock(options: ClockOptions, target: Target | None) -> None:
    has_clock = options.clock or (target and (target.chip or target.machine.clock_hz))
    if options.cpi and not has_clock:
        raise InputError("--cpi needs a chip, or --clock as in --clock 120MHz")
    if options.power and target and not has_clock:
        raise InputError("--power needs a latency: name a chip, or give --clock 120MHz")


def find_latency(
    ticks: int | None,
    unit: Unit | None,
    options: ClockOptions,
    target: Target | None = None,
    cycles: Cycles | None = None,
    counted_at: int | None = None,
) -> _Found:
    """Returns the latency and notes on it. `counted_at` is the board's clock, if its log has it."""
    chip = target.chip if target else None
    clock = options.clock or counted_at or (chip.clock_hz if chip else None)
    if clock is None:
        return None, ()
    latency, notes = _at_clock(ticks, unit, clock, options, target, cycles, counted_at)
    if chip is None or clock <= chip.clock_hz:
        return latency, notes
    said = f"{words.clock(clock)} is above the {words.clock(chip.clock_hz)} of {chip.name}."
    if clock > chip.rated_hz:
        said += " Its wait states at this clock are not known, and it may not run at all."
        latency = latency and replace(latency, bounded=latency.source == "counted")
    return latency, (*notes, Note("clock", said))


def _at_clock(
    ticks: int | None,
    unit: Unit | None,
    clock: int,
    options: ClockOptions,
    target: Target | None,
    cycles: Cycles | None,
    counted_at: int | None,
) -> _Found:
    if ticks is None:
        return _declined("the inference was not timed")
    if unit == "cycles":
        return _from_counted(ticks, clock, counted_at)
    if unit != "instructions":
        return _declined(f"a clock rate does not turn {unit or 'ticks'} into time")
    if options.cpi:
        return _from_instructions(ticks, clock, options.cpi, "your --cpi")
    if target and target.core.cpi:
        return _from_instructions(ticks, clock, target.core.cpi, "the target file's figures")
    if cycles:
        return _from_model(cycles, clock), ()
    return _declined("there are no cycles; give your cycles per instruction with --cpi")


def _from_model(cycles: Cycles, clock: int) -> Latency:
    assert cycles.band
    return Latency(
        clock_hz=clock,
        ms=1000 * cycles.total / clock,
        min_ms=1000 * cycles.band.least / clock,
        max_ms=1000 * cycles.band.most / clock,
        bounded=cycles.band.bounded,
        basis=words.basis(cycles),
        source="modelled",
    )


def _from_counted(cycles: int, clock: int, counted_at: int | None) -> _Found:
    if counted_at not in (None, clock):
        return _declined(
            f"the cycles were counted at {(counted_at or 0) / 1e6:g} MHz, and another clock has "
            f"other wait states. Run the board at {clock / 1e6:g} MHz"
        )
    basis = "from the cycles that were counted"
    if counted_at is None:
        basis += ", which holds only if the board ran at this clock"
    ms = 1000 * cycles / clock
    return Latency(clock_hz=clock, ms=ms, min_ms=ms, max_ms=ms, basis=basis, source="counted"), ()


def _from_instructions(count: int, clock: int, cpi: tuple[float, ...], source: str) -> _Found:
    span = " to ".join(f"{figure:g}" for figure in cpi)
    milliseconds = 1000 * count / clock
    latency = Latency(
        clock_hz=clock,
        min_ms=milliseconds * min(cpi),
        max_ms=milliseconds * max(cpi),
        cpi=cpi,
        basis=f"an estimate that rests on {source} ({span} cycles per instruction)",
        source="cpi",
    )
    return latency, ()


def _declined(reason: str) -> _Found:
    return None, (Note("no_latency", f"No latency estimate: {reason}."),)
