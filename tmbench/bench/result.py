"""The one place where findings become a Result, with its latency and its gates."""

import hashlib
import platform
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from tmbench import __version__
from tmbench.base.crc import format_crc
from tmbench.base.errors import TmbenchError
from tmbench.bench.findings import Findings
from tmbench.bench.layers import layer_rows
from tmbench.bench.npu import npu_record, with_npu_cycles
from tmbench.bench.provenance import Caller
from tmbench.firmware.banks import DoesNotFit, arena_room
from tmbench.firmware.log.measurement import Measurement, total_ticks
from tmbench.gates import budgets
from tmbench.model.control_flow import decisions, never_ran
from tmbench.model.graph import Model
from tmbench.model.samples.accuracy import accuracy
from tmbench.options.job import Job
from tmbench.results import (
    Accuracy,
    Board,
    Check,
    Layer,
    ModelId,
    Problem,
    Provenance,
    Ram,
    Result,
    Ticks,
    Timed,
    words,
)
from tmbench.results.notes import Note, of_kind
from tmbench.results.statistics import summarize, with_worst
from tmbench.timing.cycles import LISTING, LayerCycles, Timing
from tmbench.timing.energy import find_energy
from tmbench.timing.latency import find_latency

_Fields = dict[str, Any]


def make_result(found: Findings, caller: Caller) -> Result:
    known = {**_identity(found), "provenance": _provenance(found, caller)}
    if found.error:
        known.pop("notes", None)
        return Result(status="error", error=_problem(found.error, found), **known)

    # Where two parts give the same field, the later one wins.
    timed = _timed(found)
    parts = (
        _logged(found.measurement),
        _built(found),
        timed,
        _paths(found),
        _npu(found, timed),
        _checked(found),
    )
    fields = {name: value for part in (*parts, known) for name, value in part.items()}
    notes: list[Note] = [note for part in (known, *parts) for note in part.get("notes", ())]
    fields["notes"] = tuple(note.text for note in notes)
    fields["note_kinds"] = tuple(note.kind for note in notes)
    result = Result(status="passed", **fields)

    gates, failures = budgets.judge(result, found.job, _has_default_input(found))
    if budgets.shortfall(replace(result, gates=gates)):
        failures[-1] += _where_to_find_a_remedy(found)
    if result.verified == "differs":
        whose, how = result.check.reference_name, result.check.reason
        failures.insert(0, f"The output differs from {whose}'s: {how}.")
    return budgets.with_failures(replace(result, gates=gates), failures)


def _problem(error: TmbenchError, found: Findings) -> Problem:
    if not isinstance(error, DoesNotFit):
        return Problem(message=str(error), exit_code=error.exit_code)
    chip = found.target.chip if found.target else None
    in_ram = error.memory == "RAM"
    room = chip and (
        arena_room(chip) if in_ram else sum(b.size or 0 for b in chip.banks if not b.writable)
    )
    return Problem(
        message=str(error) + _where_to_find_a_remedy(found),
        exit_code=error.exit_code,
        lacks="ram" if in_ram else "flash",
        overfull=1 + error.short_by / room if room else None,
    )


def _where_to_find_a_remedy(found: Findings) -> str:
    if found.job.find_remedy or not found.compiles:
        return ""
    return " `tmbench run --find-remedy` searches for a change that is enough."


def _identity(found: Findings) -> _Fields:
    job, target = found.job, found.target
    label = target.label if target else None
    chip = target.chip.name if target and target.chip else None
    if not found.compiles:  # the log says what was built
        facts = found.measurement.facts if found.measurement else {}
        name = job.name or job.function or facts.get("model")
        built_for = facts.get("target")
        moved = label and built_for not in (None, label)
        return {
            "model": ModelId(
                name=name or (None if job.model == "-" else job.shown_name),
                sha1=facts.get("model-sha1"),
            ),
            "target": label if chip else built_for or label,
            "chip": chip,
            "runtime": facts.get("runtime"),
            "notes": [Note("log", f"The image was built for {built_for}, and run on {label}.")]
            * bool(moved),
        }
    return {
        "model": model_id(job, found.model),
        "target": label or job.target,
        "chip": chip,
        "runtime": job.runtime,
        "toolchain": job.toolchain,
    }


