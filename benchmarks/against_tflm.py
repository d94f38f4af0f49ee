"""The built-in runtime against the recorded figures of TFLM + CMSIS-NN, on eight public models.

Where TFLM was not run, our figures stand alone. Name cores to measure only those. With --record,
the figures become the ones that CI holds this compiler to.
"""

import csv
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import tmbench
from tmbench.report import plain_text

SHARED = Path(__file__).resolve().parents[2] / "shared"
COUNTS = Path(__file__).with_name("counts.json")
FREE_STACK = 1024  # the baseline leaves out TFLM's stack, which is about this large


@dataclass(frozen=True)
class Bench:
    target: str
    time: str  # "cycles", or "instructions" for a core without timing rules
    has_rival: bool = False  # whether TFLM was run on it


BENCHES = {
    "cortex-m55": Bench("cortex_m_corstone_300", "cycles", has_rival=True),
    "cortex-m4": Bench("stm32l4r5zi", "cycles", has_rival=True),
    "cortex-m0plus": Bench("cortex_m_qemu:cortex-m0plus", "cycles", has_rival=True),
    "cortex-m7": Bench("cortex_m_qemu:cortex-m7", "cycles"),
    "rv32imc": Bench("riscv32_generic:rv32imc", "instructions"),
    "lx106": Bench("xtensa:lx106", "instructions"),
}


@dataclass(frozen=True)
class Row:
    model: str
    compiler: str
    ours: dict[str, int]  # instructions, ram, flash and, where they are modelled, cycles
    theirs: dict[str, int]

    def share(self, figure: str) -> float:
        return self.ours[figure] / self.theirs[figure]


def recorded_rows(name: str, column: str, value: str) -> dict[str, dict[str, str]]:
    with (SHARED / "baseline" / name).open(newline="") as file:
        rows = (row for row in csv.DictReader(file) if row[column] == value)
        return {row["model"].removeprefix("models/"): row for row in rows}


def baseline(core: str) -> dict[str, dict[str, int]]:
    """TFLM's figures, by the model's path."""
    if not BENCHES[core].has_rival:
        return {model: {} for model in baseline("cortex-m4")}
    cycles = recorded_rows("cycles.csv", "core", core)
    return {
        model: {
            "cycles": int(cycles[model]["tflm_cycles"]),
            "ram": int(row["arena_bytes"]),
            "flash": int(row["code_bytes"]) + int(row["model_bytes"]),
        }
        for model, row in recorded_rows("tflm_cmsis_nn.csv", "core", core).items()
    }


def measure(
    core: str, build_dir: str, model: str, theirs: dict[str, int], optimize: str = "speed"
) -> Row:
    bench, path = BENCHES[core], SHARED / "models" / model
    result = tmbench.run(path, target=bench.target, optimize=optimize, build_dir=build_dir)
    if result.verified != "exact":
        raise RuntimeError(f"{path.stem}: {result.error or result.check.reason}")
    ticks, ram, stack = result.ticks.median, result.ram.total, result.ram.stack
    assert ticks and ram and stack and result.flash.total
    ours = {"instructions": ticks, "ram": ram - min(stack, FREE_STACK), "flash": result.flash.total}
    if bench.time == "cycles":
        if result.cycles is None:
            raise RuntimeError(f"{path.stem} has no cycles: {' '.join(result.notes)}")
        ours = {"cycles": result.cycles.total, **ours}
    return Row(path.stem, result.provenance.compiler_version or "", ours, theirs)


def mean_share(rows: list[Row], figure: str) -> float:
    return geometric_mean(row.share(figure) for row in rows)


def _table(core: str, rows: list[Row]) -> list[str]:
    bench = BENCHES[core]
    titles = {bench.time: bench.time.capitalize(), "ram": "RAM", "flash": "Flash"}
    columns = [[core, *(row.model for row in rows), "geometric mean"]]
    for figure, title in titles.items():
        columns.append([f">{title}", *(f"{row.ours[figure]:,}" for row in rows), ""])
        if figure in rows[0].theirs:
            shares = [*(row.share(figure) for row in rows), mean_share(rows, figure)]
            if figure == bench.time:
                columns.append([">Fewer than TFLM", *(f"{1 / s:.2f}x" for s in shares)])
            else:
                columns.append([">of TFLM", *(f"{share:.2f}x" for share in shares)])
    header, *body = zip(*columns, strict=True)
    return plain_text.table(header, body if bench.has_rival else body[:-1])


def _least_ram(rows: list[Row]) -> list[str]:
    body = [[row.model, f"{row.ours['ram']:,}", f"{row.share('ram'):.3f}x"] for row in rows]
    body.append(["geometric mean", "", f"{mean_share(rows, 'ram'):.3f}x"])
    return plain_text.table(["--optimize ram", ">RAM", ">of TFLM"], body)


def main() -> None:
    counts = json.loads(COUNTS.read_text())
    cores = [word for word in sys.argv[1:] if word != "--record"] or list(BENCHES)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        for core in cores:
            theirs = baseline(core)
            rows = list(pool.map(partial(measure, core, folder), theirs, theirs.values()))
            print(*_table(core, rows), rows[0].compiler, "", sep="\n", flush=True)
            if core == "cortex-m4":
                least = pool.map(
                    partial(measure, core, folder, optimize="ram"), theirs, theirs.values()
                )
                print(*_least_ram(list(least)), "", sep="\n", flush=True)
            counts.setdefault(rows[0].compiler, {})[core] = {row.model: row.ours for row in rows}
    if "--record" in sys.argv:
        COUNTS.write_text(json.dumps(counts, indent=2) + "\n")


if __name__ == "__main__":
    main()
