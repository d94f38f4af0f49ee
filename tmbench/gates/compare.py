"""Compares new results with a baseline: what changed, why it may have, and what fails."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from tmbench.base.errors import InputError
from tmbench.gates import budgets
from tmbench.gates.figures import figure_changes, modelled_alike, regression
from tmbench.gates.layers import largest, layer_change, layer_regressions, notable
from tmbench.gates.pairing import align
from tmbench.options.gates import ThresholdOptions
from tmbench.results import (
    Comparison,
    Difference,
    ModelId,
    Result,
    words,
)

Key = tuple[str | None, str | None, str | None, str]  # name, target, runtime, `unusual_compiler`


_CIRCUMSTANCES: dict[str, Callable[[Result], str | None]] = {
    "Name": lambda r: r.model.name,
    "Model SHA-256": lambda r: r.model.sha256 and r.model.sha256[:16],
    "Input CRC32": lambda r: " ".join(r.input_crc32),
    "Output CRC32": lambda r: " ".join(r.output_crc32),
    "Labelled samples": lambda r: f"{r.accuracy.samples:,}" if r.accuracy else None,
    "Clock": lambda r: words.clock(r.latency.clock_hz) if r.latency else None,
    "Timing rules": lambda r: f"version {r.cycles.rules}" if r.cycles else None,
    "Kernels": lambda r: r.kernels,
    "Library": lambda r: f"{r.library.kernels}, {r.library.sha256[:16]}" if r.library else None,
    "Toolchain": lambda r: (name := _toolchain(r)) and f"--toolchain {name}",
    "Compiler": lambda r: " ".join(
        filter(None, (r.provenance.compiler, r.provenance.compiler_version))
    ),
    "Flags": lambda r: r.provenance.flags,
    "Simulator": lambda r: r.provenance.simulator_version,
    "Reference": lambda r: r.check.reference,
    "tmbench": lambda r: r.provenance.tmbench,
}
_COUNT_ALIKE = {"qemu", "unicorn"}  # simulators whose figures for one image are the same


@dataclass(frozen=True)
class Allowance:
    thresholds: ThresholdOptions
    allow_unchecked: bool = False


def unusual_compiler(toolchain: str | None) -> str:
    """Returns "" for GCC, since asking for GCC is the same as asking for no compiler."""
    return "" if toolchain in (None, "gcc") else str(toolchain)


def key(result: Result) -> Key:
    return result.model.name, result.target, result.runtime, unusual_compiler(result.toolchain)


def by_key(results: Sequence[Result], source: str) -> dict[Key, Result]:
    """Maps each job that really ran by its key. Refuses results that cannot be paired surely."""
    jobs: dict[Key, Result] = {}
    for result in results:
        if not result.missing and jobs.setdefault(key(result), result) is not result:
            raise InputError(
                f"{source} holds {words.title(result)} twice, so the jobs cannot be paired. "
                "Give each a --name of its own."
            )
    return jobs


def require_accuracy(base: dict[Key, Result], limits: ThresholdOptions) -> None:
    """Some jobs may lack labels, but a threshold that applies to none would check nothing."""
    if limits.accuracy_threshold is not None and not any(job.accuracy for job in base.values()):
        raise InputError(
            "--accuracy-threshold would compare nothing, because no job of the baseline has an "
            "accuracy. Give --input and --labels, and run with --update-baseline."
        )


def partners(base: dict[Key, Result], keys: Sequence[Key]) -> dict[Key, Result]:
    """Gives the baseline's results the new jobs' keys. Two single results always pair."""
    if len(base) == len(keys) == 1:
        return {keys[0]: next(iter(base.values()))}
    return across_zig(base, keys)


def across_zig(base: Mapping[Key, Result], keys: Collection[Key]) -> dict[Key, Result]:
    """Pairs a job with the same job under --toolchain zig, the default where GCC is missing."""

    def partner(old: Key) -> Key:
        other = (*old[:3], {"": "zig", "zig": ""}.get(old[3], old[3]))
        return other if old not in keys and other in keys and other not in base else old

    return {partner(old): result for old, result in base.items()}


def compare(base: dict[Key, Result], new: Sequence[Result], rules: Allowance) -> list[Result]:
    """Returns each new result with its comparison, and then a failed one for each missing job."""
    # Drop the placeholders that an earlier comparison added for missing jobs. Those for a missing
    # shard have no target, and stay.
    new = [result for result in new if not (result.missing and result.target)]
    keys = [key(result) for result in new if not result.missing]
    require_accuracy(base, rules.thresholds)
    base = partners(base, keys)
    return [against(base.get(key(result)), result, rules) for result in new] + gone(base, keys)


def gone(base: dict[Key, Result], keys: Collection[Key]) -> list[Result]:
    results = []
    for old_key, old in base.items():
        if old_key in keys:
            continue
        name, target, runtime, _ = old_key
        reason = "This job is missing: it is in the baseline, but not among the new results."
        others = [k[2] for k in keys if k[:2] == (name, target) and k not in base]
        if others and others[0] != runtime:
            reason += f" Its runtime was {runtime}, which cannot be compared with {others[0]}."
        results.append(
            Result(
                status="failed",
                missing=True,
                model=ModelId(name=old.model.name),
                target=target,
                runtime=runtime,
                toolchain=old.toolchain,
                failures=(reason,),
            )
        )
    return results


def against(base: Result | None, new: Result, rules: Allowance) -> Result:
    if new.status == "error" or new.missing:
        return new
    new, thresholds = _uncompared(new), rules.thresholds
    failures = [] if rules.allow_unchecked else budgets.unchecked(new)
    comparison = Comparison(threshold=float(thresholds.threshold or 0), paired=base is not None)
    if base is not None and (obstacle := _obstacle(base, new)):
        failures.append(obstacle)
    elif base is not None:
        figures = figure_changes(base, new, thresholds)
        gated = {change.name for change in figures if change.gated}
        in_cycles = modelled_alike(base, new) and ("cycles" in gated or "ticks" not in gated)
        pairs = align(base.layers, new.layers) if base.layers and new.layers else []
        changes = [layer_change(pair, in_cycles) for pair in pairs]
        layers = notable(changes)
        leading = "cycles" if in_cycles else "ticks"
        failures += [
            regression(c, base, new, thresholds) + (largest(layers) if c.name == leading else "")
            for c in sorted(figures, key=lambda change: change.name != leading)
            if not c.held
        ]
        failures += layer_regressions(changes, thresholds.layer_threshold)
        if any(not change.held for change in figures):
            failures += _other_compiler(base, new)
        comparison = replace(
            comparison, figures=figures, layers=layers, differences=_differences(base, new)
        )
    added = tuple(failure for failure in failures if failure not in new.failures)
    return budgets.with_failures(replace(new, baseline=replace(comparison, failures=added)), added)


def _uncompared(result: Result) -> Result:
    """The result without the failures of an earlier comparison, which no longer apply."""
    if result.baseline is None or not result.baseline.failures:
        return result
    own = tuple(failure for failure in result.failures if failure not in result.baseline.failures)
    return replace(result, failures=own, status="failed" if own else "passed")


def _obstacle(base: Result, new: Result) -> str | None:
    if base.status == "error":
        return (
            "The baseline's job ended in an error and has no figures. Run with --update-baseline."
        )
    for field in ("target", "runtime", "unit", "simulator"):
        old, now = getattr(base, field), getattr(new, field)
        if old != now and {old, now} != _COUNT_ALIKE:
            return (
                f"Unlike {field}s cannot be compared: the baseline has {old or 'none'}, "
                f"and this result has {now or 'none'}."
            )
    return None


def _toolchain(result: Result) -> str | None:
    """The toolchain that built the result, whether or not the user named it."""
    version = result.provenance.compiler_version
    return version and next((name for name in ("zig", "clang") if name in version), "gcc")


def _other_compiler(base: Result, new: Result) -> list[str]:
    old, now = _toolchain(base), _toolchain(new)
    if not (old and now) or old == now:
        return []
    return [
        f"The baseline was built with {old}, and this result with {now}, whose figures differ. "
        f"Give --toolchain {old} to use the baseline's compiler."
    ]


def _differences(base: Result, new: Result) -> tuple[Difference, ...]:
    found = []
    for name, read in _CIRCUMSTANCES.items():
        old, now = read(base) or None, read(new) or None
        if name == "Flags" and old and now and set(old.split()) != set(now.split()):
            old, now = _unshared(old.split(), now.split())
        if old != now:
            found.append(Difference(name=name, base=old, new=now))
    return tuple(found)


def _unshared(old: list[str], now: list[str]) -> tuple[str | None, str | None]:
    dropped = " ".join(flag for flag in old if flag not in now)
    added = " ".join(flag for flag in now if flag not in old)
    return dropped or None, added or None