def model_id(job: Job, model: Model | None) -> ModelId:
    named = ModelId(name=job.shown_name, path=job.model)
    if model is None:
        return named
    digests = {name: hashlib.new(name, model.content).hexdigest() for name in ("sha256", "sha1")}
    return replace(named, size=len(model.content), **digests)


def _provenance(found: Findings, caller: Caller) -> Provenance:
    facts, image = found.measurement.facts if found.measurement else {}, found.image
    return Provenance(
        tmbench=facts.get("version", __version__),
        command=caller.command,
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        python=platform.python_version(),
        compiler=image.compiler if image else facts.get("compiler"),
        compiler_version=image.compiler_version if image else facts.get("compiler-version"),
        flags=image.flags if image else facts.get("flags"),
        simulator_version=facts.get("simulator-version"),
        git_commit=caller.git_commit,
        git_dirty=caller.git_dirty,
        build_folder=str(image.folder) if image else None,
        log=str(found.log) if found.log and found.log.is_file() else None,
        seconds=found.seconds,
    )


def _logged(run: Measurement | None) -> _Fields:
    if run is None:
        return {}
    crcs = [tuple(format_crc(blob.crc) for blob in sample) for sample in run.outputs if sample]
    decompression = run.decompression or ()
    return {
        "simulator": run.facts.get("simulator"),
        "kernels": run.facts.get("kernels"),
        "setup": Timed(ticks=total_ticks(run.setup), events=run.setup),
        "decompression": Timed(ticks=total_ticks(decompression), events=decompression),
        "input_crc32": tuple(map(format_crc, run.input_crcs)),
        "output_crc32": crcs[0] if crcs else (),
        "next_output_crc32": tuple(crcs[1:]),
        "check": Check(reason="a log does not hold the model, so there is nothing to compare with"),
        "arena": run.arena,
        "ram": Ram(stack=run.stack),
        "simulator_statistics": dict(run.simulator_statistics),
        "notes": of_kind("log", run.notes),
    }


def _built(found: Findings) -> _Fields:
    prepared, samples, sizes = found.prepared, found.samples, found.sizes
    if not (prepared and samples and sizes and found.target):
        return {}
    of_chip = found.target.chip.notes if found.target.chip else ()
    return {
        **vars(sizes),
        "kernels": prepared.project.kernels,
        "sample_names": () if samples.random or len(samples.names) < 2 else tuple(samples.names),
        "notes": (
            *of_kind("code", prepared.project.notes),
            *of_kind("input", samples.notes),
            *of_kind("chip", of_chip),
        ),
    }


def _timed(found: Findings) -> _Fields:
    job, run = found.job, found.measurement
    timing = found.timing or Timing()
    layers = _logged_layers(run) if run else ()
    if found.model and found.prepared:
        layers = layer_rows(found.model.graph, found.prepared, run)
    if not (run or found.timing):  # it was only built
        return {"layers": layers}

    unit = run.unit if run else "instructions"
    ticks = _ticks(run, job.percentile) if run else _calls(timing, job.percentile)
    ticks = replace(ticks, worst_case=timing.worst_case_ticks)
    slowest = ticks.median if ticks.worst is None else ticks.worst
    board = _as_clocked(found.sizes.board if found.sizes else Board(), run)
    latency, notes = find_latency(slowest, unit, job, found.target, timing.cycles, board.clock_hz)
    if latency and latency.source != "modelled" and ticks.worst_case and slowest:
        latency = replace(latency, max_ms=latency.max_ms * ticks.worst_case / slowest)
    if job.profile and timing.cycles and found.log:
        notes += (
            Note(
                "cycles", f"{found.log.with_name(LISTING)} lists each instruction with its stalls."
            ),
        )
    return {
        "board": board,
        "unit": unit,
        "ticks": ticks,
        "cycles": timing.cycles,
        "no_cycles": timing.why_not,
        "layers": _with_cycles(layers, timing),
        "latency": latency,
        "energy": find_energy(latency, job.power, found.target.chip if found.target else None),
        "notes": (*timing.notes, *notes),
    }


