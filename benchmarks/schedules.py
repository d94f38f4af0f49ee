"""Holds the default schedule to the fastest one, and prints the scheduler's estimates beside the
modelled cycles, for every public model that has several schedules, on chips with unlike memory.

Each schedule is built and run once for its core, and that run is priced for each of the core's
chips. The default's rivals are all that are faster by estimate, and the one in which every layer
runs whole, as it is and tuned to the chip. A model whose default has no rival is not run, and
outputs are not checked here.

Name chips, or parts of models' names, to run only those.
"""

import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from tmbench.base.errors import TmbenchError
from tmbench.bench import stages
from tmbench.bench.plan import compiled, prepare, target_for
from tmbench.compiler.choice import Candidate, Choice, cycles_on
from tmbench.compiler.program import Program, with_choice
from tmbench.firmware.banks import DoesNotFit, assign
from tmbench.hardware.chip import Chip
from tmbench.hardware.chips import built_in_chip, built_in_chips
from tmbench.hardware.target import machine_for
from tmbench.model.graph import Model
from tmbench.model.reader import read_model
from tmbench.options.job import Job
from tmbench.runtimes.builtin import sharing
from tmbench.runtimes.builtin.chip_memory import BESIDE_ARENA
from tmbench.timing.memory import ChipLayout, Layouts

SHARED = Path(__file__).resolve().parents[2] / "shared"
CHIPS = ("stm32l4r5zi", "nrf52840", "stm32u585ai", "rp2350", "stm32h7a3zi", "imxrt1062")
MOST_SLOWER = 0.03


class Cycles(NamedTuple):
    estimated: float
    modelled: int


class Row(NamedTuple):
    model: str
    chip: str
    default: Cycles
    fastest: Cycles
    # The default is within the limit of each rival, except for those with more RAM than TFLM.
    held_back: bool

    @property
    def slower(self) -> float:
        return self.default.modelled / self.fastest.modelled - 1

    def __str__(self) -> str:
        estimated = self.default.estimated / self.fastest.estimated - 1
        cells = [f"`{self.model}`", self.chip]
        cells += (f"{cycles:,.0f}" for cycles in (*self.default, *self.fastest))
        cells += f"{estimated:+.1%}", f"{self.slower:+.1%}{' (*)' * self.held_back}"
        return f"| {' | '.join(cells)} |"


def modelled(job: Job, model: Model, program: Program, chips: Sequence[Chip]) -> dict[str, int]:
    """By the name of each chip that holds it."""
    plan = prepare(job, model, target_for(job), program)
    image = stages.build(plan)
    needs, layouts = stages.needs_of(plan, image), []
    for chip in chips:
        try:
            banks = assign(chip, replace(needs, stack=BESIDE_ARENA)).banks
        except DoesNotFit:
            continue
        layouts.append(ChipLayout(chip, banks, chip.clock_hz))
    if not layouts:
        return {}
    ran = stages.record(plan, image, layouts)
    priced = {each.chip.name: stages.price(plan, ran, Layouts(each)).cycles for each in layouts}
    return {name: cycles.total for name, cycles in priced.items() if cycles}


def rows_of(path: Path, chips: Sequence[Chip], build_dir: str) -> Iterator[Row]:
    """The chips have one core."""
    job = Job(model=str(path), target=machine_for(chips[0]), build_dir=build_dir, iterations=1)
    model = read_model(job.model)
    core = compiled(job, model, target_for(job))
    programs = {chip.name: sharing.on_chip([core], chip, None, 0)[0] for chip in chips}
    wanted: dict[Candidate, None] = {}
    for chip in chips:
        program = programs[chip.name]
        memory, default = program.settings.memory, program.chosen.candidate
        faster = program.choices[: program.choices.index(program.chosen) + 1]
        rivals = {*core.candidates.whole_layers(memory), *(each.candidate for each in faster)}
        if len(rivals) > 1 and memory and memory.banks(default.parts):
            wanted |= dict.fromkeys(rivals)
    found = {
        candidate: modelled(job, model, with_choice(core, Choice(candidate, 0, 0)), chips)
        for candidate in wanted
    }
    for name, program in programs.items():
        cycles = {
            candidate: Cycles(cycles_on(candidate, program.settings.memory), by_chip[name])
            for candidate, by_chip in found.items()
            if name in by_chip
        }
        if default_cycles := cycles.get(program.chosen.candidate):
            fastest = min(cycles.values(), key=lambda each: each.modelled)
            better = [
                candidate
                for candidate, each in cycles.items()
                if default_cycles.modelled > each.modelled * (1 + MOST_SLOWER)
            ]
            held_back = bool(better) and all(map(core.candidates.is_over_tflm, better))
            yield Row(path.stem, name, default_cycles, fastest, held_back)


def main(words: Sequence[str]) -> int:
    known = {chip.name for chip in built_in_chips()}
    chips = sorted(map(built_in_chip, [w for w in words if w in known] or CHIPS), key=machine_for)
    names = [word for word in words if word not in known] or [""]
    paths = sorted(SHARED.glob("*models/**/*.tflite"), key=lambda path: path.stat().st_size)
    print(
        "| Model | Chip | Default, estimated | Modelled | Fastest, estimated | Modelled "
        "| Slower, estimated | Modelled |\n" + "|---" * 8 + "|"
    )
    rows, refused = [], set()
    with tempfile.TemporaryDirectory() as build_dir:
        for path in (path for path in paths if any(name in path.stem for name in names)):
            for _, alike in groupby(chips, machine_for):
                try:
                    for row in rows_of(path, list(alike), build_dir):
                        rows.append(row)
                        print(row, flush=True)
                except TmbenchError:
                    refused.add(path.stem)
    over = [row for row in rows if row.slower > MOST_SLOWER]
    worst = max((row.slower for row in rows), default=math.nan)
    print(f"{len(rows)} rows, {len(over)} over {MOST_SLOWER:.0%}, the worst {worst:+.1%}.")
    print("(*) Each schedule that is that much faster takes more RAM than TFLM.")
    print(f"Could not be built or run: {', '.join(sorted(refused)) or 'none'}.")
    print(*over, sep="\n")
    return 1 if not rows or any(not row.held_back for row in over) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
