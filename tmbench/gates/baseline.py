"""Makes or refreshes a baseline: a result file that holds only what a comparison reads."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from tmbench.base.files import write_if_changed
from tmbench.gates import compare
from tmbench.options.gates import ThresholdOptions
from tmbench.results import SCHEMA_VERSION, Record, Result, Ticks, words

# The fields that are kept of each kind of record; other kinds are kept whole. Dates, paths and
# commits are left out, so that the file changes only when a figure or a tool does.
_KEPT = {
    "Result": "model target chip runtime toolchain simulator kernels status verified failures "
    "error unit cycles ticks latency ram flash accuracy input_crc32 output_crc32 "
    "never_ran open_loops check library provenance layers",
    "ModelId": "name sha256",
    "Cycles": "total error memory rules band unknown_instructions",
    "Ticks": "median worst",
    "Accuracy": "top1 correct samples",
    "Check": "reference",
    "Library": "kernels sha256 path",
    "Provenance": "tmbench compiler compiler_version flags simulator_version",
    "Layer": "subgraph index op cycles ticks fused_into kernel input_shapes output_shapes",
}


def accepted(old: Result | None, new: Result, rules: compare.Allowance) -> Result:
    """Compares for --update-baseline: the result shows its changes, but they do not fail it."""
    shown = compare.against(old, new, rules).baseline
    if shown is not None:
        figures = tuple(replace(change, gated=False, held=True) for change in shown.figures)
        shown = replace(shown, figures=figures, failures=())
    # Comparing the job with itself keeps the failures that no baseline would cure, such as an
    # unchecked output.
    return replace(compare.against(new, new, rules), baseline=shown)


def update(
    path: str,
    old: Mapping[compare.Key, Result],
    results: Sequence[Result],
    limits: ThresholdOptions,
    *,
    drop_others: bool,
) -> str:
    """Writes the file if every job passed, and says what was done."""
    if bad := [result for result in results if result.status != "passed"]:
        return f"The baseline {path} was not written, because {_titles(bad)} did not pass."
    new = {compare.key(result): _without_noisy_times(result, limits) for result in results}
    others = {key: result for key, result in compare.across_zig(old, new).items() if key not in new}
    jobs = new if drop_others else others | new
    write_if_changed(Path(path), _render([jobs[key] for key in sorted(jobs, key=str)]).encode())
    said = f"The baseline {path} now holds {words.plural(len(jobs), 'job')}."
    if not others:
        return said
    named = _titles(list(others.values()))
    if drop_others:
        return f"{said} Removed, because the config file no longer has them: {named}."
    return (
        f"{said} Kept as they were, because this run did not cover them: {named}. "
        "To remove them, delete the file and update it again."
    )


def _titles(results: Sequence[Result]) -> str:
    return ", ".join(map(words.title, results))


def _without_noisy_times(result: Result, limits: ThresholdOptions) -> Result:
    """A time that differs in every run is left out, unless a gate needs it."""
    gated = not limits.figures or "ticks" in limits.figures or limits.layer_threshold is not None
    if gated or result.unit not in ("nanoseconds", "ticks"):
        return result
    layers = tuple(replace(layer, ticks=None) for layer in result.layers)
    return replace(result, ticks=Ticks(), layers=layers, latency=None)


def _render(results: Sequence[Result]) -> str:
    """A line for each of a job's fields and for each layer, so that a diff is easy to read."""

    def line(name: str, value: Any) -> str:
        if name != "layers":
            return f'    "{name}": {json.dumps(value)}'
        rows = ",\n".join(f"      {json.dumps(layer)}" for layer in value)
        return f'    "layers": [\n{rows}\n    ]'

    jobs = (",\n".join(line(*field) for field in _short(result).items()) for result in results)
    listed = ",\n".join(f"  {{\n{job}\n  }}" for job in jobs)
    return f'{{"schema": {SCHEMA_VERSION}, "results": [\n{listed}\n]}}\n'


@cache
def _defaults(kind: type[Record]) -> dict[str, Any]:
    return {field.name: field.default for field in msgspec.structs.fields(kind)}


def _short(value: Any) -> Any:
    """Turns a result into plain data, with only the kept fields that are not at their defaults."""
    if isinstance(value, tuple):
        return [_short(item) for item in value]
    if not isinstance(value, Record):
        return value
    defaults = _defaults(type(value))
    names = _KEPT.get(type(value).__name__, "").split() or list(defaults)
    fields = ((name, getattr(value, name)) for name in names)
    return {name: _short(field) for name, field in fields if field != defaults[name]}