def _has_default_input(found: Findings) -> bool:
    return bool(found.samples and found.samples.random and not found.job.samples)


def _paths(found: Findings) -> _Fields:
    """Which layers inside IFs and WHILEs never ran, and which loops might run for longer."""
    if not (found.model and found.samples and found.measurement):
        return {}
    graph, notes = found.model.graph, []
    if skipped := never_ran(graph, found.measurement.subgraphs_run):
        notes.append(
            f"The time and the stack leave out {words.layers_named(skipped)}, which never ran."
        )
    if loops := sorted(decision.place for decision in decisions(graph) if decision.is_loop):
        notes.append(
            f"The input decides the number of rounds of {words.layers_named(loops)} (WHILE), so "
            "an input that was not tried may take longer."
        )
    return {
        "never_ran": skipped,
        "open_loops": tuple(loops) if found.samples.random else (),
        "notes": of_kind("control_flow", notes),
    }


def _logged_layers(run: Measurement) -> tuple[Layer, ...]:
    """The layers as far as a log describes them without its model."""
    return tuple(
        Layer(index=index if run.indexed else None, op=event.tag, ticks=event.ticks)
        for index, event in enumerate(run.events)
    )


def _with_cycles(layers: tuple[Layer, ...], timing: Timing) -> tuple[Layer, ...]:
    if not timing.layers:
        return layers
    idle = LayerCycles(0, 0, 0)
    return tuple(
        replace(row, **timing.layers.get(i, idle)._asdict()) for i, row in enumerate(layers)
    )


def _as_clocked(board: Board, run: Measurement | None) -> Board:
    """Adds the clock and the caches, since cycles counted on a board depend on both."""
    if run is None or run.unit != "cycles":
        return board
    clock = run.facts.get("clock", "")
    return replace(
        board,
        clock_hz=int(clock) if clock.isdecimal() and int(clock) else None,
        caches=run.facts.get("caches"),
    )


def _ticks(run: Measurement, percentile: float) -> Ticks:
    ticks = summarize(run.inferences, run.first, run.unit, percentile)
    return replace(
        with_worst(ticks, run.timed_samples, len(run.outputs)),
        layers_sample=run.layers_sample,
        deepest_sample=run.deepest_sample,
    )


def _calls(timing: Timing, percentile: float) -> Ticks:
    """Of one function, whose instructions the plugin counted."""
    ticks = summarize(timing.instructions, timing.instructions[0], "instructions", percentile)
    return replace(ticks, worst=ticks.max)


def _npu(found: Findings, timed: _Fields) -> _Fields:
    if found.offload is None:
        return {}
    layers, notes = with_npu_cycles(found.offload, timed["layers"]), []
    if plain := found.plain:
        timed = {"layers": (), "latency": None} if plain.error else _timed(plain)
        notes.append(
            "Passes mix the NPU's layers with the CPU's, so the CPU's are timed in a "
            f"run with --no-pass all{f', which failed: {plain.error}' if plain.error else '.'}"
        )
    npu = npu_record(found.offload, layers, timed["layers"], timed["latency"])
    return {"layers": layers, "npu": npu, "notes": of_kind("npu", notes)}


def _checked(found: Findings) -> _Fields:
    if found.checked is None:
        return {}
    return {
        "verified": found.checked.verdict,
        "check": found.checked.grounds,
        "accuracy": _accuracy(found),
        "notes": found.checked.notes,
    }


def _accuracy(found: Findings) -> Accuracy | None:
    assert found.model and found.samples and found.measurement
    outputs = [[blob.data or b"" for blob in blobs] for blobs in found.measurement.outputs]
    return accuracy(found.model.graph, found.samples, outputs)
