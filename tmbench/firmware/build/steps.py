"""Runs a recipe's steps: with make, or in the same way without it."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from tmbench.base.processes import child, in_threads
from tmbench.firmware.build.recipe import MakeStep, Recipe
from tmbench.firmware.zig import scratch_cache


class Outcome(NamedTuple):
    failed: bool
    messages: bytes


def can_use_make() -> bool:
    """The Makefile's commands need a POSIX shell."""
    return sys.platform != "win32" and bool(shutil.which("make"))


def run_steps(recipe: Recipe, compiler: str, folder: Path) -> Outcome:
    """Makes each output that is not there. The caller has deleted the stale ones."""
    if all((folder / step.output).exists() for step in recipe.steps):
        return Outcome(False, b"")
    # An outer make's variables and job server are not meant for this one.
    inherited = {k: v for k, v in os.environ.items() if not re.match("(GNU)?MAKE|MFLAGS", k)}
    with scratch_cache() as zig_variables:
        environment = inherited | zig_variables | {"LC_ALL": "C"}
        if can_use_make():
            return _run(["make", "-r", "-s", f"-j{os.cpu_count() or 1}"], folder, environment)
        return _without_make(recipe, compiler, folder, environment)


def _without_make(
    recipe: Recipe, compiler: str, folder: Path, environment: dict[str, str]
) -> Outcome:
    def make(step: MakeStep) -> Outcome:
        (folder / step.output).parent.mkdir(parents=True, exist_ok=True)
        outcome = _run([compiler, *step.command], folder, environment)
        if not outcome.failed:
            (folder / step.partial).replace(folder / step.output)
        return outcome

    left = {step.output: step for step in recipe.steps if not (folder / step.output).exists()}
    while left:
        ready = [step for step in left.values() if left.keys().isdisjoint(step.prerequisites)]
        outcomes = in_threads(os.cpu_count() or 1, make, ready)
        if failures := [outcome.messages for outcome in outcomes if outcome.failed]:
            return Outcome(True, b"".join(failures))
        left = {output: step for output, step in left.items() if step not in ready}
    return Outcome(False, b"")


def _run(command: list[str], folder: Path, environment: dict[str, str]) -> Outcome:
    with child(command, folder, environment) as process:
        messages = process.communicate()[0]
    return Outcome(process.returncode != 0, messages)
