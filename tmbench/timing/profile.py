"""Where one inference's cycles went, by instruction and by function."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tmbench.firmware.elf import Elf
from tmbench.results.timing import FunctionCycles
from tmbench.timing.instructions import Instruction
from tmbench.timing.pricing import CorePrices, Stall
from tmbench.timing.shares import apportion
from tmbench.timing.trace import Counts


@dataclass
class Line:
    instruction: Instruction
    function: str
    runs: int = 0
    issue: float = 0
    pipeline: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    memory: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def figures(self) -> tuple[float, float, float]:
        return self.issue, sum(self.pipeline.values()), sum(self.memory.values())


def lines_of(counts: Counts, core: CorePrices, stalls: Sequence[Stall], elf: Elf) -> list[Line]:
    """Lists each instruction that ran with its cycles, in the order of addresses."""
    times = dict(zip(counts["id"].tolist(), counts["count"].tolist(), strict=True))
    lines: dict[int, Line] = {}

    def line_of(instruction: Instruction) -> Line:
        if (address := instruction.address) not in lines:
            lines[address] = Line(instruction, elf.function_at(address) or "(no name)")
        return lines[address]

    for key in times.keys() & core.edges.keys():
        for instruction, cost in core.edges[key]:
            line = line_of(instruction)
            line.runs += times[key]
            line.issue += times[key] * cost.issue
            for reason, cycles in cost.stalls.items():
                line.pipeline[reason] += times[key] * cycles
    for group, of_memory in ((core.unaligned, False), (stalls, True)):
        for stall in (stall for stall in group if stall.key in times):
            for line in map(line_of, stall.instructions):
                reasons = line.memory if of_memory else line.pipeline
                reasons[stall.reason] += times[stall.key] * stall.cycles / len(stall.instructions)
    return [lines[address] for address in sorted(lines)]


def functions_of(lines: Sequence[Line], totals: Sequence[int]) -> tuple[FunctionCycles, ...]:
    """Adds up the cycles by function. The instances of a template count as one function.

    `totals` has the cycles of starting instructions, of pipeline stalls and of waiting for memory.
    """
    by_name: defaultdict[str, list[Line]] = defaultdict(list)
    for line in lines:
        by_name[re.sub("<.*>", "", line.function)].append(line)
    sums = [np.sum([line.figures for line in own], axis=0).tolist() for own in by_name.values()]
    functions = (
        FunctionCycles(
            name=name,
            cycles=issue + pipeline + memory,
            instructions=sum(line.runs for line in own),
            pipeline_stalls=pipeline,
            memory_stalls=memory,
        )
        for (name, own), (issue, pipeline, memory) in zip(
            by_name.items(), apportion(totals, sums), strict=True
        )
    )
    return tuple(sorted(functions, key=lambda function: (-function.cycles, function.name)))


def listing_of(lines: Sequence[Line]) -> str:
    """Writes the stalls by reason, and then each function's instructions, the slowest first."""
    total = sum(sum(line.figures) for line in lines)
    reasons: defaultdict[str, float] = defaultdict(float)
    for line in lines:
        reasons["starting instructions"] += line.issue
        for reason, cycles in (*line.pipeline.items(), *line.memory.items()):
            reasons[reason] += cycles
    text = [f"{total:,.0f} modelled cycles"]
    for reason, cycles in sorted(reasons.items(), key=lambda item: -item[1]):
        text.append(f"{cycles:14,.0f} {cycles / total:6.1%}  {reason}")
    functions = [list(own) for _, own in itertools.groupby(lines, lambda line: line.function)]
    for own in sorted(functions, key=lambda own: -sum(sum(line.figures) for line in own)):
        text += _function_text(own, total)
    return "\n".join(text) + "\n"


def _function_text(lines: Sequence[Line], total: float) -> Iterator[str]:
    cycles = sum(sum(line.figures) for line in lines)
    yield f"\n{lines[0].function}: {cycles:,.0f} cycles, {cycles / total:.1%}"
    yield f"{'cycles':>14} {'runs':>10} {'each':>5}  address   {'instruction':<44} stalls, each run"
    for line in lines:
        cycles, runs = sum(line.figures), max(line.runs, 1)
        stalls = (*line.pipeline.items(), *line.memory.items())
        why = ", ".join(f"{why} {lost / runs:.2g}" for why, lost in stalls if lost >= runs / 100)
        yield (
            f"{cycles:14,.0f} {line.runs:10,} {cycles / runs:5.2f}  "
            f"{line.instruction.address:08x}  {line.instruction.text:<44} {why}"
        ).rstrip()
