"""Times every operator and type on a small and a large shape, and ranks them by modelled cycles.

    python -m benchmarks.operators [--awkward] [--core CORE]... [--only REGEX]
                                   [--save FILE] [--against FILE]

A row's unit is a MAC where the operator has any, and otherwise an element of its largest tensor.
"""

import argparse
import json
import math
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tmbench
from tests.operators import awkward
from tests.operators.shapes import Row, model_of, rows
from tmbench.model.writer import write_model
from tmbench.report import plain_text

TARGETS = {
    "cortex-m55": "cortex_m_corstone_300",
    "cortex-m4": "cortex_m_qemu:cortex-m4",
    "cortex-m0plus": "cortex_m_qemu:cortex-m0plus",
    "stm32l4r5zi": "stm32l4r5zi",  # a Cortex-M4 that waits for its flash
    "cortex-m7": "cortex_m_qemu:cortex-m7",
    "cortex-m33": "cortex_m_qemu:cortex-m33",
}
_USUAL_CORES = "cortex-m55", "cortex-m4", "cortex-m0plus"
_ROWS_PER_MODEL = 48


def measure(batch: list[Row], target: str, folder: str) -> Iterator[tuple[str, float]]:
    """Yields each row's name and cycles per unit. All the rows run as one model."""
    result = tmbench.run(write_model(model_of(batch)), target=target, samples=1, build_dir=folder)
    if result.verified not in ("exact", "close"):
        raise RuntimeError(f"{batch[0].name} to {batch[-1].name}: {result.check.reason}")
    if not result.cycles:
        raise RuntimeError(f"{target} gave no modelled cycles: {' '.join(result.notes)}")
    index = -1
    for row in batch:
        index += len(row.operators)
        layer = result.layers[index]
        shapes = (*layer.input_shapes[:2], *layer.output_shapes)
        cycles = sum(result.layers[index - back].cycles or 0 for back in range(row.timed))
        yield row.name, cycles / (layer.macs or max(map(math.prod, shapes)))


def ranking(found: Mapping[str, Mapping[str, float]], before: Mapping[str, Any]) -> str:
    def cell(core: str, name: str) -> str:
        old = before.get(core, {}).get(name)
        return ("" if old is None else f"{old:.2f} > ") + f"{found[core][name]:.2f}"

    first = next(iter(found.values()))
    names = sorted(first, key=first.__getitem__, reverse=True)
    lines = plain_text.table(
        ["Cycles per MAC or element", *found],
        [[name, *(cell(core, name) for core in found)] for name in names],
    )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--awkward", action="store_true", help="the odd layers of small models")
    parser.add_argument("--core", action="append", choices=TARGETS)
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--against", type=Path, help="figures from --save, to show beside these")
    options = parser.parse_args()
    every = awkward.rows() if options.awkward else rows()
    chosen = [row for row in every if re.search(options.only, row.name)]
    found: dict[str, dict[str, float]] = {core: {} for core in options.core or _USUAL_CORES}
    with tempfile.TemporaryDirectory() as folder:
        for core, figures in found.items():
            for first in range(0, len(chosen), _ROWS_PER_MODEL):
                batch = chosen[first : first + _ROWS_PER_MODEL]
                figures.update(measure(batch, TARGETS[core], folder))
    if options.save:
        options.save.write_text(json.dumps(found, indent=1))
    print(ranking(found, json.loads(options.against.read_text()) if options.against else {}))


if __name__ == "__main__":
    main()
